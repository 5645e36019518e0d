"""What a file's code shows, as the user wrote it: the names, keywords and settings that it uses."""

import ast
import functools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from codemods.analysis.finder import LIBRARIES
from codemods.analysis.imports import Imported
from codemods.analysis.memo import before_any_edit, once_per_run
from codemods.analysis.module import Module
from codemods.analysis.project import Project
from codemods.analysis.source import DataFile, Source
from codemods.analysis.syntax import items, text_of
from tfshim.tables.tensorflow_api import prefixes, short_name


class Clue(NamedTuple):
    """Things of which a file may show one. Each field lists its alternatives, with spaces between them."""

    # Resolved names of libraries, each with all that lies under it. TensorFlow's may leave out `compat.v1`,
    # and every Keras is `tensorflow.keras`.
    names: str = ""
    # The last parts of such names, for what had many homes.
    members: str = ""
    # Keywords of calls, other than of the project's own functions.
    keywords: str = ""
    # Keys of dicts, written or looked up. `a.b` is the key `b` of a dict that is written under `a`.
    keys: str = ""
    # Attributes of any object, which includes the methods that are called.
    attributes: str = ""
    # The functions and methods that it defines.
    defines: str = ""
    strings: str = ""
    # As `key=value`: `framework=tf2`, `eager=True`.
    settings: str = ""


@dataclass
class Shown:
    """All that one file shows. The fields are those of `Clue`."""

    names: set[str] = field(default_factory=set)
    members: set[str] = field(default_factory=set)
    keywords: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    defines: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    settings: set[str] = field(default_factory=set)
    # The names as they resolve, without their prefixes.
    resolved: set[str] = field(default_factory=set)
    # The names that its import statements spell.
    imports: set[str] = field(default_factory=set)

    def has(self, clue: Clue) -> bool:
        return any(not getattr(self, kind).isdisjoint(words) for kind, words in _alternatives(clue).items())


@functools.cache
def _alternatives(clue: Clue) -> dict[str, frozenset[str]]:
    return {kind: frozenset(words.split()) for kind, words in clue._asdict().items() if words}


# A clue, or a question about a file that a clue cannot put.
Test = Clue | Callable[[Module], bool]


def shown_by(source: Source) -> Shown:
    table = _shown(source.project)
    if source not in table:  # It is in no program of our libraries, so no rule has changed what it shows.
        table[source] = _read(source) if isinstance(source, Module) else _read_data(source)
    return table[source]


def file_has(source: Source, clue: Clue) -> bool:
    if source not in _shown(source.project):
        words = (word for words in _alternatives(clue).values() for word in words)
        if not any(word.partition("=")[0].rpartition(".")[2] in source.original for word in words):
            return False  # That saves parsing it.
    return shown_by(source).has(clue)


def program_has(module: Module, test: Test) -> bool:
    """Whether any file that can be in one process with the module passes the test."""
    return module in _beside(module.project, test)


def loads(module: Module, test: Test) -> bool:
    """Whether the module, or one that it loads, passes the test."""
    return module in _loading(module.project, test)


@once_per_run
def showing(project: Project, test: Test) -> list[Module]:
    """The modules that pass the test. A function is asked only about those in a program of our libraries."""
    if isinstance(test, Clue):
        return [module for module in project.imports if file_has(module, test)]
    return list(filter(test, of_our_libraries(project)))


@once_per_run
def data_showing(project: Project, clue: Clue) -> list[DataFile]:
    return [file for file in project.data_files if file_has(file, clue)]


@once_per_run
def _beside(project: Project, test: Test) -> set[Module]:
    return set(project.beside(*showing(project, test)))


@once_per_run
def _loading(project: Project, test: Test) -> set[Module]:
    return set(project.loading(*showing(project, test)))


@before_any_edit
def of_our_libraries(project: Project) -> list[Module]:
    """The modules that share a process with TensorFlow, Keras, Ray or gym."""
    libraries = LIBRARIES - {"numpy", "torch"}
    return project.beside(
        *(module for module in project.imports if not libraries.isdisjoint(module.packages))
    )


@before_any_edit
def _shown(project: Project) -> dict[Source, Shown]:
    with_numpy = [module for module in project.imports if "numpy" in module.packages]
    return {module: _read(module) for module in dict.fromkeys([*of_our_libraries(project), *with_numpy])}


def _read(module: Module) -> Shown:
    shown = Shown()
    shown.imports = {found.dotted for found in module.imported if _is_a_library(module, found)}
    shown.resolved = shown.imports | {dotted for _, dotted in module.references}
    for dotted in shown.resolved:
        names, members = _parts_of(dotted)
        shown.names.update(names)
        shown.members.update(members)
    shown.attributes = {node.attr for node in module.nodes(ast.Attribute)}
    shown.defines = {node.name for node in module.nodes(ast.FunctionDef)}
    parents = module.index.parents
    for constant in module.nodes(ast.Constant):
        if isinstance(constant.value, str) and type(parents[constant]) is not ast.Expr:
            shown.strings.add(constant.value)
    for key, value in _keys(module):
        shown.keys.add(key)
        shown.keys.update(f"{key}.{inner}" for inner in (items(value) if isinstance(value, ast.Dict) else ()))
        shown.settings.update(f"{key}={literal}" for literal in _literals(module, value))
    for call in module.nodes(ast.Call):
        is_own = bool(call.keywords) and module.definition(call.func) is not None
        for keyword in call.keywords:
            shown.keywords.update([keyword.arg] if keyword.arg and not is_own else [])
            shown.settings.update(f"{keyword.arg}={literal}" for literal in _literals(module, keyword.value))
    return shown


@functools.cache
def _parts_of(dotted: str) -> tuple[tuple[str, ...], list[str]]:
    """What a resolved name adds to `names`, and to `members`."""
    short = short_name(dotted)
    return (*prefixes(dotted), *(prefixes(f"tensorflow.{short}") if short else ())), dotted.split(".")[1:]


def _is_a_library(module: Module, imported: Imported) -> bool:
    return not imported.level and not any(module.project.loaded_by(module, [imported]))


def _read_data(file: Source) -> Shown:
    """The keys, strings and settings of a YAML or JSON file."""
    shown = Shown()
    pending, seen = _documents(file), set()
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            shown.strings.add(value)
        elif isinstance(value, list | dict) and id(value) not in seen:  # YAML's aliases may form a cycle
            seen.add(id(value))
            pending += value.values() if isinstance(value, dict) else value
            pairs = value.items() if isinstance(value, dict) else []
            shown.keys.update(str(key) for key, _ in pairs)
            shown.keys.update(
                f"{key}.{part}" for key, inner in pairs if isinstance(inner, dict) for part in inner
            )
            shown.settings.update(f"{key}={inner}" for key, inner in pairs if isinstance(inner, str | bool))
    return shown


def _documents(file: Source) -> list[object]:
    suffix = file.path.suffix.lower()
    if suffix not in (".json", ".yaml", ".yml"):
        return []
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return [json.loads(file.original)] if suffix == ".json" else list(YAML().load_all(file.original))
    except (YAMLError, ValueError, RecursionError):
        return []


def _keys(module: Module) -> Iterator[tuple[str, ast.expr | None]]:
    """Each key, with the value that it is given."""
    for display in module.nodes(ast.Dict):
        for key, value in zip(display.keys, display.values, strict=True):
            if name := text_of(key):
                yield name, value
    for item in module.nodes(ast.Subscript):
        if name := text_of(item.slice):
            statement = module.parent(item)
            is_set = isinstance(statement, ast.Assign) and isinstance(item.ctx, ast.Store)
            yield name, statement.value if is_set and isinstance(statement, ast.Assign) else None
    for call in module.nodes(ast.Call):
        method = call.func.attr if isinstance(call.func, ast.Attribute) and call.args else ""
        if getattr(call.func, "id", "") == "dict" or getattr(call.func, "attr", "") == "update":
            yield from ((keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg)
        elif method == "framework":  # a config builder's
            yield method, call.args[0]
        elif method in ("get", "pop", "setdefault") and (name := text_of(call.args[0])):
            yield name, None


def _literals(module: Module, value: ast.expr | None) -> list[object]:
    """The strings and booleans that a value is, also through a condition or a constant."""
    if isinstance(value, ast.IfExp):
        return [*_literals(module, value.body), *_literals(module, value.orelse)]
    definition = module.definition(value) if isinstance(value, ast.Name) else None
    literal = definition.node if definition else value
    return (
        [literal.value] if isinstance(literal, ast.Constant) and isinstance(literal.value, str | bool) else []
    )
