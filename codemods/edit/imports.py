"""Imports follow the code: a name that an edit needs is imported, and one that it orphans is not."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from codemods.analysis import names
from codemods.analysis.imports import Imported as Imported
from codemods.analysis.imports import listed as listed
from codemods.analysis.imports import names_in_use as names_in_use
from codemods.analysis.imports import names_read as names_read
from codemods.analysis.imports import spell as spell
from codemods.analysis.imports import statements as statements
from codemods.analysis.scopes import bound_name
from codemods.edit import edits

if TYPE_CHECKING:
    from codemods.analysis.module import Module


def additions(module: Module, wanted: dict[str, tuple[str, str]]) -> list[edits.Edit]:
    """The edit that imports those of the `wanted` names that the code now uses."""
    used = [n for n in module.nodes(ast.Name) if n.id in wanted and not module.bindings(n)]
    if not used:
        return []
    grouped: dict[str, list[str]] = {}
    for statement in sorted({wanted[name.id][1] for name in used}, key=lambda s: (s[0] == "f", s)):
        head, _, name = statement.partition(" import ")
        grouped.setdefault(head, []).append(name)
    code = "\n".join(
        f"{head} import {', '.join(each)}" if each[0] else head for head, each in grouped.items()
    )
    first_use = min(name.lineno for name in used)
    earlier = [each for each in module.tree.body if (each.end_lineno or 0) < first_use]
    anchors = [each for each in earlier if isinstance(each, ast.Import | ast.ImportFrom)]
    if anchors:
        return [edits.insert_after(anchors[-1], code)]
    first = module.tree.body[ast.get_docstring(module.tree) is not None]
    return [edits.insert_before(first, code + "\n")]


def removals(module: Module, orphans: set[str]) -> list[edits.Edit]:
    """The edits that stop importing names which the code read before, and reads no more."""
    found = []
    for statement in module.import_statements if orphans else []:
        unused = [
            position
            for position, alias in enumerate(statement.names)
            if bound_name(alias) in orphans and not _is_needed(module, alias)
        ]
        if unused:
            found.append(edits.drop_aliases(statement, unused))
    return found


def _is_needed(module: Module, alias: ast.alias) -> bool:
    """Whether an import may serve others, or is there for what importing does."""
    name = bound_name(alias)
    if name == "tfshim" or not isinstance(names.meaning(module, alias), str):
        return True
    if isinstance(module.parent(module.statement_of(alias)), ast.Try) and name == "tf":
        return True
    if "__all__" in module.text and re.search(rf"""["']{name}["']""", module.text):
        return True
    return module.project.is_taken_from(module, name)
