"""The arguments of a call, by the names of their parameters."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from codemods.analysis.syntax import has_stars
from codemods.edit.edits import Code


@dataclass(frozen=True)
class Argument:
    # Its position or keyword, as `edits.edit_call` takes it.
    key: int | str
    value: ast.expr


Arguments = dict[str, Argument]
# Values for `edits.edit_call` to put.
Values = dict[str | int, Code]


def visible(call: ast.Call, parameters: Sequence[str] = ()) -> Arguments:
    """The arguments that can be seen: the keywords, and the positions that `parameters` names."""
    found = {}
    for position, (name, value) in enumerate(zip(parameters, call.args, strict=False)):
        if isinstance(value, ast.Starred):
            break
        found[name] = Argument(position, value)
    return found | {each.arg: Argument(each.arg, each.value) for each in call.keywords if each.arg}


def bind(call: ast.Call | None, parameters: Sequence[str]) -> Arguments | None:
    """All the arguments, or None if there may be others than `parameters`."""
    if call is None or has_stars(call) or len(call.args) > len(parameters):
        return None
    found = visible(call, parameters)
    return found if set(found) <= set(parameters) else None


def number(node: ast.AST | None) -> float | None:
    """The value of a numeric literal."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = number(node.operand)
        return None if value is None else -value
    if (
        isinstance(node, ast.Constant)
        and isinstance(node.value, int | float)
        and not isinstance(node.value, bool)
    ):
        return node.value
    return None


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg == name), None)


def method_name(node: ast.AST | None) -> str:
    """`name` for a call `anything.name(...)`, else ""."""
    return node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ""
