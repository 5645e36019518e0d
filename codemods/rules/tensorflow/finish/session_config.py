import ast
from collections.abc import Iterator

from codemods.analysis.tensorflow_uses import uses
from codemods.engine import Finding, Level, Mode, Module, Phase, edits, rule
from codemods.rules.tensorflow.arguments import visible
from codemods.rules.tensorflow.session_options import TOO_LATE, carry_over

EXAMPLE = """\
import tensorflow as tf

doubled = 2 * tf.Variable([1.0, 2.0])
config = tf.ConfigProto(intra_op_parallelism_threads=1)
config.gpu_options.allow_growth = True
with tf.Session(config=config) as sess:
    sess.run(tf.global_variables_initializer())
    result = sess.run(doubled)
"""


# Before the lift, which removes the session. A program that stays in graph mode gets its `config` back.
@rule("TF305", Phase.MODELS, needles=("Session",), mode=Mode.EAGER, example=EXAMPLE)
def session_config(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Carry a session's GPU and thread options over to `tf.config`, with `tfshim.eager.configure`.

    TensorFlow 2 fixes them when it makes its first tensor, so the call moves up as far as its values allow.
    If a tensor still comes first, the program stays in graph mode.
    """
    for use in uses(module):
        if use.name not in ("Session", "InteractiveSession") or use.call is None:
            continue
        if given := visible(use.call, ["target", "graph", "config"]).get("config"):
            carried = carry_over(module, given.value)
            if carried.too_early:
                yield Finding(
                    given.value, TOO_LATE.format(module.source(carried.too_early.func)), level=Level.GRAPH
                )
            else:
                changes = [*carried.edits, edits.edit_call(use.call, drop=[given.key])]
                yield Finding(given.value, "the session's options go to tf.config", changes)
