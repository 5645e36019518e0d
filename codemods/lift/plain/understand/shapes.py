"""Static shapes, as far as helpers need them to size their variables: `x.shape[-1]`."""

from __future__ import annotations

import ast

from codemods.lift.plain.model import joined, sketch
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.values import Dims, Kind, Value, derived, literal
from codemods.rules.tensorflow.api import words

_ELEMENTWISE = words("""
    abs cast dropout elu exp identity leaky_relu log negative ones_like relu relu6 selu sigmoid softmax
    softplus sqrt square stop_gradient tanh zeros_like
""") | {"to_float"}
_FILLED = words("zeros ones random_normal random_uniform truncated_normal normal uniform")
_SPATIAL = words("conv2d max_pool avg_pool max_pool2d avg_pool2d max_pooling2d average_pooling2d")


def size(value: Value | None) -> Value | None:
    """`value` as one dimension, if its code can be written a second time."""
    usable = value and value.is_plain and value.drawn is None and not (value.firm and value.const is None)
    return value if value and usable and value.code != ("?",) else None


def declared(shape: Value | None) -> Dims | None:
    return None if shape is None or shape.items is None else tuple(map(size, shape.items))


def with_last(dims: Dims | None, last: Value | None) -> Dims | None:
    return (*dims[:-1], size(last)) if dims else None


def of_op(dotted: str, call: Call) -> Dims | None:
    name = dotted.rpartition(".")[2]
    operands = [call.values[node] for node in call.node.args]
    named = {keyword.arg: call.values[keyword.value] for keyword in call.node.keywords}
    if name in _FILLED:
        return declared(operands[0] if operands else named.get("shape"))
    if name == "reshape" and len(operands) == 2 and (wanted := declared(operands[1])):
        # Any size that is a setting may be the -1, unless another one is.
        free = any(each and each.firm and each.const == -1 for each in wanted)
        return tuple(each if each and each.const != -1 and (free or each.firm) else None for each in wanted)
    if name == "one_hot" and len(call.values) == len(operands) == 2 and operands[0].dims is not None:
        return (*operands[0].dims, size(operands[1]))
    if name in _SPATIAL and operands and "data_format" not in named and len(operands) < 5:
        channels = operands[name == "conv2d"].dims if len(operands) > (name == "conv2d") else None
        return (None, None, None, channels[-1]) if channels and len(channels) == 4 else None
    if name == "xw_plus_b" and len(operands) == 3:
        return (None, operands[1].dims[-1]) if operands[1].dims else None
    if name in _ELEMENTWISE and operands:
        return operands[0].dims
    if name == "matmul" and len(call.values) == len(operands) == 2:
        left, right = (operand.dims for operand in operands)
        return (left[0], right[1]) if left and right and len(left) == len(right) == 2 else None
    if name in ("add", "bias_add") and len(operands) == 2:
        return broadcast(operands)
    if name == "concat" and len(call.values) == 2:
        return _concatenated(*call.values.values())
    return None


def broadcast(operands: list[Value]) -> Dims | None:
    """A dimension is known if all that have it spell it alike: any other size may be a 1 that stretches."""
    shapes = [() if each.firm and isinstance(each.const, int | float) else each.dims for each in operands]
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return None
    dims = []
    for axis in range(-max(map(len, known)), 0):
        sizes = [shape[axis] for shape in known if len(shape) >= -axis]
        dims.append(sizes[0] if all(each and _same(each, sizes[0]) for each in sizes) else None)
    return tuple(dims)


def _same(one: Value, other: Value | None) -> bool:
    return other is not None and sketch(one.code) == sketch(other.code)


def _concatenated(parts: Value, axis: Value) -> Dims | None:
    shapes = [part.dims or () for part in parts.items or ()]
    if not shapes or not all(shapes) or not axis.firm or axis.const not in (-1, len(shapes[0]) - 1):
        return None
    widths = [shape[-1] for shape in shapes if shape[-1] and shape[-1].atomic]
    if len(widths) < len(shapes):
        return None
    numbers = [width.const for width in widths if width.firm and isinstance(width.const, int)]
    code = ("(", *joined((width.code for width in widths), " + "), ")")
    total = literal(sum(numbers)) if len(numbers) == len(widths) else derived(Kind.PYTHON, code, widths)
    return (*[None] * (len(shapes[0]) - 1), total)


def asked_of(node: ast.expr) -> ast.expr | None:
    """`x`, if `node` is `x.shape`, `x.get_shape()` or either with `.as_list()`."""
    match node:
        case ast.Call(func=ast.Attribute(value=inner, attr="as_list")):
            return asked_of(inner)
        case ast.Attribute(value=ast.Name() | ast.Attribute() as tensor, attr="shape"):
            return tensor
        case ast.Call(func=ast.Attribute(value=ast.Name() | ast.Attribute() as tensor, attr="get_shape")):
            return tensor
    return None


def are_sizes(call: Call) -> bool:
    """Whether a call's arguments are all made from static shapes, which are plain Python in a trace."""
    nodes = (node.value if isinstance(node, ast.Subscript) else node for node in call.values)
    return all(
        asked_of(node) or value.is_plain for node, value in zip(nodes, call.values.values(), strict=True)
    )


def dimension(dims: Dims | None, index: Value) -> Value | None:
    if (
        dims is None
        or not index.firm
        or type(index.const) is not int
        or not -len(dims) <= index.const < len(dims)
    ):
        return None
    return dims[index.const]
