"""Applies patches to the text, and closes the holes that they leave.

A statement that goes is first replaced by a marker, so that the text still parses. The tree then says
which blocks lose their `with`, and which would be left empty.
"""

from __future__ import annotations

import ast
import bisect
import io
import itertools
import tokenize
from collections import Counter
from collections.abc import Callable, Sequence

from codemods.analysis.module import parse
from codemods.lift.plain.model import Decline, Patch, Symbol
from codemods.lift.plain.source import Source, comments_in, margin_of

GONE = "__tfshim_gone__"
GAP = "#__tfshim_gap__"  # the blank lines around a new function


def rewritten(source: Source, patches: Sequence[Patch], spell: Callable[[Symbol], str]) -> str:
    text = _apply(source.text, patches, range(len(source.text) + 1), spell)
    lost = Counter(comment for _, comment in source.comments.values())
    lost.subtract(comment for _, comment in comments_in(text).values())
    if restored := _restoring(source, patches, +lost):
        text = _apply(source.text, [*restored, *patches], range(len(source.text) + 1), spell)
    return _tidy(text)


def _apply(text: str, patches: Sequence[Patch], span: range, spell: Callable[[Symbol], str]) -> str:
    """`span` of the text, patched. A patch inside another counts only where that one keeps source."""
    inside = [patch for patch in patches if span.start <= patch.start and patch.end <= span.stop]
    inside.sort(key=lambda patch: (patch.start, patch.start != patch.end, -patch.end))
    out, position = [], span.start
    for number, patch in enumerate(inside):
        if patch.start < position:
            continue
        out.append(text[position : patch.start])
        others = inside[number + 1 : bisect.bisect_right(inside, patch.end, key=lambda other: other.start)]
        for piece in patch.pieces:
            if isinstance(piece, range):
                moved = piece.start < patch.start  # a value of a feed that was written out above
                out.append(_apply(text, inside[:number] if moved else others, piece, spell))
            else:
                out.append(piece if isinstance(piece, str) else spell(piece))
        position = patch.end
    return "".join(out) + text[position : span.stop]


def _restoring(source: Source, patches: Sequence[Patch], lost: Counter[str]) -> list[Patch]:
    """Put each comment that found no place in the new code above the statement where it stood."""
    statements = [node for node in source.nodes if isinstance(node, ast.stmt)]
    restored = []
    for line, (column, comment) in source.comments.items():
        position = source.line_start(line) + column
        around = [patch for patch in patches if patch.start <= position < patch.end]
        if lost[comment] and around:
            lost[comment] -= 1
            start = min(patch.start for patch in around)
            first = source.text.count("\n", 0, start) + 1
            holders = (
                s.lineno
                for s in statements
                if s.lineno <= first <= (s.end_lineno or 0) and not hasattr(s, "body")
            )
            first = min(holders, default=first)
            text = source.lines[first - 1]
            margin = margin_of(text)
            restored.append(
                Patch(source.line_start(first), source.line_start(first), (f"{margin}{comment}\n",))
            )
    return restored


def _tidy(text: str) -> str:
    try:
        tree = parse(text)
    except SyntaxError as error:
        raise Decline(f"the code cannot be laid out: {error.msg}") from error
    lines = text.split("\n")
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    in_strings = {n for t in tokens if t.type != tokenize.NEWLINE for n in range(t.start[0], t.end[0])}
    for node in ast.walk(tree):
        if isinstance(node, ast.With) and _is_gone(node.items[0].context_expr):
            width = node.body[0].col_offset - node.col_offset
            for index in range(node.lineno, _last_line(node, lines)):
                margin = len(margin_of(lines[index]))
                if index not in in_strings:
                    lines[index] = lines[index][min(width, margin) :]
        elif not isinstance(node, ast.Module):
            for block in (getattr(node, field, None) for field in ("body", "orelse", "finalbody")):
                if isinstance(block, list) and block and all(map(_vanishes, block)):
                    above = block[0].lineno - 2
                    if lines[above].strip() == "else:":
                        lines[above] = GONE
                    else:
                        lines[block[-1].lineno - 1] += " pass"
    return "\n".join(_closed_up(lines))


def _last_line(node: ast.With, lines: list[str]) -> int:
    """Comments after the last statement belong to the block if they are indented as it is."""
    end = node.end_lineno or 0
    header = len(margin_of(lines[node.lineno - 1]))
    for index in range(end, len(lines)):
        stripped = lines[index].lstrip()
        if stripped and not (stripped.startswith("#") and len(lines[index]) - len(stripped) > header):
            break
        end = index + 1
    return end


def _is_gone(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == GONE


def _vanishes(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.With) and _is_gone(statement.items[0].context_expr):
        return all(map(_vanishes, statement.body))
    return isinstance(statement, ast.Expr) and _is_gone(statement.value)


def _closed_up(lines: list[str]) -> list[str]:
    lines = [margin_of(line) + "pass" if GONE in line and line.endswith(" pass") else line for line in lines]
    runs = [
        list(run)
        for _, run in itertools.groupby(lines, lambda line: not line.strip() or GONE in line or GAP in line)
    ]
    out: list[str] = []
    for number, run in enumerate(runs):
        if not any(GONE in line or GAP in line for line in run):
            out += run
            continue
        blanks = [
            len(list(part)) for blank, part in itertools.groupby(run, lambda line: not line.strip()) if blank
        ]
        gaps = [2 if line.startswith(GAP) else 1 for line in run if GAP in line]
        following = runs[number + 1][0] if number + 1 < len(runs) else None
        if following is None:
            out.append("")
        elif out and not (out[-1].rstrip().endswith(":") or "# tfshim:cell" in out[-1] + following):
            out += [""] * max([0, *blanks, *gaps])
    return out
