import ast
from collections.abc import Iterator

from codemods.analysis import flow
from codemods.analysis.arrays import is_a_small_integer
from codemods.analysis.fetched import Rank, is_fetched, rank_of
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import number
from codemods.analysis.versions import numpy_2
from codemods.analysis.versions.numpy import is_for_numpy_1
from codemods.engine import Finding, Level, Module, Phase, Place, edits, rule

_NEWEST = ("2.61",)

SUM_EXAMPLE = """\
import json

import tensorflow as tf

x = tf.placeholder(tf.float32, [None])
loss = tf.reduce_mean(x)
total = 0.0
with tf.Session() as sess:
    for batch in ([0.1], [0.2]):
        total += sess.run(loss, {x: batch}) / 2
    share = 0.1 * sess.run(loss, {x: [0.3]})
result = json.loads(json.dumps([total, share]))
"""
DOUBT_EXAMPLE = """\
import numpy as np

result = np.array(np.ones(2, np.float), copy=False, ndmin=1)
"""


@rule("NP102", Phase.NORMALISE, on=ast.AugAssign, needles=("+=", "-="), targets=_NEWEST, example=SUM_EXAMPLE)
def running_total(module: Module, update: ast.AugAssign) -> Iterator[Finding]:
    """Sum fetched scalars, and the elements of an array of small integers, in 64 bits.

    In NumPy 1 a Python number and a `float32` gave a `float64`. In NumPy 2 the total stays a `float32`, which
    loses digits and which `json` refuses, and a total of `uint8` wraps around.
    """
    if not _is_a_sum(update):
        return
    terms = (Ref(module, term) for term in _terms(update.value))
    fetched = [
        term.node
        for term in terms
        if rank_of(term) in (Rank.SCALAR, Rank.UNKNOWN) or is_a_small_integer(term)
    ]
    if fetched and _starts_as_a_number(Ref(module, update)) and is_for_numpy_1(module):
        widened = module.name_for("tfshim.eager.old_numpy.widened", update)
        changes = [edits.replace(term, f"{widened}(", term, ")") for term in fetched]
        yield Finding(update, "NumPy 2 keeps this total in the type of its terms", changes)


@rule("NP102", Phase.NORMALISE, on=ast.BinOp, targets=_NEWEST, example=SUM_EXAMPLE)
def arithmetic_with_a_number(module: Module, operation: ast.BinOp) -> Iterator[Finding]:
    """Compute with such a scalar and a Python number in 64 bits, unless the result is only shown."""
    for term, other in ((operation.left, operation.right), (operation.right, operation.left)):
        if isinstance(term, ast.BinOp | ast.Constant) or not _is_narrow(Ref(module, term)):
            continue
        is_a_number = all(number(origin.node) is not None for origin in flow.origins(Ref(module, other)))
        is_kept = is_a_small_integer(Ref(module, term)) or _is_kept(module, operation)
        if is_a_number and is_kept and is_for_numpy_1(module):
            widened = module.name_for("tfshim.eager.old_numpy.widened", operation)
            message = "NumPy 2 keeps this result in the type of NumPy's operand"
            yield Finding(operation, message, [edits.replace(term, f"{widened}(", term, ")")])


def _is_narrow(term: Ref) -> bool:
    return is_a_small_integer(term) or (
        rank_of(term) is Rank.SCALAR and any(map(is_fetched, flow.origins(term)))
    )


def _is_kept(module: Module, operation: ast.expr) -> bool:
    """Whether its type can matter, and the rule for totals does not see to it."""
    for user in module.ancestors(operation):
        match user:
            case ast.FormattedValue() | ast.Compare() | ast.BinOp(ast.Constant(str()), ast.Mod()):
                return False
            case ast.Call(ast.Attribute(ast.Constant(str()), "format")):
                return False
            case ast.Call(function):
                return module.resolve(function) not in ("builtins.print", "builtins.float")
            case ast.AugAssign():
                return not (_is_a_sum(user) and _starts_as_a_number(Ref(module, user)))
    return True


def _is_a_sum(update: ast.AugAssign) -> bool:
    return isinstance(update.op, ast.Add | ast.Sub) and isinstance(update.target, ast.Name | ast.Attribute)


def _terms(node: ast.expr) -> list[ast.expr]:
    return [*_terms(node.left), *_terms(node.right)] if isinstance(node, ast.BinOp) else [node]


def _starts_as_a_number(update: Ref) -> bool:
    before = (origin for place in flow.value_before(update) for origin in flow.origins(place))
    return any(number(origin.node) is not None for origin in before)


@rule("NP104", Phase.NORMALISE, targets=_NEWEST, example=DOUBT_EXAMPLE)
def needs_numpy_1(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """The code may rely on NumPy 1, and the source does not show the shapes that would tell.

    The result's requirements say `numpy<2`. TensorFlow is then kept below 2.22, which crashes on NumPy 1.
    """
    # Their places are those of the user's text, so they are reported in the first round.
    doubts = numpy_2.doubts(module.project).get(module, []) if module.text is module.original else []
    for doubt in doubts[:1]:
        yield Finding(
            Place(doubt.line, doubt.column),
            f"this {doubt.reason}: install numpy<2 and tensorflow<2.22",
            level=Level.NOTE,
        )
