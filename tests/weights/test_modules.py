"""A Saver's checkpoint loads into eager modules, under Keras 2 and 3."""

import pytest

from tests.support import assert_close, run

OLD = """
import json
import numpy as np
import tensorflow as tf

tf.set_random_seed(0)
tf.layers.dense(tf.zeros([1, 3]), 3, name="other")
x = tf.constant(np.eye(3, dtype="float32"))
with tf.variable_scope("actor"):
    y = tf.layers.dense(tf.layers.dense(x, 3, tf.tanh), 3) * tf.get_variable("gain", [])
train = tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(y), tf.train.get_or_create_global_step())
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    session.run(train)
    tf.train.Saver().save(session, "model")
    print(json.dumps(session.run(y).tolist()))
"""
NEW = """
import json, sys
import numpy as np
import tensorflow as tf
from tfshim import weights

class Actor:
    def __init__(self):
        tf.keras.layers.Dense(1)
        self.layers = [tf.keras.layers.Dense(3, "tanh"), tf.keras.layers.Dense(3)]
        self.gain = tf.Variable(1.0, name="scale")

    def __call__(self):
        return (self.layers[1](self.layers[0](np.eye(3, dtype="float32"))) * self.gain).numpy().tolist()

actor = Actor()
before = actor()
try:
    weights.load(actor, sys.argv[1])
except weights.WeightsError as error:
    refusal = str(error)
untouched = actor() == before
report = weights.load(actor, sys.argv[1], rename={"actor/gain": "scale"}, partial=True)
print(json.dumps({"refusal": refusal, "untouched": untouched, "y": actor(), "left_out": report.left_out}))
"""
HOLDERS = """
import json
import pandas
import tensorflow as tf
from tfshim import weights

class Agent(tf.Module):
    def __init__(self):
        self.w, self.b = tf.Variable(1.0), tf.Variable(2.0)
        layers = tf.keras.layers
        self.nets = [tf.keras.Sequential([layers.Input((1,)), layers.Dense(1), layers.Dropout(0.5)])]
        self.history = pandas.DataFrame()
        self.optimizer = tf.compat.v1.train.AdamOptimizer()
        self.apply_gradients = self.optimizer.apply_gradients

agent = Agent()
agent.apply_gradients([(tf.constant(0.0), agent.w)])
found = weights.get(agent)
print(json.dumps([[name.split("/")[-1] for name in found], float(found["Variable_1"])]))
"""


@pytest.mark.parametrize("stack", ["tf29-ray113", "latest"])
def test_an_object_has_its_weights_oldest_first_and_nothing_else(stack):
    assert run(stack, HOLDERS, warm=True).json == [["Variable", "Variable_1", "kernel", "bias"], 2.0]


@pytest.mark.parametrize("stack", ["tf29-ray113", "latest"])
def test_saver_into_plain_object(tmp_path, stack):
    want = run("tf115-ray085", OLD, cwd=tmp_path, warm=True).json
    got = run(stack, NEW, tmp_path / "model", warm=True).json
    assert "no variable for: actor/gain (), other/bias (3,), other/kernel (3, 3)" in got["refusal"]
    assert got["untouched"]
    assert_close(got["y"], want, 1e-5)
    assert got["left_out"] == ["optimizer state", "global_step", "other/bias", "other/kernel"]
