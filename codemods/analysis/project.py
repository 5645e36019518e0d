"""The files of one part of a run, and which of them loads which."""

from __future__ import annotations

import ast
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from codemods.analysis import graphs
from codemods.analysis.finder import IMPORTERS, Finder, imported_by_name, run_arguments
from codemods.analysis.imports import Imported
from codemods.analysis.memo import once_per_run
from codemods.analysis.module import Module
from codemods.analysis.options import Options
from codemods.analysis.refs import attributes_spelled, calls_spelled, names_spelled
from codemods.analysis.releases import Pin
from codemods.analysis.source import DataFile, Source
from codemods.analysis.usage import Usage

GIVES_TENSORFLOW = ("tensorflow", "keras", "try_import_tf")


class Project:
    def __init__(self, root: Path, options: Options, finder: Finder | None = None) -> None:
        """`finder` knows the paths of the run's other parts too."""
        self.project = self  # as in each of its files, for what is remembered about either
        self.root = root
        self.finder = finder or Finder(root)
        self.options = options
        self.modules: list[Module] = []
        self.data_files: list[DataFile] = []
        # Why each module that is not writable is so. It completes the sentence "The file ...".
        self.unwritten: dict[Module, str] = {}
        # Those of them that do not parse. Their text is only what they load.
        self.unparsed: set[Module] = set()
        # The files with work left in them, or that were not rewritten. Known once the Python is done.
        self.unfinished: set[Source] = set()
        # The modules that the current phase is working on.
        self.active: list[Module] = []
        self.pins: list[Pin] = []
        # For each list of requirements, the folder whose code it is for, and what the other parts need there.
        self.scopes: Mapping[Path, Path] = {}
        self.usage_elsewhere: Mapping[Path | None, Usage] = {}
        # Whether the modules are all the code that there is. `flow` then looks at every call and change.
        self.closed_world = False
        # Room for what rules work out once for the whole run, and for what holds until a module changes.
        self.cache: dict[object, object] = {}
        self.surveys: dict[object, object] = {}
        self._by_path: dict[str | None, Module] = {}

    def add(self, path: Path, text: str, writable: bool = True) -> Module:
        module = self._by_path[str(path)] = Module(self, path, text, writable)
        self.modules.append(module)
        self.finder.add(path, is_given=writable)
        self.surveys = {}
        return module

    @once_per_run
    def name_of(self, path: Path) -> str:
        parts = Path(os.path.relpath(path, self.root)).with_suffix("").parts
        return ".".join(part for part in parts if part not in ("..", "__init__")) or self.root.name

    @property
    def parsed_modules(self) -> list[Module]:
        return [module for module in self.modules if module not in self.unparsed]

    def find(self, dotted: str, importer: Module, level: int = 0) -> Module | None:
        """The project's module that an import means, if it means one."""
        found = self._by_path.get(self.finder.find(dotted, importer.folder, level))
        return None if found is importer and not level and found.path.stem != "__init__" else found

    # The import graph, as the user wrote it

    @cached_property
    def imports(self) -> dict[Module, dict[Module, int]]:
        """For each module, the project's modules that it loads, each with the line that does."""
        return {
            module: dict(self.loaded_by(module, _all_imports(module))) | self.run_by(module)
            for module in self.modules
        }

    @once_per_run
    def run_by(self, notebook: Module) -> dict[Module, int]:
        """The files that a notebook runs with `%run` and that no import could name, each with its line."""
        found = {}
        for _, call in calls_spelled([notebook], "run_line_magic") if notebook.is_notebook else []:
            if script := self._by_path.get(self.finder.script(notebook.folder, run_arguments(call))):
                found[script] = call.lineno
        return found

    def loaded_by(self, module: Module, imported: Iterable[Imported]) -> Iterator[tuple[Module, int]]:
        """The project's modules that some of a module's imports load, packages first, each with its line."""
        for path, line in self.finder.loaded_by(module.folder, imported):
            if (target := self._by_path.get(path)) and target is not module:
                yield target, line

    @cached_property
    def importers(self) -> dict[Module, list[Module]]:
        table: dict[Module, list[Module]] = defaultdict(list)
        for module, targets in self.imports.items():
            for target in targets:
                table[target].append(module)
        return table

    def forget_names_from(self, changed: Iterable[Module]) -> None:
        """What other modules knew about these is out of date."""
        for module in self.loading(*changed):
            module.meanings.clear()
            module.resolved.clear()

    def loaded_with(self, *modules: Module) -> list[Module]:
        """The modules, and all of the project that running them loads."""
        return linked(modules, self.imports)

    def loading(self, *modules: Module) -> list[Module]:
        """The modules, and all of the project that loads them."""
        return linked(modules, self.importers)

    def beside(self, *modules: Module) -> list[Module]:
        """The files that can be in one process with one of these: what loads it, and all that those load.

        This goes both ways, so one call with all the files that have something finds all that are beside one.
        """
        return self.loaded_with(*self.loading(*modules))

    def connected(self) -> Iterator[list[Module]]:
        """The modules in groups, with no import from one group to another."""
        both_ways = {module: [*loaded, *self.importers[module]] for module, loaded in self.imports.items()}
        seen: set[Module] = set()
        for module in both_ways:
            if module not in seen:
                seen.update(group := linked([module], both_ways))
                yield group

    def is_taken_from(self, module: Module, name: str) -> bool:
        """Whether another module may be getting `name` through this one."""
        return any(
            user in self.unparsed or (user.mentions((name,)) and self._takes(user, module, name))
            for user in self.loading(*self.importers[module])
        )

    def _takes(self, user: Module, module: Module, name: str) -> bool:
        def gives_it(source: Module | None) -> bool:
            return source is module or bool(source and _passes_on(source, name))

        for statement in user.import_statements:
            if not isinstance(statement, ast.ImportFrom) or all(a.name != name for a in statement.names):
                continue
            if gives_it(self.find(statement.module or "", user, statement.level)):
                return True
        for attribute in attributes_spelled(user, name):
            owner = user.definition(attribute.value)
            if owner and isinstance(owner.node, ast.Module) and gives_it(owner.module):
                return True
        if not _passes_on(user, name):
            return False
        is_read = any(not user.bindings(use) for use in names_spelled(user, name))
        return is_read or any(constant.value == name for constant in user.nodes(ast.Constant))


def _all_imports(module: Module) -> list[Imported]:
    calls = calls_spelled([module], *IMPORTERS) if any(name in module.text for name in IMPORTERS) else []
    return [*module.imported, *imported_by_name(call for _, call in calls)]


def _passes_on(module: Module, name: str) -> bool:
    """Whether a module may have the name from a star import."""
    return bool(module.star_imports) and module.tree not in module.index.bindings.get(name, {})


def linked(
    start: Iterable[Module],
    edges: Mapping[Module, Iterable[Module]],
    follows: Callable[[Module], bool] | None = None,
) -> list[Module]:
    """The modules, and all that the edges lead to from them, by way of modules that `follows` accepts."""
    return graphs.closure(start, lambda module: filter(follows, edges.get(module, ())))
