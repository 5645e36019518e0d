"""Pointing a project's imports at a copy of tfshim inside it, and choosing the folder for that copy."""

import ast
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from codemods.analysis import programs
from codemods.analysis.module import Module
from codemods.analysis.options import Options
from codemods.edit import edits, imports
from codemods.engine import fixing, loading
from codemods.engine.loading import Loaded
from codemods.project import vendored
from codemods.project.changes import Change
from codemods.project.parts import Inputs


@dataclass
class Uses:
    """What the programs that share one copy take from it."""

    # The dotted names under `tfshim` that they import or refer to.
    names: set[str] = field(default_factory=set)
    # The top-level packages that they import.
    packages: set[str] = field(default_factory=set)


def vendor(inputs: Inputs, changes: list[Change], everywhere: bool) -> tuple[list[Change], dict[Path, Uses]]:
    """The changes with tfshim imported from a copy, and what the copy in each folder must hold.

    Unless it is wanted `everywhere`, that is only for files under a folder that has a copy already.
    """
    by_path = {change.path: change for change in changes}
    results = {**inputs.files, **{change.path: change.after for change in changes}}
    candidates = [path for path, data in results.items() if b"tfshim" in data]
    one_of_each_folder = {path.parent: path for path in candidates}.values()
    if not candidates or not (everywhere or any(map(vendored.copy_above, one_of_each_folder))):
        return changes, {}
    loaded = loading.load_all(Inputs(results, inputs.root, frozen=inputs.frozen), Options())
    project = loaded.ledger.project
    users = [
        module
        for module in project.modules
        if module.path in loaded.documents and vendored.INSTALLED in module.packages
    ]
    roots = {module: _import_roots(module) for module in users}
    copies = {module: vendored.copy_above(module.path) for module in users}
    if everywhere and (homeless := {module: roots[module] for module in users if not copies[module]}):
        existing = next(filter(None, copies.values()), None)
        copies |= dict.fromkeys(homeless, existing or _best_root(homeless) / vendored.PACKAGE)
    uses: dict[Path, Uses] = {}
    for module, copy in copies.items():
        if copy is None:
            continue
        used = uses.setdefault(copy, Uses())
        used.names.update(_names_from_tfshim(module))
        used.packages.update(*(other.packages for other in project.beside(module)))
        if change := _redirected(loaded, module, None if copy.parent in roots[module] else copy.parent):
            first = by_path.get(module.path, change)
            by_path[module.path] = Change(
                module.path, first.before, change.after, first.old_text, change.new_text
            )
    return list(by_path.values()), uses


def _names_from_tfshim(module: Module) -> Iterator[str]:
    names = [*(name.dotted for name in module.imported), *(dotted for _, dotted in module.references)]
    return (name for name in names if name.partition(".")[0] == vendored.INSTALLED)


def _import_roots(module: Module) -> list[Path]:
    """The folders that are surely on `sys.path` whenever the module runs."""
    folder = module.path.parent
    if programs.is_entry_point(module):
        return [folder]
    users = [module, *module.project.loading(module)]
    packages = {name.dotted.partition(".")[0] for user in users for name in user.imported if not name.level}
    parts = module.path.with_suffix("").parts
    named = [Path(*parts[:depth]) for depth in range(1, len(parts)) if parts[depth] in packages]
    outside_packages = next(above for above in module.path.parents if not (above / "__init__.py").exists())
    inside = [root for root in named if root.is_relative_to(module.project.root) or root == outside_packages]
    return inside if len(inside) == 1 else [outside_packages] if not inside else []


def _best_root(roots: Mapping[Module, list[Path]]) -> Path:
    """Where the most files find the copy by themselves. Modules count first: they may get installed."""
    modules = Counter(
        root for module in roots if not programs.is_entry_point(module) for root in roots[module]
    )
    every = Counter(root for found in roots.values() for root in found)
    common = Path(os.path.commonpath([module.path.parent for module in roots]))
    above_all = [root for root in every if common.is_relative_to(root)]
    return max(above_all, key=lambda root: (modules[root], every[root], root), default=common)


def _redirected(loaded: Loaded, module: Module, off_the_path: Path | None) -> Change | None:
    document = loaded.documents[module.path]
    was_vendored = module.original != document.text
    if off_the_path and not was_vendored:
        _put_on_the_path(module, off_the_path)
    text = vendored.as_vendored(module.text)
    if text == document.text:
        return None
    return Change(module.path, document.data, document.encode(text, module.origins), document.text, text)


def _put_on_the_path(module: Module, folder: Path) -> None:
    """Before all but the standard library is imported, so that a later run's imports find it too."""
    first = next(statement for statement in module.import_statements if not _is_standard(statement))
    anchor = next(statement for statement in module.tree.body if (statement.end_lineno or 0) >= first.lineno)
    path, search_path = module.name_for("os.path", anchor), module.name_for("sys.path", anchor)
    steps = Path(os.path.relpath(folder, module.path.parent)).as_posix()
    here = '""' if module.is_notebook else "__file__"
    start = f"{path}.abspath({here})" if module.is_notebook else f"{path}.dirname({path}.abspath({here}))"
    line = f'{search_path}.append({path}.join({start}, "{steps}"))  # for {vendored.PACKAGE}'
    wanted = module.wanted_imports
    fixing.make(module, [edits.insert_before(anchor, line)])
    fixing.make(module, imports.following(module, wanted, set()))


def _is_standard(statement: ast.Import | ast.ImportFrom) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return not statement.level and str(statement.module).partition(".")[0] in sys.stdlib_module_names
    return all(alias.name.partition(".")[0] in sys.stdlib_module_names for alias in statement.names)
