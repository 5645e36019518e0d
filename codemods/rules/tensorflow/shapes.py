"""Which values are the static shapes of tensors, or their dimensions."""

import ast
from collections.abc import Iterator

from codemods.analysis import flow
from codemods.analysis.containers import element_of
from codemods.analysis.refs import Ref
from codemods.analysis.tensorflow_uses import called_name
from codemods.engine import Module
from codemods.rules.tensorflow.arguments import method_name

_GIVEN_A_SHAPE = ("build", "compute_output_shape")
_PRODUCTS = (
    "numpy.prod",
    "numpy.product",
    "functools.reduce",
    "builtins.sum",
    "builtins.max",
    "builtins.min",
)


def is_given_by_keras(module: Module, node: ast.AST) -> bool:
    """Whether it is the shape, or one of the shapes, that Keras passes to a layer's `build`."""
    held = node.value if isinstance(node, ast.Subscript) else node
    return any(map(_is_shape_parameter, flow.origins(Ref(module, held))))


def may_be_dimension(ref: Ref) -> bool:
    """Whether TF1 had a `Dimension` here on some path: an element of a shape, or arithmetic on one."""
    pending, seen = [ref], {ref}
    while pending:
        for origin in flow.origins(pending.pop()):
            held = element_of(origin)
            if held and _may_be_shape(held[0]):
                return True
            if _is_product_of_shape(origin):
                return True
            operands = [operand for operand in _operands(origin) if operand not in seen]
            seen.update(operands)
            pending += operands
    return False


def _operands(origin: Ref) -> Iterator[Ref]:
    if isinstance(origin.node, ast.BinOp):
        yield from (origin.to(origin.node.left), origin.to(origin.node.right))
    elif isinstance(origin.node, ast.AugAssign):
        yield from (origin.to(origin.node.value), *flow.value_before(origin))


def _is_product_of_shape(origin: Ref) -> bool:
    module, call = origin
    if not isinstance(call, ast.Call) or module.resolve(call.func) not in _PRODUCTS:
        return False
    return any(_may_be_shape(origin.to(argument)) for argument in call.args)


def _may_be_shape(ref: Ref) -> bool:
    if isinstance(ref.node, ast.Subscript) and isinstance(ref.node.slice, ast.Slice):
        return _may_be_shape(ref.to(ref.node.value))
    return any(map(_is_shape, [ref, *flow.origins(ref)]))


def _is_shape(origin: Ref) -> bool:
    module, node = origin
    while isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
        node = node.value
    if isinstance(node, ast.Attribute):
        return node.attr in ("shape", "dims")
    is_made = method_name(node) in ("get_shape", "with_rank") or called_name(module, node) == "TensorShape"
    return is_made or is_given_by_keras(module, node)


def _is_shape_parameter(origin: Ref) -> bool:
    module, node = origin
    method = module.enclosing(node, ast.FunctionDef) if isinstance(node, ast.arg) else None
    return method is not None and method.name in _GIVEN_A_SHAPE and node in method.args.args[1:2]
