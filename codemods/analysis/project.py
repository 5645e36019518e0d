"""All the files of a run: which imports which, and which of them share a process."""

from __future__ import annotations

import ast
import functools
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from codemods.analysis.memo import once_per_run
from codemods.analysis.module import Module
from codemods.analysis.options import Options
from codemods.analysis.releases import Pin
from codemods.analysis.source import DataFile
from codemods.edit.imports import Imported

# A folder of the project with one of these names is never what an import of the name means.
LIBRARIES = {"tensorflow", "keras", "tf_keras", "ray", "gym", "gymnasium", "numpy", "torch", "tfshim"}
GIVES_TENSORFLOW = ("tensorflow", "keras", "try_import_tf")
_THROUGH_TF = re.compile(r"tf(?<!\wtf)1?\.")
_FROM_CLAUSE = re.compile(r"\bfrom +[\w.]+ +import\b")
STARTS_TRAINING = ("ray.rllib.agents", "ray.rllib.algorithms", "tune.run", "run_experiments", "Tuner")


class Project:
    def __init__(
        self, root: Path, options: Options, read: Callable[[Path], str | None] | None = None
    ) -> None:
        """`read` gives the text of a module that is imported but not among the user's paths."""
        self.root = root
        self.options = options
        self.modules: list[Module] = []
        self.data_files: list[DataFile] = []
        # The modules that the current phase is working on.
        self.active: list[Module] = []
        self.pins: list[Pin] = []
        # Room for what rules work out once for the whole run, and for what holds until a module changes.
        self.cache: dict[object, object] = {}
        self.surveys: dict[object, object] = {}
        self._read = read
        self._by_path: dict[str, Module | None] = {}
        self._found: dict[tuple[str, str, int], Module | None] = {}

    def add(self, path: Path, text: str, writable: bool = True) -> Module:
        module = self._by_path[str(path)] = Module(self, path, text, writable)
        self.modules.append(module)
        self.surveys = {}
        return module

    @once_per_run
    def name_of(self, path: Path) -> str:
        parts = Path(os.path.relpath(path, self.root)).with_suffix("").parts
        return ".".join(part for part in parts if part not in ("..", "__init__")) or self.root.name

    # Finding modules

    def find(self, dotted: str, importer: Module, level: int = 0) -> Module | None:
        """The project's module that an import means, if it means one."""
        if not level and dotted.partition(".")[0] in LIBRARIES:
            return None
        key = dotted, importer.folder, level
        if key not in self._found:
            self._found[key] = self._search(*key)
        found = self._found[key]
        return None if found is importer and not level and found.path.stem != "__init__" else found

    def _search(self, dotted: str, folder: str, level: int) -> Module | None:
        parts = dotted.split(".") if dotted else []
        if level:
            return self._at(os.path.normpath(os.path.join(folder, *[".."] * (level - 1))), parts)
        if not parts:
            return None
        if parts[0] in sys.stdlib_module_names:
            return None if self._at(folder, []) else self._at(folder, parts)
        for base in self._on_the_path(folder):
            if found := self._at(base, parts):
                return found
        candidates = self._by_suffix.get(tuple(parts), [])
        return candidates[0] if len(candidates) == 1 else None

    @once_per_run
    def _on_the_path(self, folder: str) -> list[str]:
        """Scripts put their own folder on the path, and often one above it."""
        bases = []
        for base in (Path(folder), *Path(folder).parents):
            bases.append(str(base))
            if not base.is_relative_to(self.root) and not self._at(str(base), []):
                break
        return bases

    def _at(self, folder: str, parts: list[str]) -> Module | None:
        stem = os.sep.join([folder.rstrip(os.sep), *parts])
        for path in (f"{stem}{os.sep}__init__.py", *([stem + ".py"] if parts else [])):
            if path not in self._by_path:
                text = self._read(Path(path)) if self._read and os.path.isfile(path) else None
                self._by_path[path] = None if text is None else self.add(Path(path), text, writable=False)
            if self._by_path[path]:
                return self._by_path[path]
        return None

    @cached_property
    def _by_suffix(self) -> dict[tuple[str, ...], list[Module]]:
        """Modules by each name that they would have if a folder that is no package were on the path."""
        table = defaultdict(list)
        for module in [each for each in self.modules if each.writable and not each.is_notebook]:
            parts = module.path.with_suffix("").parts
            parts = parts[:-1] if parts[-1] == "__init__" else parts
            for start in range(len(self.root.parts), len(parts)):
                if not self._by_path.get(os.path.join(*parts[:start], "__init__.py")):
                    table[parts[start:]].append(module)
        return table

    # The import graph, as the user wrote it

    @cached_property
    def imports(self) -> dict[Module, dict[Module, int]]:
        """For each module, the project's modules that it loads, each with the line that does."""
        # Following an import can add a module to the list, which is then visited too.
        return {module: dict(self.loaded_by(module, module.imported)) for module in self.modules}

    def loaded_by(self, module: Module, imported: Iterable[Imported]) -> Iterator[tuple[Module, int]]:
        """The project's modules that some of a module's imports load, packages first, each with its line."""
        for dotted, level, line in imported:
            parts = dotted.split(".")
            for end in range(not level, len(parts) + 1):
                target = self.find(".".join(parts[:end]), module, level)
                if target and target is not module:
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
        return _closure(modules, self.imports)

    def loading(self, *modules: Module) -> list[Module]:
        """The modules, and all of the project that loads them."""
        return _closure(modules, self.importers)

    def beside(self, *modules: Module) -> list[Module]:
        """The files that can be in one process with one of these: what loads it, and all that those load.

        This goes both ways, so one call with all the files that have something finds all that are beside one.
        """
        return self.loaded_with(*self.loading(*modules))

    def connected(self) -> Iterator[list[Module]]:
        """The modules in groups, with no import from one group to another."""
        both_ways = {each: [*loaded, *self.importers[each]] for each, loaded in self.imports.items()}
        seen: set[Module] = set()
        for module in both_ways:
            if module not in seen:
                seen.update(group := _closure([module], both_ways))
                yield group

    def is_taken_from(self, module: Module, name: str) -> bool:
        """Whether another module may be getting `name` through this one."""
        pattern = re.compile(rf"\b{re.escape(name)}\b")
        for user in self.loading(*self.importers[module]):
            if not pattern.search(user.text):
                continue
            own = user.index.bindings.get(name, {}).get(user.tree, [])
            statements = [user.statement_of(binding.node) for binding in own]
            through_star = user.star_imports and not own and pattern.search(_FROM_CLAUSE.sub("", user.text))
            if through_star or f"{module.name.rpartition('.')[2]}.{name}" in user.text:
                return True
            for each in statements:
                if (
                    isinstance(each, ast.ImportFrom)
                    and self.find(each.module or "", user, each.level) is module
                ):
                    return True
        return False

    def sharing_a_process(self, seeds: Iterable[Module]) -> list[Module]:
        """The modules that must follow the seeds into graph mode, since the switch is process-wide.

        That is whatever loads a seed, all that those load, and so on from each of them that uses
        TensorFlow or sets up training.
        """
        found: dict[Module, None] = {}
        carriers = list(seeds)
        seen = set(carriers)
        while carriers:
            found.update(dict.fromkeys(self.loaded_with(*_closure(carriers, self._users))))
            carriers = [each for each in found if each not in seen and _carries_the_switch(each.original)]
            seen.update(found)
        return list(found)

    @cached_property
    def _users(self) -> dict[Module, list[Module]]:
        """What loads each module. RLlib code that nothing imports is loaded by name, by any trainer."""
        trainers = [module for module in self.imports if _starts_training(module.original)]
        unimported = (each for each in self.imports if not self.importers[each] and not each.is_notebook)
        return self.importers | {each: trainers for each in unimported if _is_loaded_by_name(each.original)}


def _starts_training(text: str) -> bool:
    return any(map(text.__contains__, STARTS_TRAINING))


@functools.cache
def _carries_the_switch(text: str) -> bool:
    names_it = any(map(text.__contains__, GIVES_TENSORFLOW))
    return names_it or bool(_THROUGH_TF.search(text)) or _starts_training(text)


def _is_loaded_by_name(text: str) -> bool:
    """Whether a module that nothing imports is RLlib code that cannot run by itself."""
    return "ray.rllib" in text and not ("ray.init" in text or "__main__" in text or _starts_training(text))


def _closure(start: Iterable[Module], edges: Mapping[Module, Iterable[Module]]) -> list[Module]:
    found = list(dict.fromkeys(start))
    seen = set(found)
    for module in found:
        for each in edges.get(module, ()):
            if each not in seen:
                seen.add(each)
                found.append(each)
    return found
