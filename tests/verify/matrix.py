"""Migrates a program for each algorithm and kind of setup, and compares its training with the old Ray's.

    python -m tests.verify.matrix [--source STACK]... [--target STACK]... [CELL]...

A cell is `ALGORITHM-SETUP`, or a pattern such as `ppo-*`. The cells of one source share one program and one
recording. The exit code is 1 unless every cell is the same on every target.
"""

import argparse
import fnmatch
import os
import sys
import tempfile
from pathlib import Path

from tests.verify.recording import FIXTURES, Recording

SOURCES = {"tf115-ray085": "0.8.5", "tf29-ray113": "1.13.0"}
TARGETS = ("tf29-ray113", "tf215-ray28", "tf215-ray29", "latest")
SMALL = {"fcnet_hiddens": [8]}
ON_POLICY = {"rollout_fragment_length": 10, "train_batch_size": 20, "min_iter_time_s": 0, "model": SMALL}
REPLAYING = {
    "learning_starts": 24,
    "timesteps_per_iteration": 48,
    "train_batch_size": 8,
    "min_iter_time_s": 0,
}
ALGORITHMS = {
    "ppo": (
        "ppo.PPOTrainer",
        {**ON_POLICY, "sgd_minibatch_size": 20, "num_sgd_iter": 2, "lr_schedule": [[0, 0.01], [100, 0.001]]},
    ),
    "appo": ("ppo.APPOTrainer", {**ON_POLICY, "num_workers": 1}),
    "impala": ("impala.ImpalaTrainer", {**ON_POLICY, "num_workers": 1}),
    "dqn": ("dqn.DQNTrainer", {**REPLAYING, "model": SMALL, "hiddens": [8], "n_step": 2}),
    "sac": ("sac.SACTrainer", {**REPLAYING, "Q_model": SMALL, "policy_model": SMALL}),
}
AGENTS = """{
            "policies": {"left": (None, SEEN, CHOICE, {}), "right": (None, SEEN, CHOICE, {})},
            "policy_mapping_fn": lambda agent_id, *args, **kwargs: agent_id,
        }"""
SETUPS = {
    "discrete": {},
    "continuous": {"env_config": {"continuous": True}},
    "agents": {"multiagent": AGENTS},
    "recurrent": {"model": {**SMALL, "use_lstm": True, "lstm_cell_size": 4, "max_seq_len": 5}},
    "filter": {"observation_filter": "MeanStdFilter"},
    "workers": {"num_workers": 2},
}
# RLlib never had these. SAC on Ray 0.8.5 needs a package that its stack lacks.
IMPOSSIBLE = ("* dqn-continuous", "* dqn-recurrent", "* sac-recurrent", "tf115-ray085 sac-*")
HEAD = """import traceback

import ray
from ray.rllib.agents import dqn, impala, ppo, sac

from environments import CHOICE, SEEN, Slide, Slides
"""
CELL = """

def {name}():
    config = {{
{entries}    }}
    trainer = {trainer}(env={env}, config=config)
    trainer.train()
    trainer.train()
    trainer.stop()
"""
TAIL = """

ray.init(num_cpus=2, object_store_memory=200 * 1024**2)
for cell in [{names}]:
    try:
        cell()
    except Exception:
        traceback.print_exc()
"""


def cells_of(source, patterns):
    every = [f"{algorithm}-{setup}" for algorithm in ALGORITHMS for setup in SETUPS]
    possible = [x for x in every if not any(fnmatch.fnmatch(f"{source} {x}", no) for no in IMPOSSIBLE)]
    return [cell for cell in possible if any(fnmatch.fnmatch(cell, pattern) for pattern in patterns)]


def program(cells):
    text, names = HEAD, [cell.replace("-", "_") for cell in cells]
    for name in names:
        algorithm, setup = name.split("_")
        trainer, config = ALGORITHMS[algorithm]
        config = {"num_workers": 0, "num_gpus": 0, **config, **SETUPS[setup]}
        entries = "".join(f"        {k!r}: {v if v is AGENTS else repr(v)},\n" for k, v in config.items())
        env = "Slides" if setup == "agents" else "Slide"
        text += CELL.format(name=name, entries=entries, trainer=trainer, env=env)
    return text + TAIL.format(names=", ".join(names))


def problems(report, number):
    """What keeps the algorithm of this number from being the same."""
    owner = f"algorithm {number}"
    lines = [line for line in report.lines if line.function.startswith(owner + ":")]
    found = [
        f"{x.function[len(owner) + 2 :]}, {x.output}: {x.detail}" for x in lines if x.status == "differs"
    ]
    if not any(line.function.endswith("update") and line.output.startswith("variable ") for line in lines):
        found.append("no update was compared")
    return found


def files_of(source, cells):
    environments = (FIXTURES / "matrix_environments.py").read_text()
    pins = f"ray[rllib]=={SOURCES[source]}\n"
    return {"main.py": program(cells), "environments.py": environments, "requirements.txt": pins}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cells", nargs="*", default=["*"])
    parser.add_argument("--source", action="append", choices=SOURCES)
    parser.add_argument("--target", action="append", choices=TARGETS)
    parser.add_argument(
        "--log", type=argparse.FileType("w", 1), default=os.devnull, help="for what the runs print"
    )
    args, failed = parser.parse_args(), False
    for source in args.source or SOURCES:
        cells = cells_of(source, args.cells)
        with tempfile.TemporaryDirectory(prefix="m") as folder:
            original = Recording(files_of(source, cells), source, Path(folder), args.log.write)
            for target in args.target or TARGETS:
                report = original.compare(target)
                for number, cell in enumerate(cells, 1):
                    found = problems(report, number)
                    print(
                        f"{source} > {target} {cell}: {'DIFFERS' if found else 'same'}", *found, sep="\n    "
                    )
                print(*report.notes, sep="\n", flush=True)
                failed = failed or report.status != "same"
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
