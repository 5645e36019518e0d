"""A program is an entry point with all that it loads, and is held back only by what it shares."""

import json

from tests.support import migrate

TF = "import tensorflow as tf\n"
OPS = TF + "\n\ndef entropy(p):\n    return -tf.reduce_sum(p * tf.log(p))\n"
RUN = """\
x = tf.placeholder(tf.float32, [2])
y = ops.entropy(x)
sess = tf.Session()
print(sess.run(y, {x: [1, 1]}))
"""
TRAIN = TF + "import ops\n\n" + RUN
QUEUES = TRAIN + "tf.train.start_queue_runners(sess)\n"
SWITCH = "disable_v2_behavior"


def in_graph_mode(files):
    return {name for name, text in migrate(files).files.items() if SWITCH in text}


def test_a_test_or_a_notebook_does_not_hold_back_a_script_that_shares_plain_functions():
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": QUEUES}]})
    files = {"ops.py": OPS, "train.py": TRAIN, "test_ops.py": QUEUES, "look.ipynb": notebook}
    assert in_graph_mode(files) == {"test_ops.py", "look.ipynb"}
    assert "Session" not in migrate(files).files["train.py"]


def test_a_module_that_builds_a_graph_ties_its_users_together():
    ops = OPS.replace("p * ", "tf.get_variable('w', []) * ")
    assert in_graph_mode({"ops.py": ops, "train.py": TRAIN, "old.py": QUEUES}) == {
        "ops.py",
        "train.py",
        "old.py",
    }


def test_so_does_one_that_makes_a_tensor_when_it_is_imported():
    files = {"ops.py": OPS + "\n\nONE = tf.ones([])\n", "train.py": TRAIN, "old.py": QUEUES}
    assert in_graph_mode(files) == set(files)


def test_a_test_of_rllib_code_is_not_a_model_that_a_trainer_loads():
    test = TF + "from ray.rllib import models\n\n\ndef test_it():\n    tf.train.start_queue_runners()\n"
    trainer = 'from ray import tune\n\ntune.run("PPO", config={"env": "CartPole-v0", "framework": "tf"})\n'
    assert '"tf2"' in migrate({"train.py": trainer, "test_model.py": test}).files["train.py"]
