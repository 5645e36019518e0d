"""From an edit to a patch: a span of the text, and a way to write what goes there."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from codemods.analysis.module import Module
from codemods.analysis.source import Source
from codemods.edit import layout
from codemods.edit.edits import Code, Edit, Kind

# Gives the text of a span, with the patches inside it made.
Inner = Callable[[int, int], str]
_DOTTED = re.compile(r"[\w.]+")
_OPENS = re.compile(r"(^|[(\[{,:=\n]|\breturn)\s*$(?<![=!<>]=)(?<![=!<>]= )")
_CLOSES = re.compile(r"\s*([)\]},\n]|$)")
_OPERATORS = (
    ast.BinOp,
    ast.UnaryOp,
    ast.BoolOp,
    ast.Compare,
    ast.IfExp,
    ast.Await,
    ast.Starred,
    ast.comprehension,
)


@dataclass(eq=False)
class Patch:
    start: int
    end: int
    # Takes `Inner`, and a function that gives the span as the patches before this one left it.
    write: Callable[[Inner, Callable[[], str]], str]
    edit: Edit
    used: bool = field(default=False, init=False)


def patches_for(source: Source, edit: Edit) -> Iterator[Patch]:
    node = edit.node
    if node is None or not isinstance(source, Module):
        yield _literal(*(edit.span or (0, len(source.text))), str(edit.pieces[0]))
    elif isinstance(node, ast.stmt):
        for start, end, text in layout.line_breaks_for(source, node):
            yield _literal(start, end, text)
        yield _statement_patch(source, node, edit)
    else:
        _check_position(source, node)
        yield Patch(
            *source.span(node), lambda inner, current: _expression(source, edit, inner, current), edit
        )


def _literal(start: int, end: int, text: str) -> Patch:
    return Patch(
        start, end, lambda _inner, _current: text, Edit(Kind.TEXT, pieces=(text,), span=(start, end))
    )


def _check_position(module: Module, node: ast.AST) -> None:
    """Before Python 3.12, `ast` can misplace what is inside an f-string."""
    if module.enclosing(node, ast.JoinedStr):
        written = ast.parse(f"({module.source(node)})", mode="eval").body
        if ast.dump(written) != ast.dump(node):
            raise ValueError("the expression is inside an f-string that cannot be edited")


def _render(
    module: Module, edit: Edit, code: Code, inner: Inner, current: Callable[[], str], indent: str | None
) -> str:
    """Join pieces. With `indent`, they are statements from column 0, and nodes are moved there too."""
    pieces = [code] if isinstance(code, str | ast.AST) else list(code)
    written = ""
    for position, piece in enumerate(pieces):
        if isinstance(piece, str):
            written += piece
            continue
        text = current() if piece is edit.node else inner(*module.span(piece))
        if indent is not None:
            line = written[layout.line_start(written, len(written)) :]
            here = line[: len(line) - len(line.lstrip())]
            text = layout.reindent(text, layout.indent_of(module, module.statement_of(piece)), here)
        following = pieces[position + 1] if position + 1 < len(pieces) else ""
        alone = isinstance(following, str) and _OPENS.search(written) and _CLOSES.match(following)
        if isinstance(piece, ast.expr) and not isinstance(piece, ast.Starred | ast.Slice):
            needs_brackets = "\n" in text or isinstance(piece, ast.Tuple | ast.NamedExpr | ast.Yield)
            bracketed = (
                alone and written.rstrip()[-1:] in ("(", "[", ",") and not isinstance(piece, ast.Tuple)
            )
            if not alone or (needs_brackets and not bracketed and not _stands_alone(text)):
                text = _operand(text)
        written += text
    return written


def _stands_alone(code: str) -> bool:
    try:
        node = ast.parse(code, mode="eval").body
    except SyntaxError:
        return False
    return not isinstance(node, ast.Tuple | ast.Yield)


def _operand(code: str, in_brackets: bool = False) -> str:
    if _DOTTED.fullmatch(code):
        return code
    from codemods.edit import concrete

    operand = concrete.as_operand(code)
    return operand if in_brackets or operand != code or _stands_alone(code) else f"({code})"


def _binds_tightly(module: Module, node: ast.AST) -> bool:
    """Whether the node's place needs an operand, and has no parentheses to offer."""
    parent = module.parent(node)
    leads = getattr(parent, "func" if isinstance(parent, ast.Call) else "value", None) is node
    double_star = isinstance(parent, ast.Dict) and None in parent.keys
    if not (isinstance(parent, _OPERATORS) or double_star or (leads and isinstance(parent, ast.expr))):
        return False
    start, end = module.span(node)
    return (module.text[start - 1 : start], module.text[end : end + 1]) != ("(", ")")


def _expression(module: Module, edit: Edit, inner: Inner, current: Callable[[], str]) -> str:
    assert edit.node is not None
    if edit.change is None:
        code = _render(module, edit, edit.pieces, inner, current, None)
    else:
        from codemods.edit import concrete

        change = concrete.change_module if isinstance(edit.node, ast.Module) else concrete.change_expression
        code = change(current(), _bound_change(module, edit, inner, current))
    if isinstance(edit.node, ast.expr) and _binds_tightly(module, edit.node):
        # A link of a chain that already broke its line is inside someone's brackets.
        return _operand(code, in_brackets="\n" not in code or not _stands_alone(module.source(edit.node)))
    return code


def _bound_change(
    module: Module, edit: Edit, inner: Inner, current: Callable[[], str]
) -> Callable[[object], object]:
    change = edit.change
    assert change is not None
    return lambda tree: change(tree, lambda code: _render(module, edit, code, inner, current, None))


def _statement_patch(module: Module, statement: ast.stmt, edit: Edit) -> Patch:
    start, end = module.span(statement)
    text, indent = module.text, layout.indent_of(module, statement)
    rest = text[end : layout.line_end(text, end)].lstrip(" \t;")
    ends_line = rest[:1] in ("", "\n", "#")

    def code(inner: Inner, current: Callable[[], str]) -> str:
        return layout.reindent(_render(module, edit, edit.pieces, inner, current, indent), "", indent)

    def indented(inner: Inner, current: Callable[[], str]) -> str:
        written = code(inner, current)
        return (written if written.startswith("\n") else indent + written) + "\n"

    def replaced(inner: Inner, current: Callable[[], str]) -> str:
        written = code(inner, current).rstrip("\n")
        return _with_comments(text[start:end], written, indent)

    def transformed(inner: Inner, current: Callable[[], str]) -> str:
        from codemods.edit import concrete

        return concrete.change_statement(current(), indent, _bound_change(module, edit, inner, current))

    if edit.kind is Kind.BEFORE and layout.starts_line(module, statement):
        above = layout.above_comments(module, statement)
        return Patch(above, above, indented, edit)
    if edit.kind is Kind.BEFORE:
        return Patch(start, start, lambda inner, current: f"{code(inner, current)}\n{indent}", edit)
    if edit.kind is Kind.AFTER and ends_line:
        return Patch(layout.line_end(text, end), layout.line_end(text, end), indented, edit)
    if edit.kind is Kind.AFTER:
        return Patch(end, end, lambda inner, current: f"\n{indent}{code(inner, current)}", edit)
    if edit.kind is Kind.UNWRAP:
        return _unwrapped(module, statement, edit)
    if edit.kind is Kind.DELETE:
        return _deleted(module, statement, edit, following=rest[:1])
    return Patch(start, end, transformed if edit.change else replaced, edit)


def _with_comments(old: str, new: str, indent: str) -> str:
    """Put the comments of the old code that the new has lost above it."""
    return "".join(f"{each}\n{indent}" for each in layout.comments_in(old) if each not in new) + new


def _deleted(module: Module, statement: ast.stmt, edit: Edit, following: str) -> Patch:
    (start, end), text = module.span(statement), module.text
    indent = layout.indent_of(module, statement)
    kept = _with_comments(text[start:end], "", indent)
    if not layout.starts_line(module, statement) or following not in ("", "\n", "#"):
        return Patch(start, end, lambda _inner, _current: kept + "pass", edit)
    if following == "#":  # its own comment moves up to where it began
        return Patch(start, text.index("#", end), lambda _inner, _current: kept, edit)
    lines = (indent + kept).rstrip(" \t")
    return Patch(layout.line_start(text, start), layout.line_end(text, end), lambda _i, _c: lines, edit)


def _unwrapped(module: Module, statement: ast.stmt, edit: Edit) -> Patch:
    body: list[ast.stmt] = statement.body  # type: ignore[attr-defined]
    text, start = module.text, module.span(statement)[0]
    indent, first = layout.indent_of(module, statement), module.span(body[0])[0]
    end = module.span(statement)[1]
    if not layout.starts_line(module, body[0]):
        return Patch(start, end, lambda inner, _current: inner(first, end), edit)
    opening, end = layout.above_comments(module, body[0]), layout.line_end(text, end)

    def write(inner: Inner, _current: Callable[[], str]) -> str:
        code = layout.reindent("\n" + inner(opening, end), layout.indent_of(module, body[0]), indent)[1:]
        return "".join(f"{indent}{each}\n" for each in layout.comments_in(text[start:opening])) + code

    return Patch(layout.line_start(text, start), end, write, edit)
