"""GR101: a graph and its sessions become eager code. GR201: what keeps one from it."""

import gc
from collections.abc import Iterator

from codemods.analysis.memo import once_per_project_text
from codemods.engine import Finding, Level, Mode, Module, Phase, Project, edits, project_rule
from codemods.lift.outcomes import Blocked, Lifted
from codemods.lift.programs import graph_programs, graph_use

_NEEDLES = ("tf", "tensorflow", "keras")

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

REFUSED_EXAMPLE = """\
import tensorflow as tf

w = tf.Variable([1.0, 2.0])
curvature = tf.hessians(tf.reduce_sum(w**3), w)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run(curvature))
"""

LEFT_EXAMPLE = """\
import tensorflow as tf

def curvature(loss, weights):
    return tf.hessians(loss, weights)

x = tf.placeholder(tf.float32, [])
print(tf.Session().run(2 * x, {x: 1}))
"""


@project_rule("GR101", Phase.LIFT, needles=_NEEDLES, mode=Mode.EAGER, example=EXAMPLE)
def lift_plain(project: Project) -> Iterator[tuple[Module, Finding]]:
    """A graph and its sessions become variables, blocks and traced functions.

    Each distinct run becomes one function with just the statements that its fetches need, so a loss that is
    fetched beside its train op is still the loss before the step, and an effect that was not fetched does not
    happen. Code that both makes variables and computes stays as it is, in a `Block`. Variables keep their
    legacy names.
    """
    for outcome in _outcomes(project, tuple(project.active)):
        if isinstance(outcome, Lifted):
            for module, text in outcome.texts.items():
                place = graph_use(module) or module.tree.body[0]
                yield (
                    module,
                    Finding(place, _what_became(outcome), [edits.rewrite_module(text)], is_lift=True),
                )


@project_rule("GR201", Phase.LIFT, needles=_NEEDLES, mode=Mode.EAGER, example=REFUSED_EXAMPLE)
def stay_in_graph_mode(project: Project) -> Iterator[tuple[Module, Finding]]:
    """A graph that cannot be lifted with certainty stays in TensorFlow's own graph mode.

    The program keeps running, with everything that shares its process. Each finding names what is in the way
    and what to write instead. Change those lines, and migrate again.
    """
    for outcome in _outcomes(project, tuple(project.active)):
        if isinstance(outcome, Blocked):
            for blocker in outcome.blockers:
                message = f"stays in graph mode: {blocker.reason}"
                yield blocker.module, Finding(blocker.place, message, level=Level.GRAPH)


@project_rule("GR203", Phase.LIFT, needles=_NEEDLES, mode=Mode.EAGER, example=LEFT_EXAMPLE)
def left_behind(project: Project) -> Iterator[tuple[Module, Finding]]:
    """Code that needs a graph, and that a lifted program does without.

    A class, function or method that nothing in the project names holds no program back. If it cannot be
    lifted it stays as it is, and will not run: delete it, or rewrite it. A `write_graph` under an `if`
    becomes a warning, since there is no graph to write.
    """
    for outcome in _outcomes(project, tuple(project.active)):
        for blocker in outcome.left_behind if isinstance(outcome, Lifted) else ():
            yield blocker.module, Finding(blocker.place, blocker.reason)


@once_per_project_text
def _outcomes(project: Project, _active: tuple[Module, ...]) -> list[Lifted | Blocked]:
    found: list[Lifted | Blocked] = []
    for modules in graph_programs(project):
        from codemods.lift.stages import lift  # Loading it takes longer than checking a file without a graph.

        try:
            found.append(lift(modules))
        except Blocked as blocked:
            found.append(Blocked(blocked.blockers))  # without the frames, and all that they hold
        if len(modules) < len(project.modules) and not gc.isenabled():
            gc.collect(0)  # The copies that it was tried on are cycles.
    return found


def _what_became(lifted: Lifted) -> str:
    if not lifted.functions:
        return "the parts of the graph API become their eager stand-ins"
    return f"the graph becomes {lifted.functions} traced function{'' if lifted.functions == 1 else 's'}"
