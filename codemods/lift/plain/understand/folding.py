"""Works out the plain Python that names and loops depend on, where the source decides it."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from codemods.lift.plain.understand.values import UNKNOWN, Kind, Value, container, is_tuple, literal

MAX_ITEMS = 32
_OPERATORS: dict[type[ast.AST], Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda member, whole: member in whole,
    ast.NotIn: lambda member, whole: member not in whole,
}


def constant(value: Value) -> object:
    if value.items is not None and is_tuple(value):
        members = tuple(map(constant, value.items))
        return UNKNOWN if UNKNOWN in members else members
    return value.const if value.kind in (Kind.PYTHON, Kind.KEY) else UNKNOWN


def folded(function: Callable[..., object], operands: Sequence[Value], unfolded: Value) -> Value:
    """`unfolded`, with its constant if the operands have theirs."""
    constants = [constant(operand) for operand in operands]
    if any(each is UNKNOWN for each in constants):
        return unfolded
    try:
        result = function(*constants)
    except (TypeError, ValueError, ArithmeticError, LookupError):
        return unfolded
    if not isinstance(result, str | int):
        return unfolded
    return literal(result) if all(operand.firm for operand in operands) else replace(unfolded, const=result)


def operation(op: ast.AST, operands: Sequence[Value], unfolded: Value) -> Value:
    if isinstance(op, ast.USub) and isinstance(number := operands[0].const, float) and operands[0].firm:
        return replace(unfolded, const=-number, firm=True)
    return folded(_OPERATORS[type(op)], operands, unfolded) if type(op) in _OPERATORS else unfolded


def is_none(value: Value) -> bool | None:
    """Whether `value is None`, if the source says."""
    if value.firm and value.const is None:
        return True
    # A gradient may be None.
    unknown = value.kind in (Kind.PYTHON, Kind.TENSOR) and not (
        value.firm or value.dotted or value.is_instance
    )
    return None if unknown else False


def truth(value: Value) -> bool | None:
    if value.firm and value.const is not UNKNOWN and value.is_plain:
        return bool(value.const)
    if value.firm and value.items is not None and not value.partial:
        return bool(value.items)
    return True if value.dotted and value.is_plain else None


def sequence(value: Value) -> tuple[Value, ...] | None:
    """The members of a list or tuple that a loop can be unrolled over."""
    if value.unrolled is not None:
        return value.unrolled
    usable = value.firm and value.keys is None and not value.partial
    return value.items if usable and all(item.atomic for item in value.items or ()) else None


def iterated(value: Value) -> tuple[Value, ...] | None:
    return view(value, "keys") if value.keys is not None and not value.is_plain else sequence(value)


def view(mapping: Value, method: str) -> tuple[Value, ...] | None:
    """What `keys()`, `values()` or `items()` of a dict of the graph's gives."""
    keys, values = tuple(map(literal, mapping.keys or ())), mapping.items or ()
    if not mapping.firm or not all(value.atomic for value in values):
        return None
    return {"keys": keys, "values": values, "items": tuple(map(_tuple, zip(keys, values, strict=True)))}[
        method
    ]


def builtin(name: str, arguments: Sequence[Value], unfolded: Value) -> Value:
    """`len`, `str`, `range`, `zip` and their kin on known arguments."""
    if name == "str":
        return folded(str, arguments, unfolded)
    if name == "int" and len(arguments) == 1 and arguments[0].firm and type(arguments[0].const) is int:
        return arguments[0]
    known = [sequence(argument) for argument in arguments]
    lists = [each for each in known if each is not None]
    items: Sequence[Value]
    if name == "range" and arguments and all(a.firm and type(a.const) is int for a in arguments):
        bounds: list[Any] = [argument.const for argument in arguments]
        if bounds[2:] == [0] or len(range(*bounds)) > MAX_ITEMS:
            return unfolded
        items = [literal(number) for number in range(*bounds)]
    elif not lists or len(lists) != len(known):
        return unfolded
    elif name == "len":
        return literal(len(lists[0]))
    elif name == "zip":
        items = [_tuple(row) for row in zip(*lists, strict=False)]
    elif name == "enumerate":
        items = [_tuple((literal(number), item)) for number, item in enumerate(lists[0])]
    else:
        return unfolded
    return replace(unfolded, unrolled=tuple(items))


def _tuple(items: Sequence[Value]) -> Value:
    return replace(container(items, is_tuple=True), atomic=True)
