"""CPU time and memory of `check` and `migrate`, beside tf_upgrade_v2, on the rllib folder of Ray 0.8.5.

Run it as `.venv/bin/python benchmarks/gate.py`. Each figure is the best of three runs on a fresh copy.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TFSHIM = [sys.executable, "-m", "tfshim.cli"]
RUNS = 3
FUNCTION = "def f{0}(x):\n    return tf.log(tf.nn.dropout(x, 0.9)) + {0}\n\n\n"
SCRIPT = """\
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, 4])
loss = tf.reduce_mean(tf.layers.dense(x, 2)) + {0}
train = tf.train.AdamOptimizer().minimize(loss)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run([train, loss], {{x: [[1, 2, 3, 4]]}}))
"""


def stack(name: str) -> Path:
    return Path(subprocess.check_output([ROOT / "scripts/make-stack", name], text=True).strip())


def measure(title: str, command: list[str], prepare: Callable[[Path], object]) -> None:
    results = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as scratch:
            prepare(Path(scratch, "code"))
            started = time.perf_counter()
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            child = subprocess.Popen(
                command, cwd=scratch, env={**os.environ, "PYTHONPATH": str(ROOT)}, **quiet
            )
            usage = os.wait4(child.pid, 0)[2]
            results.append(
                (usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024)
            )
    print("| {} | {:.2f} | {:.2f} | {:.0f} |".format(title, *map(min, zip(*results))), flush=True)


def copies(source: Path, number: int) -> Callable[[Path], object]:
    def others(folder: str, names: list[str]) -> list[str]:
        return [n for n in names if not n.endswith(".py") and not Path(folder, n).is_dir()]

    return lambda folder: [shutil.copytree(source, folder / str(n), ignore=others) for n in range(number)]


def one_package(source: Path, number: int) -> Callable[[Path], object]:
    def write(folder: Path) -> None:
        copies(source, number)(folder)
        (folder / "__init__.py").touch()

    return write


def one_file(functions: int) -> Callable[[Path], object]:
    def write(folder: Path) -> None:
        folder.mkdir()
        body = "".join(FUNCTION.format(n) for n in range(functions))
        (folder / "a.py").write_text(f"import tensorflow as tf\n\n\n{body}")

    return write


def scripts(number: int) -> Callable[[Path], object]:
    def write(folder: Path) -> None:
        folder.mkdir()
        for n in range(number):
            (folder / f"s{n}.py").write_text(SCRIPT.format(n))

    return write


def main() -> None:
    rllib = next(stack("tf115-ray085").glob("lib/*/site-packages/ray/rllib"))
    upgrade = [str(stack("latest") / "bin/tf_upgrade_v2"), "--intree", "code", "--inplace"]
    print("| Run | CPU s | Wall s | Peak MiB |\n|---|---|---|---|")
    measure("`tf_upgrade_v2`", upgrade, copies(rllib, 1))
    for name in ("check", "migrate"):
        measure(f"`tfshim {name}`", [*TFSHIM, name, "code"], copies(rllib, 1))
    measure("`check`, ten copies", [*TFSHIM, "check", "code"], copies(rllib, 10))
    measure("`check`, ten copies as one package", [*TFSHIM, "check", "code"], one_package(rllib, 10))
    measure("`check`, 1,000 scripts with a session each", [*TFSHIM, "check", "code"], scripts(1000))
    measure("`check`, one small file", [*TFSHIM, "check", "code"], one_file(3))
    for functions in (300, 3000):
        measure(
            f"`migrate`, one file of {functions * 4} lines", [*TFSHIM, "migrate", "code"], one_file(functions)
        )


if __name__ == "__main__":
    main()
