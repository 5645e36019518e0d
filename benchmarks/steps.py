"""CPU time of one step: a session, against the same program after `migrate` and after `migrate --jit`.

Run it as `.venv/bin/python benchmarks/steps.py [STACK ...]`. All three run on the same TensorFlow, and
take turns, so that a busy machine slows them alike.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 3
# Hidden units, batch size, and calls for each timing.
SIZES = {"small": (16, 32, 500), "large": (1024, 256, 30)}
PROGRAM = """\
import json
import sys
import time

import numpy as np
import tensorflow as tf

WIDTH, BATCH, CALLS = map(int, sys.argv[1:])


class Learner:
    def __init__(self):
        self.state = tf.placeholder(tf.float32, [None, 8])
        self.goal = tf.placeholder(tf.float32, [None, 4])
        b1, b2 = tf.Variable(tf.zeros([WIDTH])), tf.Variable(tf.zeros([WIDTH]))
        first = tf.nn.relu(tf.matmul(self.state, tf.get_variable("w1", [8, WIDTH])) + b1)
        second = tf.nn.relu(tf.matmul(first, tf.get_variable("w2", [WIDTH, WIDTH])) + b2)
        self.q = tf.matmul(second, tf.get_variable("w3", [WIDTH, 4]))
        self.loss = tf.reduce_mean(tf.square(self.q - self.goal))
        self.train_op = tf.train.AdamOptimizer(1e-4).minimize(self.loss)
        self.sess = tf.Session()
        self.sess.run(tf.global_variables_initializer())

    def act(self, state):
        return self.sess.run(self.q, {self.state: state})

    def learn(self, state, goal):
        _, loss = self.sess.run([self.train_op, self.loss], {self.state: state, self.goal: goal})
        return loss


def microseconds(step, *arguments):
    timings = []
    for _ in range(4):
        start = time.process_time()
        for _ in range(CALLS):
            step(*arguments)
        timings.append((time.process_time() - start) / CALLS * 1e6)
    return min(timings[1:])


learner = Learner()
states, goals = np.random.rand(BATCH, 8), np.random.rand(BATCH, 4)
act, learn = microseconds(learner.act, states[:1]), microseconds(learner.learn, states, goals)
print(json.dumps({"act": act, "learn": learn}))
"""
GRAPH_MODE = "import tensorflow.compat.v1 as tf\n\ntf.disable_v2_behavior()"


def write_variants(folder: Path) -> dict[str, Path]:
    scripts = {name: folder / name / "steps.py" for name in ("session", "lifted", "jit")}
    for name, script in scripts.items():
        script.parent.mkdir()
        script.write_text(
            PROGRAM.replace("import tensorflow as tf", GRAPH_MODE) if name == "session" else PROGRAM
        )
        if name != "session":
            command = [
                sys.executable,
                "-m",
                "tfshim.cli",
                "migrate",
                str(script.parent),
                *["--jit"] * (name == "jit"),
            ]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return scripts


def timed(python: Path, script: Path, size: tuple[int, int, int]) -> dict[str, float]:
    command = [str(python), str(script), *map(str, size)]
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, check=True, capture_output=True, text=True, env=env)
    timings: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return timings


def main() -> None:
    print("| Stack | Network | Step | Session | Lifted | `--jit` |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        scripts = write_variants(Path(scratch))
        for stack in sys.argv[1:] or ["latest"]:
            home = subprocess.check_output([ROOT / "scripts/make-stack", stack], text=True).strip()
            for network, size in SIZES.items():
                rounds = [
                    [timed(Path(home, "bin/python"), script, size) for script in scripts.values()]
                    for _ in range(ROUNDS)
                ]
                for step in ("act", "learn"):
                    best = (
                        min(timings[step] for timings in variant) for variant in zip(*rounds, strict=True)
                    )
                    print(
                        f"| {stack} | {network} | {step} | {' | '.join(f'{each:,.0f}' for each in best)} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
