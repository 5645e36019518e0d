"""GR101: lift a graph that can be enumerated from the source into plain functions."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Mode, Module, Phase, rule

_SESSIONS = ("Session(", "get_session(")

EXAMPLE = """\
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, 2])
w = tf.get_variable("w", [2, 1], initializer=tf.ones_initializer())
loss = tf.reduce_mean(tf.square(tf.matmul(x, w)))
train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(3):
        print(sess.run([train_op, loss], {x: [[1, 2]]})[1])
"""


@rule("GR101", Phase.LIFT_PLAIN, needles=_SESSIONS, mode=Mode.EAGER, example=EXAMPLE)
def lift_plain(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """A graph and its session become variables, layers and traced functions.

    Each distinct run becomes one function with just the steps that its fetches need, so a loss that is
    fetched beside its train op is still the loss before the step, and an effect that was not fetched
    does not happen. Variables keep their legacy names. This form is used where the whole graph can be
    enumerated from the module's source; any other graph is left to the named store.
    """
    if "ray.rllib" in module.text:
        return  # RLlib may share its graph
    # Most projects open no session, and should not wait for the stages to load.
    from codemods.lift.plain.model import Decline
    from codemods.lift.plain.stages import lifted

    wanted_imports = dict(module.wanted_imports)
    try:
        yield lifted(module)
    except Decline:
        module.wanted_imports.clear()
        module.wanted_imports.update(wanted_imports)
