"""`tfshim verify` runs an RLlib script's training on both sides, and catches each planted mistake."""

import tempfile
from pathlib import Path

import pytest

from tests.support import write_files
from tests.verify import matrix
from tests.verify.recording import FIXTURES, Recording
from tfshim.cli.verify_text import render

EDITS = {
    '"gamma": 0.9': '"gamma": 0.8',
    "self.out[:, 0] * self.gain": "self.out[:, 0] * tf.stop_gradient(self.gain)",
    '["episode"].length\n': '["episode"].length + 1\n',
}
# With the edits above, and without the patches that give RLlib its old meaning back.
MUTANTS = {
    "a time limit is not terminal": ("algorithm 1: collected", "rows of a trajectory"),
    "infos come a step late": ("algorithm 2: collected", "column infos of both"),
    "another discount": ("algorithm 2: postprocessed", "column advantages of both"),
    "the value loss is capped": ("algorithm 1: update", "vf_loss"),
    "a variable is not trained": ("algorithm 2: update", "variable both/gain"),
    "a schedule counts each agent": ("algorithm 2: iteration", "cur_lr of both"),
    "a callback computes something else": ("algorithm 2: iteration", "custom_metrics"),
    "an action is not clipped": ("algorithm 1: compute_action", "action"),
    "an observation is not filtered": ("algorithm 1: compute_action", "action_dist_inputs"),
}
FAILS_TWICE = """
import tfshim.tf2
import ray
from ray.rllib.agents.callbacks import DefaultCallbacks
from ray.rllib.agents.ppo import PPOTrainer
import tensorflow as tf


class Callbacks(DefaultCallbacks):
    def on_episode_end(self, **kwargs):
        tf.Session()


ray.init(num_cpus=1, object_store_memory=100 * 1024**2)
config = {"framework": "tf2", "num_workers": 0, "callbacks": Callbacks, "model": {"fcnet_hiddens": [4]}}
config.update(train_batch_size=30, sgd_minibatch_size=30, num_sgd_iter=1, horizon=20)
trainer = PPOTrainer(config, "CartPole-v0")
for _ in range(2):
    result = trainer.train()
print(result["reward"])
"""


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory(prefix="v") as name:
        yield Path(name)


@pytest.fixture(scope="module")
def reports(folder):
    files = dict(matrix.files_of("tf115-ray085", []), **{"main.py": (FIXTURES / "training.py").read_text()})
    original = Recording(files, "tf115-ray085", folder)
    return original.compare("latest"), original.compare("tf215-ray29", EDITS, TFSHIM_DISABLE="old_ray")


def having(report, status):
    return {(line.function, line.output): line.detail for line in report.lines if line.status == status}


def test_a_right_migration_passes(reports):
    right = reports[0]
    assert (right.status, right.notes) == ("same", []), render(right)
    stages = {function.partition(": ")[2] for function, _ in having(right, "same")}
    assert stages == {
        *("environment", "collected", "postprocessed", "update"),
        *("iteration", "compute_action", "save and restore", "settings"),
    }


def test_only_an_environment_that_does_not_repeat_itself_is_replayed(reports):
    assert {function for function, _ in having(reports[0], "not compared")} == {"algorithm 2: environment"}
    assert ("algorithm 2: postprocessed", "column advantages of both") in having(reports[0], "same")


@pytest.mark.parametrize("trap", MUTANTS)
def test_mutant(reports, trap):
    assert MUTANTS[trap] in having(reports[1], "differs"), render(reports[1])


def test_smoke_reports_each_failure_with_its_cause(tmp_path, verify):
    write_files(tmp_path, {"main.py": FAILS_TWICE})
    report = verify(tmp_path, "tf29-ray113", "tf29-ray113", "main.py", "--smoke")
    failures = [row["detail"].split(":")[:3] for row in report["outputs"] if row["status"] == "fails"]
    assert failures == [["main.py", "19", " KeyError"], ["main.py", "10", " AttributeError"]]
    assert (report["code"], report["status"]) == (1, "fails")
    assert "has no attribute 'Session'" in report["notes"][0] and "Cure:" in report["notes"][0]
    passed = {row["output"] for row in report["outputs"] if row["status"] == "runs"}
    assert {"loss and weights", "action", "restored weights"} <= passed
