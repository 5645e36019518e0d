"""GR101: a graph and its sessions become eager code."""

from collections.abc import Iterator

from codemods.engine import Finding, Mode, Module, Phase, Project, edits, project_rule
from codemods.lift.programs import graph_programs, graph_use, runs_a_graph
from codemods.lift.stages import Blocked, Blocker, lift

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


@project_rule(
    "GR101", Phase.LIFT_PLAIN, needles=("tf", "tensorflow", "keras"), mode=Mode.EAGER, example=EXAMPLE
)
def lift_plain(project: Project) -> Iterator[tuple[Module, Finding]]:
    """A graph and its sessions become variables, blocks and traced functions.

    Each distinct run becomes one function with just the statements that its fetches need, so a loss that is
    fetched beside its train op is still the loss before the step, and an effect that was not fetched does not
    happen. Code that both makes variables and computes stays as it is, in a `Block`. Variables keep their
    legacy names.
    """
    for modules in graph_programs(project):
        if not any(map(runs_a_graph, modules)) or any(map(_uses_rllib, modules)):
            continue
        try:
            lifted = lift(modules)
        except Blocked as blocked:
            project.cache.update(((Blocker, module), blocked.blockers) for module in modules)
            continue
        message = (
            f"the graph becomes {lifted.functions} traced function{'' if lifted.functions == 1 else 's'}"
        )
        for module, text in lifted.texts.items():
            place = graph_use(module) or module.tree.body[0]
            yield module, Finding(place, message, [edits.rewrite_module(text)], form="plain")


def _uses_rllib(module: Module) -> bool:
    """A policy or a trainer may share its graph. RLlib's models and utilities have none of their own."""
    parts = (imported.dotted.split(".") for imported in module.imported)
    return any(part[:2] == ["ray", "rllib"] and part[2:3] not in (["models"], ["utils"]) for part in parts)
