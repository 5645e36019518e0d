import ast
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.tensorflow.arguments import method_name
from codemods.rules.tensorflow.names import called_name, spell
from codemods.rules.tensorflow.values import assigned, only_value, writes

_MESSAGE = "a dimension is a plain int in TF2"

EXAMPLE = """\
import tensorflow as tf

x = tf.zeros([2, 3])
result = [x.shape[-1].value, [size.value for size in x.get_shape()]]
"""


@rule("TF104", Phase.NORMALISE, on=ast.Attribute, needles=(".value",), example=EXAMPLE)
def dimension_value(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """Read a dimension without `.value`.

    Shapes hold `Dimension` objects in TF1 and ints in TF2. Under RLlib one program can see both, so the
    rule writes `tf.compat.dimension_value`, which takes either.
    """
    owner = node.value
    if node.attr != "value" or not isinstance(node.ctx, ast.Load):
        return
    is_indexed = isinstance(owner, ast.Subscript) and _is_shape(module, owner.value)
    if is_indexed or any(_binds_dimension(module, target) for target in writes(module, owner)):
        function = spell(module, "compat.dimension_value", node)
        yield Finding(node, _MESSAGE, [edits.replace(node, f"{function}(", owner, ")")])


def _is_shape(module: Module, node: ast.AST | None, follow: bool = True) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(node.slice, ast.Slice) and _is_shape(module, node.value, follow)
    if isinstance(node, ast.Name):
        # Keras gives a layer's `build` the shape as `input_shape`.
        return node.id == "input_shape" or (follow and _is_shape(module, only_value(module, node), False))
    if isinstance(node, ast.Attribute):
        return node.attr == "shape"
    return method_name(node) in ("get_shape", "with_rank") or called_name(module, node) == "TensorShape"


def _binds_dimension(module: Module, target: ast.AST) -> bool:
    parent = module.parent(target)
    if isinstance(parent, ast.For | ast.comprehension):
        return _is_shape(module, parent.iter)
    if isinstance(parent, ast.Tuple | ast.List) and _is_shape(module, assigned(module, parent)):
        return True
    value = assigned(module, target)
    return isinstance(value, ast.Subscript) and _is_shape(module, value.value)
