"""Whether ten times the input costs at most twelve times the CPU time and the memory.

    python benchmarks/scaling.py [SHAPE...]

Each shape is migrated in memory at two sizes, each in a fresh process that has already migrated a tiny
instance. So neither imports nor tables count, which would flatter the ratio.
"""

import argparse
import gc
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

MOST = 12
RLLIB = "import ray\nfrom ray.rllib.agents.ppo import PPOTrainer\n"
TENSORFLOW = "import tensorflow as tf\n"
SESSION = "with tf.Session() as sess:\n    print(sess.run(y, {x: [1.0]}))\n"
PLACEHOLDER = "x = tf.placeholder(tf.float32, [None])\n"


def _repeated(size: int, template: str) -> str:
    return "".join(template.format(n=number + 1, before=number) for number in range(size))


def configs_and_trainers(size: int) -> str:
    return RLLIB + _repeated(
        size,
        'config = {{"num_workers": {n}, "sample_batch_size": 50}}\n'
        'config["lr"] = 0.001\n'
        'trainer = PPOTrainer(config, env="CartPole-v0")\n'
        'print(trainer.train()["episode_reward_mean"], trainer.compute_action([0]))\n',
    )


def one_config_many_trainers(size: int) -> str:
    trainers = _repeated(size, 'trainer{n} = PPOTrainer(dict(config, seed={n}), env="CartPole-v0")\n')
    return RLLIB + 'config = {"sample_batch_size": 50}\n' + trainers


def rebound_tensor(size: int) -> str:
    return TENSORFLOW + PLACEHOLDER + "y = x\n" + _repeated(size, "y = tf.log(y) + {n}\n") + SESSION


def rebound_in_branches(size: int) -> str:
    branches = _repeated(
        size, "if input():\n    trainer = PPOTrainer(env='E{n}')\ntrainer.compute_action([0])\n"
    )
    return RLLIB + branches


def many_functions(size: int) -> str:
    return TENSORFLOW + _repeated(size, "def f{n}(x):\n    return tf.log(x) == tf.constant({n})\n")


def tensor_helpers_called_twice(size: int) -> str:
    helpers = _repeated(size, "def f{n}(x):\n    return f{before}(x) + f{before}(x)\n")
    return (
        TENSORFLOW
        + "def f0(x):\n    return tf.log(x)\n"
        + helpers
        + PLACEHOLDER
        + f"y = f{size}(x)\n"
        + SESSION
    )


def config_helpers_called_twice(size: int) -> str:
    helpers = _repeated(size, "def f{n}():\n    return {{**f{before}(), **f{before}()}}\n")
    first = 'def f0():\n    return {"sample_batch_size": 50}\n'
    return RLLIB + first + helpers + f'PPOTrainer(f{size}(), env="CartPole-v0")\n'


def literal_table(size: int) -> str:
    rows = _repeated(size, "    ({n}, 0.25, 0.5, 0.75, 1.5, 2.5),\n")
    return TENSORFLOW + f"TABLE = [\n{rows}]\n" + PLACEHOLDER + "y = tf.log(x) * TABLE[0][1]\n" + SESSION


def notebook_outputs(size: int) -> str:
    output = {"output_type": "stream", "name": "stdout", "text": ["loss 0.25 " * 10 + "\n"] * size}
    source = [TENSORFLOW, "y = tf.log(2.0)\n"]
    cell = {"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": [output], "source": source}
    return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)


# Each shape, with its larger size.
SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    shape.__name__: (shape, size)
    for shape, size in (
        (configs_and_trainers, 1_200),
        (one_config_many_trainers, 1_200),
        (rebound_tensor, 1_500),
        (rebound_in_branches, 1_500),
        (many_functions, 10_000),
        (tensor_helpers_called_twice, 1_000),
        (config_helpers_called_twice, 1_000),
        (literal_table, 100_000),
        (notebook_outputs, 900_000),
    )
}


def migrate(name: str, size: int) -> Callable[[], object]:
    """A call that migrates one instance."""
    from codemods.analysis.options import Options
    from codemods.engine import migration

    folder = Path("/scaling")
    files = {
        folder / ("main.ipynb" if name == "notebook_outputs" else "main.py"): SHAPES[name][0](size).encode()
    }
    return lambda: migration.migrate(files, Options(debug=True), folder)


def measure_here(name: str, size: int) -> tuple[float, float]:
    """CPU seconds, and the MiB by which the peak memory grew."""
    migrate(name, 3)()
    run = migrate(name, size)
    gc.collect()
    gc.disable()  # as the command does
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    run()
    return time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def measure(name: str, size: int, limit: int) -> tuple[float, float]:
    command = [sys.executable, __file__, name, "--size", str(size), "--limit", str(limit)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    seconds, memory = json.loads(done.stdout) if done.returncode == 0 else (float("inf"), float("inf"))
    return seconds, memory


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--size", type=int, help="measure one shape at this size, in this process")
    parser.add_argument("--limit", type=int, default=120, help="CPU seconds after which a run is given up")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.shapes if name not in SHAPES]:
        parser.error(f"no such shape: {unknown[0]}")
    if arguments.size:
        resource.setrlimit(resource.RLIMIT_CPU, (arguments.limit, arguments.limit))
        print(json.dumps(measure_here(arguments.shapes[0], arguments.size)))
        return 0

    print("| Shape | Size | CPU, s | Against a tenth | Memory, MiB | Against a tenth |")
    print("|---|--:|--:|--:|--:|--:|")
    ratios = []
    for name in arguments.shapes or SHAPES:
        size = SHAPES[name][1]
        small, large = (measure(name, count, arguments.limit) for count in (size // 10, size))
        # Below these the clock and the allocator are too coarse.
        slower, bigger = large[0] / max(small[0], 0.02), large[1] / max(small[1], 4)
        print(
            f"| {name} | {size:,} | {large[0]:.2f} | {slower:.1f} | {large[1]:.0f} | {bigger:.1f} |",
            flush=True,
        )
        ratios += [slower, bigger]
    return int(not all(ratio <= MOST for ratio in ratios))


if __name__ == "__main__":
    sys.exit(main())
