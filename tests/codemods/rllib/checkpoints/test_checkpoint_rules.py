"""Which calls the checkpoint rules rewrite. The cases read_weights and restore_weights run the result."""

import textwrap

import pytest

from tests.support import migrate

HEAD = """
import pickle
import ray
import tensorflow as tf
from ray.rllib.agents.ppo import PPOTrainer

trainer = PPOTrainer(env="CartPole-v0", config={"framework": "%s"})
policy = trainer.get_policy()
net = tf.keras.Sequential()
"""


def migrated(body, framework="tf"):
    return migrate(HEAD % framework + textwrap.dedent(body) + "\n", ray="2.9")


@pytest.mark.parametrize(
    "before, after",
    [
        ('policy.get_weights()["a/b"]', "by_name(policy).get_weights()"),
        ('trainer.get_weights()["p0"]["p0/fc/bias"]', "by_name(trainer).get_weights()"),
        ("w = policy.get_weights()\nfor n, v in w.items(): print(n)", "by_name(policy).get_weights()"),
        ('s = policy.get_state()\nprint(s["weights"]["a"])', "by_name(policy).get_state()"),
        ('def f(thing, n):\n    return thing.get_weights()[f"{n}/kernel"]', "by_name(thing).get_weights()"),
        ("pickle.dump(policy.get_weights(), out)", "by_name(policy).get_weights()"),
        ("policy.set_weights(pickle.load(file))", "by_name(policy).set_weights("),
        ('trainer.set_weights({"p0": pickle.load(file)})', "by_name(trainer).set_weights("),
        (
            "from ray.rllib.agents.ppo.ppo_tf_policy import PPOTFPolicy\n"
            "own = PPOTFPolicy(obs, act, {})\nprint(sorted(own.get_weights()))",
            "by_name(own).get_weights()",
        ),
        ("trainer.restore(path)", "restore(trainer, path)"),
        ("trainer.load_checkpoint(path)", "restore(trainer, path)"),
        ("trainer.restore(checkpoint_path=path)", "restore(trainer, checkpoint_path=path)"),
        ("def f(cls, path):\n    a = cls()\n    a.restore(path)", "restore(a, path)"),
    ],
)
def test_rewritten(before, after):
    assert after in migrated(before).text


@pytest.mark.parametrize(
    "body",
    [
        "net.set_weights(pickle.load(file))\npickle.dump(net.get_weights(), out)",
        "trainer.set_weights(trainer.get_weights())",
        "w = ray.put(trainer.get_weights())\nworker.set_weights.remote(w)",
        "tf.train.Checkpoint(net=net).restore(path)",
        "saved = tf.train.Checkpoint(net=net)\nsaved.restore(path)",
        'class Env:\n    def get_state(self): ...\nprint(Env().get_state()["weights"]["a"])',
    ],
)
def test_left_alone(body):
    assert "RW" not in " ".join(migrated(body).codes)


def test_a_program_that_was_eager_keeps_its_lists():
    result = migrated("w = policy.get_weights()\nprint(w[0], len(w))\npolicy.set_weights(w)", "tf2")
    assert "RW101" not in result.codes


def test_names_sent_to_a_remote_worker_are_reported():
    result = migrated(
        """
        w = trainer.get_weights()
        w["p0"]["p0/fc/bias"] += 1
        worker.set_weights.remote(w)
        """
    )
    assert [finding.code for finding in result.left] == ["RW101"]


@pytest.mark.parametrize(
    "body",
    [
        "policy.variables.set_flat(vector)",
        'policy.model.variables(as_dict=True)["default_policy/fc_1/kernel:0"]',
        "trainer.workers.local_worker().restore(blob)",
    ],
)
def test_what_has_no_equal_is_reported(body):
    assert [finding.code for finding in migrated(body).left] == ["RW104"]


def test_restoring_by_tune_gets_a_note():
    result = migrated('ray.tune.run("PPO", config={"framework": "tf"}, restore=path)')
    assert "RW103" in result.codes
    assert not [finding for finding in result.left if finding.code == "RW103"]
