import ast
from collections.abc import Iterator

from codemods.analysis.kinds import holds_tensors, is_hashed, is_tensor
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import is_none, method_name, walk
from codemods.analysis.tensorflow_uses import uses
from codemods.analysis.versions.tensorflow import compares_by_identity
from codemods.edit.edits import Piece
from codemods.engine import Finding, Level, Module, Phase, edits, rule

_MESSAGE = "TF1 compared tensors by identity, and TF2 compares their values"
_IDENTITY = {ast.Eq: " is ", ast.NotEq: " is not "}
_SEARCHES = {"index", "remove", "count"}

EXAMPLE = """\
import tensorflow as tf

first, second = tf.Variable(tf.random_normal([], stddev=0.0)), tf.Variable(0.0)
frozen = [first]
result = [first == second, len([v for v in (first, second) if v not in frozen])]
"""


@rule("TF103", Phase.NORMALISE, on=(ast.Compare, ast.Call), needles=("tf", "tensorflow"), example=EXAMPLE)
def tensor_identity(module: Module, node: ast.Compare | ast.Call) -> Iterator[Finding]:
    """Compare tensors and variables with `is`.

    `==` and `in` went by identity in TF1. In TF2 they compare values, so two variables that both hold zero
    are equal. The rule sees what is a tensor on every path through the project.
    """
    if isinstance(node, ast.Call) and method_name(node) not in _SEARCHES:
        return
    if not uses(module) or not compares_by_identity(module):
        return
    if isinstance(node, ast.Call):
        if len(node.args) == 1 and is_tensor(Ref(module, node.args[0])):
            yield Finding(node, f"{_MESSAGE}: search the list with `is`", level=Level.GRAPH)
    elif len(node.ops) == 1 and isinstance(node.ops[0], ast.Eq | ast.NotEq):
        yield from _equality(module, node)
    elif len(node.ops) == 1 and isinstance(node.ops[0], ast.In | ast.NotIn):
        yield from _membership(module, node)


def _equality(module: Module, node: ast.Compare) -> Iterator[Finding]:
    left, right = sides = node.left, node.comparators[0]
    if any(map(is_none, sides)) or not any(is_tensor(Ref(module, attribute)) for attribute in sides):
        return
    if all(isinstance(attribute, ast.Name | ast.Attribute | ast.Subscript) for attribute in sides):
        yield Finding(node, _MESSAGE, [edits.replace(node, left, _IDENTITY[type(node.ops[0])], right)])
    else:
        always = isinstance(node.ops[0], ast.NotEq)
        yield Finding(
            node, f"{_MESSAGE}: this was always {always}; use tf.equal for values", level=Level.GRAPH
        )


def _membership(module: Module, node: ast.Compare) -> Iterator[Finding]:
    item, container = node.left, node.comparators[0]
    if isinstance(item, ast.Constant) or is_hashed(Ref(module, container)):
        return
    if not (is_tensor(Ref(module, item)) or holds_tensors(Ref(module, container))):
        return
    if any(isinstance(node, ast.Call) for node in walk(item)):
        yield Finding(node, f"{_MESSAGE}: search the list with `is`", level=Level.GRAPH)
    else:
        other = module.fresh_name("other")
        pieces: list[Piece] = ["any(", item, f" is {other} for {other} in ", container, ")"]
        negation = ["not "] if isinstance(node.ops[0], ast.NotIn) else []
        yield Finding(node, _MESSAGE, [edits.replace(node, *negation, *pieces)])
