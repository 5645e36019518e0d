import ast
from collections.abc import Iterator

from codemods.analysis.programs import recording_calls
from codemods.engine import Finding, Module, Phase, rule

EXAMPLE = """\
import tensorflow as tf
from tfshim.eager import store

x = tf.TensorSpec([], tf.float32)
double = store.function(store.trace(lambda x: 2 * x, x), x=x)
"""


@rule("GR202", Phase.FINISH, needles=("tfshim",), example=EXAMPLE)
def recorded_graph(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Report the store form, which runs but is not eager.

    `store.trace` records a graph, and `store.function` prunes it for each run as a session did. A breakpoint
    shows no values, a tape gives no gradient, and an added `tf.print`, assertion or Keras optimizer step is
    dropped.

    To get eager code, go back to the originals with `tfshim undo` or from version control, and migrate again.
    If the store form comes back, its `GR201` note says what to change in the originals.
    """
    for node in recording_calls(module)[:1]:
        message = (
            "this records a graph, so it is not eager: undo or check out the originals, and migrate again"
        )
        yield Finding(node, message)
