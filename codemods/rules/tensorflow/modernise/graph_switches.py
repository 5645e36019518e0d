import ast
from collections.abc import Iterator

from codemods.analysis.syntax import walk
from codemods.analysis.tensorflow_uses import tf_callee, uses
from codemods.engine import Finding, Mode, Module, Phase, edits, rule
from tfshim.tables.tensorflow_names import row

EXAMPLE = """\
import tensorflow as tf

tf.compat.v1.disable_eager_execution()
result = tf.constant(2) + 3
"""


@rule("TF211", Phase.MODERNISE, needles=("able_", "reset_default_graph"), mode=Mode.EAGER, example=EXAMPLE)
def graph_switches(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Remove the switches between graph mode and eager mode, once nothing needs them."""
    for use in uses(module):
        statement = module.parent(use.call) if use.call else None
        if row(use.name).role == "switch" and isinstance(statement, ast.Expr):
            guard = module.parent(statement)
            whole = guard if isinstance(guard, ast.If) and _only_guards(module, guard) else statement
            yield Finding(use.node, f"an eager program needs no {use.name}()", [edits.delete(whole)])


def _only_guards(module: Module, branch: ast.If) -> bool:
    """Whether an `if` has no other job than to guard its one statement."""
    calls = [node for node in walk(branch.test) if isinstance(node, ast.Call | ast.NamedExpr)]
    is_pure = all(tf_callee(module, call) for call in calls)
    return is_pure and len(branch.body) == 1 and not branch.orelse and module.source(branch).startswith("if")
