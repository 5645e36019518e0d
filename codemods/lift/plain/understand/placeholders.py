"""Calls that make placeholders: each becomes a spec where it stood, and an argument of the functions."""

from __future__ import annotations

from codemods.lift.plain.model import (
    Decline,
    Stage,
    imported,
)
from codemods.lift.plain.understand import shapes
from codemods.lift.plain.understand.arguments import Arguments, Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.values import Kind, Value, derived
from codemods.lift.plain.understand.variables import NOTHING, plain

_DTYPES = {bool: "bool", int: "int32", float: "float32"}


def placeholder(b: Builder, call: Call) -> Value:
    arguments = call.bind("dtype shape name")
    return _declared_feed(b, arguments, plain(arguments, "dtype") or arguments["dtype"])


def placeholder_with_default(b: Builder, call: Call) -> Value:
    arguments = call.bind("input shape name")
    default = arguments["input"]
    kind = type(default.const) if default.firm else type(default.constant_of)
    if kind not in _DTYPES:
        raise Decline("the type of a placeholder's default is not known", call.node)
    fed = _declared_feed(b, arguments, Value(Kind.PYTHON, (imported(f"tensorflow.{_DTYPES[kind]}"),)))
    if default.is_plain:
        default = Value(Kind.TENSOR, (imported("tensorflow.constant"), "(", *default.code, ")"))
    b.add(Stage.FEED, default, fed.code)
    return fed


def _declared_feed(b: Builder, arguments: Arguments, dtype: Value) -> Value:
    given = arguments.get("name")
    name = given.const if given and isinstance(given.const, str) else None
    if name:
        b.graph.unique_name(name)
    return feed(b, name or "input", plain(arguments, "shape") or NOTHING, dtype)


def feed(b: Builder, name: str, shape: Value, dtype: Value) -> Value:
    code = (imported("tensorflow.TensorSpec"), "(", *shape.code, ", ", *dtype.code, ")")
    spec = b.define(derived(Kind.PYTHON, code, [shape, dtype]), name).symbol
    fed = b.symbol(name, Stage.FEED)
    fed.spec = spec
    return Value(Kind.TENSOR, (fed,), atomic=True, is_instance=True, dims=shapes.declared(shape))
