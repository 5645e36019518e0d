"""Lines, indentation and comments around statements."""

import ast
import re

from codemods.analysis.memo import once_per_text
from codemods.analysis.module import Module

_TOKENS = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |(?P<string>'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''
    |\"\"\"[^"\\]*(?:(?:\\.|"(?!\"\"))[^"\\]*)*\"\"\"
    |'[^'\\\n]*(?:\\.[^'\\\n]*)*'
    |"[^"\\\n]*(?:\\.[^"\\\n]*)*")""",
    re.VERBOSE | re.DOTALL,
)


def comments_in(code: str) -> list[str]:
    if "#" not in code:
        return []
    return [match.group() for match in _TOKENS.finditer(code) if match.lastgroup == "comment"]


def lines_inside_strings(code: str) -> set[int]:
    """The lines, from 0, that begin inside a string, whose indentation is the user's data."""
    found: set[int] = set()
    line = position = 0
    for match in _TOKENS.finditer(code):
        if breaks := match.group().count("\n"):
            line += code.count("\n", position, match.start())
            position = match.start()
            found.update(range(line + 1, line + breaks + 1))
    return found


def reindent(code: str, old: str, new: str) -> str:
    """Move every line but the first from one indentation to another."""
    if old == new or "\n" not in code:
        return code
    fixed = lines_inside_strings(code) | {0}
    return "\n".join(
        line if number in fixed or not line.strip() or not line.startswith(old) else new + line[len(old) :]
        for number, line in enumerate(code.split("\n"))
    )


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    """The index after the line's line feed."""
    return text.find("\n", offset) + 1 or len(text)


def starts_line(module: Module, statement: ast.AST) -> bool:
    start = module.span(statement)[0]
    return not module.text[line_start(module.text, start) : start].strip()


def indent_of(module: Module, statement: ast.stmt) -> str:
    """The indentation that a statement has, or would have on a line of its own."""
    first = statement if starts_line(module, statement) else module.block_of(statement)[0]
    start = module.span(first)[0]
    if starts_line(module, first):
        return module.text[line_start(module.text, start) : start].rpartition("\f")[2]
    outer = indent_of(module, module.statement_of(module.parent(first) or first))
    return outer + ("\t" if "\t" in outer else "    ")


@once_per_text
def indentation_step(module: Module) -> str:
    """How far the file indents a block."""
    blocks = (statement.body for statement in module.tree.body if hasattr(statement, "body"))
    return next((indent_of(module, body[0]) for body in blocks if starts_line(module, body[0])), "    ")


def line_mates(module: Module, statement: ast.stmt) -> list[ast.stmt]:
    """The statements of its line, if it shares that line: `a; b`, or `if x: a`. Otherwise none."""
    end = module.span(statement)[1]
    rest = module.text[end : line_end(module.text, end)].lstrip(" \t;")
    if starts_line(module, statement) and rest[:1] in ("", "\n", "#"):
        return []
    block = module.block_of(statement)
    first = last = block.index(statement)
    while first and not starts_line(module, block[first]):
        first -= 1
    while last + 1 < len(block) and not starts_line(module, block[last + 1]):
        last += 1
    return block[first : last + 1]


def lines_span(module: Module, statement: ast.stmt, last: ast.stmt | None = None) -> tuple[int, int]:
    """The whole lines of a statement that shares none, or from it to `last`, with their line feeds."""
    start, end = module.span(statement)[0], module.span(last or statement)[1]
    return start - len(indent_of(module, statement)), line_end(module.text, end)


def header_span(module: Module, statement: ast.stmt) -> tuple[int, int]:
    """From the start of a `def`, `class` or `with` to past its colon."""
    start, body = module.span(statement)[0], module.span(statement.body[0])[0]  # type: ignore[attr-defined]
    return start, start + _code_only(module.text[start:body]).rindex(":") + 1


def is_in_brackets(module: Module, node: ast.AST) -> bool:
    before = _code_only(module.text[module.span(module.statement_of(node))[0] : module.span(node)[0]])
    return sum(map(before.count, "([{")) > sum(map(before.count, ")]}"))


def _code_only(code: str) -> str:
    """With spaces where its strings and comments are."""
    return _TOKENS.sub(lambda token: " " * len(token.group()), code)


def above_comments(module: Module, statement: ast.stmt) -> int:
    """The start of the comments that introduce a statement, or of its line if there are none."""
    first = line = (
        module.text.count("\n", 0, module.span(statement)[0])
        if hasattr(statement, "decorator_list")
        else statement.lineno - 1
    )
    block = module.block_of(statement)
    position = block.index(statement)
    floor = (block[position - 1].end_lineno or 0) if position else 0
    prefix = indent_of(module, statement) + "#"
    while (
        line > floor
        and module.lines[line - 1].startswith(prefix)
        and "tfshim:cell" not in module.lines[line - 1]
    ):
        line -= 1
    # Comments at the very top are about the file: its shebang, encoding or licence.
    return module.line_starts[line or first]


def line_ends_open(text: str) -> set[int]:
    """The lines, from 1, that no comment can follow: they end in a string or with a backslash."""
    found = lines_inside_strings(text)
    return found | {number for number, line in enumerate(text.split("\n"), 1) if line.endswith("\\")}
