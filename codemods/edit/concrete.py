"""To libcst and back, for just the code that changes: its parser is too slow for whole projects."""

from collections.abc import Callable
from typing import Any

import libcst as cst

_PRINTER = cst.Module([])
_HEADER = "if True:\n"
_ATOMS = (
    cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.BaseNumber, cst.SimpleString, cst.FormattedString,
    cst.BaseList, cst.BaseSet, cst.BaseDict, cst.Ellipsis,
)  # fmt: skip


def expression(code: str) -> cst.BaseExpression:
    """Parse an expression that may have had its line breaks inside someone else's brackets."""
    node = cst.parse_expression(f"({code})")
    if isinstance(node, cst.Tuple | cst.GeneratorExp | cst.Yield | cst.NamedExpr) and len(node.lpar) == 1:
        return node
    return node.with_changes(lpar=node.lpar[1:], rpar=node.rpar[:-1])


def as_operand(code: str) -> str:
    """The expression, in parentheses unless it binds tighter than any operator."""
    node = expression(code)
    if not node.lpar and not isinstance(node, _ATOMS):
        node = node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    return _PRINTER.code_for_node(node)


def change_expression(code: str, change: Callable[[Any], Any]) -> str:
    return _PRINTER.code_for_node(change(expression(code)))


def change_module(code: str, change: Callable[[Any], Any]) -> str:
    tree = cst.parse_module(code)
    # libcst drops a few bytes on a round trip, such as the space in `except X :`. Put those lines back.
    damaged = {
        printed: written
        for printed, written in zip(tree.code.split("\n"), code.split("\n"), strict=False)
        if printed != written and "".join(printed.split()) == "".join(written.split())
    }
    lines = change(tree).code.split("\n")
    return "\n".join(damaged.get(line, line) if line.strip() else line for line in lines)


def change_statement(code: str, indent: str, change: Callable[[Any], Any]) -> str:
    """`code` starts at the statement's first character. `change` may give a list of statements."""

    def inside(tree: cst.Module) -> cst.Module:
        block: Any = tree.body[0].body if indent else tree
        new = change(block.body[0])
        body = list(new) if isinstance(new, list | tuple | cst.FlattenSentinel) else [new]
        block = block.with_changes(body=body)
        return tree.with_changes(body=[tree.body[0].with_changes(body=block)]) if indent else block

    header = _HEADER if indent else ""
    changed = change_module(f"{header}{indent}{code}\n", inside)
    return changed.removeprefix(header).removeprefix(indent).removesuffix("\n")
