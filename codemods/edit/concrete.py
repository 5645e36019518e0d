"""To libcst and back, for just the code that changes: its parser is too slow for whole projects."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import libcst as cst

_PRINTER = cst.Module([])
_OPENING = "if 1:\n"


class Margin(NamedTuple):
    """The indentation of some statements, and one step of it in their file."""

    indent: str
    step: str


@functools.lru_cache(maxsize=256)
def code_of(node: cst.CSTNode) -> str:
    return _PRINTER.code_for_node(node)


@functools.lru_cache(maxsize=256)
def expression(code: str) -> cst.BaseExpression:
    """Parse an expression that may have had its line breaks inside someone else's brackets."""
    return unbracketed(cst.parse_expression(f"({code})"))


def unbracketed(node: cst.BaseExpression) -> cst.BaseExpression:
    return node.with_changes(lpar=node.lpar[1:], rpar=node.rpar[:-1])


def bracketed(node: cst.BaseExpression) -> cst.BaseExpression:
    return node if node.lpar else node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def movable_expression(code: str, margin: Margin) -> cst.BaseExpression:
    """Parse an expression so that its later lines follow it to another indentation."""
    if "\n" not in code:
        return expression(code)
    line: Any = statements(f"{margin.indent}({code})\n", margin)[0]
    return unbracketed(line.body[0].value)


def statements(lines: str, margin: Margin) -> list[cst.BaseStatement]:
    """Parse whole lines. The last node is a `pass` that holds any comments and blank lines at their end."""
    # libcst takes the first indentation that it sees as the file's step, so that one comes first.
    step = f"{_OPENING}{margin.step}pass\n"
    if margin.indent:
        block: Any = cst.parse_module(f"{step}{_OPENING}{lines}{margin.indent}pass\n").body[1]
        return list(block.body.body)
    return [_blank_lines_bare(line, lines) for line in cst.parse_module(f"{step}{lines}pass\n").body[1:]]


def _blank_lines_bare(statement: cst.BaseStatement, code: str) -> Any:
    return statement.visit(_BareBlankLines()) if "\n\n" in f"\n{code}" else statement


class _BareBlankLines(cst.CSTTransformer):
    """At column 0 a blank line counts as indented, and would get trailing spaces in a block."""

    def leave_EmptyLine(self, original_node: cst.EmptyLine, updated_node: cst.EmptyLine) -> cst.EmptyLine:
        return updated_node if updated_node.comment else updated_node.with_changes(indent=False)


def lines_of(body: Sequence[Any], margin: Margin) -> str:
    """Print what `statements` gives, without its closing `pass`."""
    if margin.indent:
        block = cst.If(cst.Integer("1"), cst.IndentedBlock(body, indent=margin.indent))
        code = _printer(margin.step).code_for_node(block).removeprefix(_OPENING)
    else:
        code = cst.Module(body, default_indent=margin.step).code
    return code.removesuffix(f"{margin.indent}pass\n")


@functools.cache
def _printer(step: str) -> cst.Module:
    return cst.Module([], default_indent=step)


def with_dropped_bytes(changed: str, round_trips: Iterable[tuple[str, str]]) -> str:
    """Put back what libcst drops on a round trip: the space in `except X :`, or a form feed.

    A round trip is some code as it was written, and as libcst prints it.
    """
    damaged = {
        printed.lstrip(" \t"): (printed, written)
        for before, after in round_trips
        if before != after
        for written, printed in zip(before.split("\n"), after.split("\n"), strict=False)
        if printed != written and printed.strip() and "".join(printed.split()) == "".join(written.split())
    }

    def restored(line: str) -> str:
        bare = line.lstrip(" \t")
        printed, written = damaged.get(bare, (line, line))
        return written if line == printed else line.removesuffix(bare) + written.lstrip()

    return "\n".join(map(restored, changed.split("\n"))) if damaged else changed
