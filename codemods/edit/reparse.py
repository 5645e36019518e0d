"""The tree of an edited text. Most statements have only moved, and are taken over from the old tree."""

import ast
import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from codemods.analysis.module import Module, parse
from codemods.analysis.scopes import BLOCKS, Index
from codemods.edit.hunks import Kept

_UNPLACED = {ast.arguments, ast.comprehension, ast.match_case, ast.withitem}


@dataclass
class _Run:
    """Neighbours in a block, on lines that no edit touched."""

    statements: list[ast.stmt]
    first: int
    kept: Kept


@dataclass
class Draft:
    """The new text, parsed with a stand-in for each run. The old tree is still whole."""

    outline: Index
    runs: dict[ast.AST, _Run]

    def finished(self, old: Index) -> Index:
        """Put the runs where their stand-ins are. This uses up the old tree."""
        nodes, holders = list(old.parents), list(old.parents.values())
        parents: dict[ast.AST, ast.AST] = {}
        end = 0
        for node, parent in self.outline.parents.items():
            if run := self.runs.get(node):
                start = nodes.index(run.statements[0], end)
                end = nodes.index(_last_node(run.statements[-1], old), start) + 1
                _move(nodes[start:end], run.kept.by)
                parents.update(zip(nodes[start:end], holders[start:end], strict=True))
                parents.update(dict.fromkeys(run.statements, parent))
            elif parent not in self.runs:
                parents[node] = parent
        for holder in {self.outline.parents[stand_in] for stand_in in self.runs}:
            for field in BLOCKS[type(holder)]:
                setattr(holder, field, list(self._filled(getattr(holder, field))))
        return Index(self.outline.tree, parents)

    def _filled(self, block: list[ast.AST]) -> Iterator[ast.AST]:
        for each in block:
            yield from self.runs[each].statements if each in self.runs else [each]


def draft(module: Module, text: str, kept: Sequence[Kept]) -> Draft:
    """A stand-in is `()`, stretched over its run's span. If it comes out as a statement, so would the run."""
    lines, by_line = text.split("\n"), {}
    for run in _runs(module.tree, kept) if kept else ():
        head, tail = run.statements[0], run.statements[-1]
        first, last = run.first + run.kept.by, (tail.end_lineno or 0) + run.kept.by
        if first < last and _fills_its_lines(head, tail, lines[first - 1], lines[last - 1]):
            opening, closing = lines[first - 1][: head.col_offset] + "(", ")".rjust(tail.end_col_offset or 0)
            lines[first - 1 : last] = [opening, *[""] * (last - first - 1), closing]
            by_line[first, last] = run
    try:
        outline = Index(parse("\n".join(lines)))
    except SyntaxError:
        return Draft(Index(parse(text)), {})
    expressions: list[Any] = outline.by_type[ast.Expr]
    runs = {
        each: by_line[span] for each in expressions if (span := (each.lineno, each.end_lineno)) in by_line
    }
    is_sound = len(runs) == len(by_line) and all(type(each.value) is ast.Tuple for each in runs)
    return Draft(outline, runs) if is_sound else Draft(Index(parse(text)), {})


def _runs(holder: ast.AST, kept: Sequence[Kept]) -> Iterator[_Run]:
    for field in BLOCKS[type(holder)]:
        run = None
        for child in getattr(holder, field):
            first = getattr((getattr(child, "decorator_list", None) or [child])[0], "lineno", 0)
            around = kept[bisect.bisect(kept, (first + 1,)) - 1]
            if not (isinstance(child, ast.stmt) and around.holds(first, child.end_lineno or 0)):
                yield from _runs(child, kept)
            elif run and run.kept is around:
                run.statements.append(child)
            else:
                yield from [run] if run else ()
                run = _Run([child], first, around)
        yield from [run] if run else ()


def _fills_its_lines(head: ast.stmt, tail: ast.stmt, first_line: str, last_line: str) -> bool:
    before, start = first_line[: head.col_offset], first_line[head.col_offset :]
    after = last_line.encode()[tail.end_col_offset :].lstrip()
    starts_here = start.startswith("@") == bool(getattr(head, "decorator_list", None))
    return not before.strip() and starts_here and not start.startswith("elif") and after[:1] in (b"", b"#")


def _last_node(node: ast.AST, index: Index) -> ast.AST:
    while children := [each for each in ast.iter_child_nodes(node) if each in index.parents]:
        node = children[-1]
    return node


def _move(nodes: list[Any], lines: int) -> None:
    for node in nodes if lines else ():
        if type(node) not in _UNPLACED:
            place = node.__dict__
            place["lineno"] += lines
            place["end_lineno"] += lines
