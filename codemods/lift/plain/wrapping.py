"""Breaks an expression that has grown too long over several lines, from the outside in."""

from __future__ import annotations

import ast

WIDTH = 100
LONGEST = 110  # a line of the user's is left alone up to here
INDENT = "    "


def call_text(opening: str, arguments: list[str], column: int, closing: str = ")") -> str:
    """A call on one line if it fits, and else with its arguments on lines of their own."""
    flat = ", ".join(arguments)
    if not arguments or ("\n" not in flat and column + len(opening + flat + closing) <= WIDTH):
        return opening + flat + closing
    if "\n" not in flat and len(flat) + column + len(INDENT) <= WIDTH:
        return _between(opening, [flat], closing)
    return _between(opening, [f"{argument}," for argument in arguments], closing)


def _between(opening: str, lines: list[str], closing: str) -> str:
    return "\n".join([opening, *(INDENT + line.replace("\n", f"\n{INDENT}") for line in lines), closing])


def fitted(prefix: str, value: str, column: int) -> str:
    """`prefix` and `value`, with the parentheses that `value` relied on."""
    try:
        node = ast.parse(value, mode="eval").body
    except SyntaxError:
        return f"{prefix}(\n{INDENT}{value}\n)"
    if "\n" in value or not value.isascii() or column + len(prefix + value) <= LONGEST:
        return prefix + value
    return _broken(value, node, range(len(value)), column, prefix)


def _span(node: ast.expr | ast.keyword) -> range:
    return range(node.col_offset, node.end_col_offset or 0)


def _broken(text: str, node: ast.AST, span: range, column: int, prefix: str = "") -> str:
    """`span` of the text ends with `node`, and may begin with its keyword, key or stars."""
    whole = prefix + text[span.start : span.stop]
    while isinstance(node, ast.keyword | ast.Starred):
        node = node.value
    members = _members(node)
    if column + len(whole) <= WIDTH or not members:
        return whole
    opening = prefix + text[span.start : members[0][1].start]
    closing = text[members[-1][1].stop : span.stop]
    texts = [text[part.start : part.stop] for _, part in members]
    if not opening.endswith(("(", "[", "{")) or len(closing) != 1:
        return whole
    is_comprehension = isinstance(node, ast.ListComp)
    if opening + (" " if is_comprehension else ", ").join(texts) + closing != whole:
        return whole  # there are parentheses between the members
    inner = [_broken(text, member, part, column + len(INDENT)) for member, part in members]
    if is_comprehension or (len(members) == 1 and not isinstance(node, ast.Tuple)):
        return _between(opening, inner, closing)
    return call_text(opening, inner, column, closing)


def _members(node: ast.AST) -> list[tuple[ast.AST, range]]:
    match node:
        case ast.Call(args=args, keywords=keywords):
            arguments: list[ast.expr | ast.keyword] = [*args, *keywords]
            return [(each, _span(each)) for each in arguments]
        case ast.List(elts=elements) | ast.Tuple(elts=elements):
            return [(each, _span(each)) for each in elements]
        case ast.Dict(keys=keys, values=values):
            starts = [
                key.col_offset if key else value.col_offset - 2
                for key, value in zip(keys, values, strict=True)
            ]
            return [
                (value, range(start, _span(value).stop)) for start, value in zip(starts, values, strict=True)
            ]
        case ast.ListComp(elt=element, generators=[ast.comprehension(iter=source, ifs=tests)]):
            clause = range(_span(element).stop + 1, _span(source).stop)
            filters = [(test, range(test.col_offset - len("if "), _span(test).stop)) for test in tests]
            return [(element, _span(element)), (source, clause), *filters]
    return []
