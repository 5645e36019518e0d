"""Giving statements that are edited a line of their own: those of `a; b` and of `if x: a`."""

import ast
from collections.abc import Iterable, Iterator

from codemods.analysis.module import Module
from codemods.edit import layout
from codemods.edit.edits import Edit, Kind
from codemods.edit.hunks import applied


def separated(module: Module, edits: Iterable[Edit]) -> tuple[Module, dict[ast.AST, ast.AST]]:
    """A copy of the module in which no such statement shares a line, and each node's twin there.

    Where none shares one, it is the module itself.
    """
    lines = (layout.line_mates(module, statement) for edit in edits for statement in _moved(edit))
    crowded = {mates[0]: mates for mates in lines if mates}
    if not crowded:
        return module, {}
    from codemods.edit.reshaping import one_to_a_line

    text, origins, _ = applied(module, sorted(one_to_a_line(module, mates) for mates in crowded.values()))
    copy = Module(module.project, module.path, text)
    copy.origins = origins
    return copy, dict(zip(ast.walk(module.tree), ast.walk(copy.tree), strict=True))


def _moved(edit: Edit) -> Iterator[ast.stmt]:
    if edit.kind not in (Kind.RENAME, Kind.HEADER):
        yield from (node for node in (edit.node, edit.last, *edit.pieces) if isinstance(node, ast.stmt))
    if edit.kind in (Kind.UNWRAP, Kind.CONTEXT) and isinstance(edit.node, ast.With | ast.If):
        yield edit.node.body[0]
