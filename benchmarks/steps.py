"""CPU time of one step: a session, against the same program lifted, with and without --jit.

Run it as `.venv/bin/python benchmarks/steps.py [STACK ...]`. All variants run in one process, and take
turns, so that a busy machine slows them alike.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = """\
import tensorflow as tf


def dense(x, name, fan_in, fan_out):
    weights = tf.get_variable(name + "/w", [fan_in, fan_out])
    return tf.matmul(x, weights) + tf.get_variable(name + "/b", [fan_out], initializer=tf.zeros_initializer())


class Learner:
    def __init__(self, width, depth):
        self.graph = tf.Graph()
        with self.graph.as_default():
            self.state = tf.placeholder(tf.float32, [None, 8])
            self.goal = tf.placeholder(tf.float32, [None, 4])
            hidden = tf.nn.relu(dense(self.state, "first", 8, width))
            for number in range(depth):
                hidden = tf.nn.relu(dense(hidden, "hidden%d" % number, width, width))
            self.q = dense(hidden, "out", width, 4)
            self.loss = tf.reduce_mean(tf.square(self.q - self.goal))
            self.train_op = tf.train.AdamOptimizer(1e-4).minimize(self.loss)
            self.sess = tf.Session()
            self.sess.run(tf.global_variables_initializer())

    def act(self, state):
        return self.sess.run(self.q, {self.state: state})

    def learn(self, state, goal):
        _, loss = self.sess.run([self.train_op, self.loss], {self.state: state, self.goal: goal})
        return loss
"""
TIMER = """\
import importlib
import sys
import time

import numpy as np
import tensorflow as tf

ROUNDS = 9
SIZES = {"small": (16, 32, 40), "large": (1024, 256, 4)}  # hidden units, batch size, calls in a round
stack, *variants = sys.argv[1:]


def made(variant, width):
    # A session is quickest with the reference variables that TF1 programs had.
    tf.compat.v1.disable_resource_variables() if variant == "session" else None
    learner = importlib.import_module(variant + ".learner").Learner(width, 1)
    tf.compat.v1.enable_resource_variables()
    return learner


def microseconds(step, arguments, calls):
    start = time.process_time()
    for _ in range(calls):
        step(*arguments)
    return (time.process_time() - start) / calls * 1e6


for network, (width, batch, calls) in SIZES.items():
    learners = [made(variant, width) for variant in variants]
    states, goals = np.random.rand(batch, 8), np.random.rand(batch, 4)
    for step, arguments, times in ("act", [states[:1]], 5 * calls), ("learn", [states, goals], calls):
        methods = [getattr(learner, step) for learner in learners]
        rounds = [[microseconds(method, arguments, times) for method in methods] for _ in range(ROUNDS)]
        best = ["{:,.0f}".format(min(timings)) for timings in zip(*rounds)]
        print("|", " | ".join([stack, network, step, *best]), "|", flush=True)
"""


def write_variants(folder: Path) -> list[str]:
    texts = {
        "session": PROGRAM.replace("tensorflow as", "tensorflow.compat.v1 as"),
        "lifted": PROGRAM,
        "jit": PROGRAM,
    }
    for name, text in texts.items():
        script = folder / name / "learner.py"
        script.parent.mkdir()
        script.write_text(text)
        if name != "session":
            options = ["--jit"] if name == "jit" else []
            command = [sys.executable, "-m", "tfshim.cli", "migrate", str(script.parent), *options]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=ROOT)
            if "Block(" not in script.read_text():
                raise SystemExit(f"{name} was not lifted into blocks")
    return list(texts)


def main() -> None:
    print("| Stack | Network | Step | Session | Lifted | Lifted, `--jit` |")
    print("|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        variants = write_variants(Path(scratch))
        Path(scratch, "timer.py").write_text(TIMER)
        for stack in sys.argv[1:] or ["latest"]:
            home = subprocess.check_output([ROOT / "scripts/make-stack", stack], text=True).strip()
            env = {**os.environ, "PYTHONPATH": str(ROOT), "TF_CPP_MIN_LOG_LEVEL": "2"}
            command = [f"{home}/bin/python", "timer.py", stack, *variants]
            subprocess.run(command, check=True, cwd=scratch, env=env)


if __name__ == "__main__":
    main()
