"""What an expression names, across the project: aliases, from-imports, re-exports, `try_import_tf()`."""

from __future__ import annotations

import ast
import builtins
import functools
from typing import TYPE_CHECKING, Any, NamedTuple

from codemods.analysis.memo import once_per_text
from codemods.analysis.scopes import Binding, bound_name
from codemods.analysis.syntax import is_none

if TYPE_CHECKING:
    from codemods.analysis.module import Module

V1 = "tensorflow.compat.v1"
# RLlib's importers: what each gives when it is assigned to one name, and when it is unpacked.
_IMPORTERS: dict[str, tuple[str | None, tuple[str | None, ...]]] = {
    "try_import_tf": (V1, (V1, "tensorflow", None)),
    "try_import_tfp": ("tensorflow_probability", ()),
    "try_import_torch": (None, ("torch", "torch.nn")),
}
_BUILTINS = frozenset(vars(builtins))
_DOTTED = (ast.Name, ast.Attribute)
_SYNONYMS = (
    ("tensorflow_core", "tensorflow"),
    (f"{V1}.compat", "tensorflow.compat"),
    ("tensorflow.compat.v2.compat", "tensorflow.compat"),
)


class Definition(NamedTuple):
    """Something of the project: a module's tree, a class, a function, or the value that a name was given."""

    module: Module
    node: ast.AST
    name: str


class _Package(NamedTuple):
    """A dotted prefix of an import of the project, which need not be a file."""

    importer: Module
    dotted: str
    level: int = 0


Meaning = str | Definition | _Package | None


def starts_with(dotted: str | None, prefix: str) -> bool:
    """Whether a dotted name is `prefix` or lies under it."""
    return dotted is not None and dotted.startswith(prefix) and dotted[len(prefix) :][:1] in ("", ".")


def meaning(module: Module, node: ast.AST) -> Meaning:
    """A library's dotted name, or something of the project, or None if it cannot be known."""
    if type(node) is ast.Attribute:
        owner = meaning(module, node.value) if may_name_something(module, node.value) else None
        return owner and _member(owner, node.attr)
    if type(node) is not ast.alias and not (type(node) is ast.Name and type(node.ctx) is ast.Load):
        return None
    known = module.meanings
    if node not in known:
        known[node] = None  # ends a cycle of aliases
        known[node] = _of_import(module, node) if type(node) is ast.alias else _of_name(module, node.id, node)  # type: ignore[union-attr]
    return known[node]


def as_definition(found: Meaning) -> Definition | None:
    if isinstance(found, _Package):
        target = found.importer.project.find(found.dotted, found.importer, found.level)
        return Definition(target, target.tree, target.name) if target else None
    return found if isinstance(found, Definition) else None


def as_dotted(found: Meaning) -> str | None:
    if found is None or isinstance(found, str):
        return found
    definition = as_definition(found)
    return definition.name if definition and not isinstance(definition.node, ast.expr) else None


@once_per_text
def possible_libraries(module: Module) -> set[str]:
    """The names that some import or alias binds. Most names are neither, and need no closer look."""
    found = {bound_name(alias) for alias in module.nodes(ast.alias)}
    assignments: list[ast.Assign | ast.AnnAssign] = [*module.nodes(ast.Assign), *module.nodes(ast.AnnAssign)]
    for statement in assignments:
        value = statement.value
        if isinstance(value, _DOTTED) or _importer_called(getattr(value, "value", value)):
            for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                found.update(
                    part.id for part in getattr(target, "elts", [target]) if isinstance(part, ast.Name)
                )
    return found


def may_name_something(module: Module, node: Any) -> bool:
    """False unless it starts with a name that is an import, alias, class, function or builtin somewhere."""
    while type(node) is ast.Attribute:
        node = node.value
    if type(node) is not ast.Name:
        return type(node) is ast.alias
    return node.id in module.special_names or node.id in _BUILTINS or bool(module.star_imports)


def special_names(module: Module) -> set[str]:
    definitions = module.nodes(ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    return {*possible_libraries(module), *(node.name for node in definitions)}  # type: ignore[attr-defined]


@functools.cache
def _canonical(*parts: str) -> str:
    dotted = ".".join(parts)
    for long, short in _SYNONYMS:
        if starts_with(dotted, long):
            return short + dotted[len(long) :]
    return dotted


def _member(owner: Meaning, name: str) -> Meaning:
    if isinstance(owner, str):
        return _canonical(owner, name)
    if isinstance(owner, _Package):
        inner = _Package(owner.importer, f"{owner.dotted}.{name}".lstrip("."), owner.level)
        package = as_definition(owner)
        return (package and _exported(package.module, name)) or inner
    if owner and isinstance(owner.node, ast.ClassDef):
        return _agreed(owner.module, owner.module.index.bindings.get(name, {}).get(owner.node, []), None)
    return None


def _exported(module: Module, name: str, seen: tuple[Module, ...] = ()) -> Meaning:
    if module.mentions((name,)) and (bindings := module.index.bindings.get(name, {}).get(module.tree)):
        return _agreed(module, bindings, None)
    libraries = []
    for statement in reversed(module.star_imports):
        source = module.project.find(statement.module or "", module, statement.level)
        if source is None:
            libraries.append(statement.module)
        elif source not in seen and (found := _exported(source, name, (*seen, module))):
            return found
    if len(libraries) == 1 and libraries[0] and not hasattr(builtins, name):
        return _member(libraries[0], name)
    return None


def _of_name(module: Module, name: str, use: ast.AST) -> Meaning:
    if bindings := module.index.lookup(name, use):
        return _agreed(module, bindings, use)
    return _exported(module, name) or (f"builtins.{name}" if hasattr(builtins, name) else None)


def _agreed(module: Module, bindings: list[Binding], use: ast.AST | None) -> Meaning:
    """What a variable means, given all that binds it."""
    if len(bindings) == 1:
        node = bindings[0].node
        if type(node) is ast.alias:
            return meaning(module, node)
        return None if type(node) is ast.arg else of_binding(module, bindings[0])
    if not bindings or not _is_ever_an_alias(module, bindings[0].scope, bindings[0].name):
        return None
    # `tf = None` is the usual fallback for an import that failed.
    if any(isinstance(binding.node, ast.alias) for binding in bindings):
        bindings = [binding for binding in bindings if not is_none(assigned_value(module, binding.node))]
    if not bindings:
        return None
    scope = bindings[0].scope
    if use is not None and module.scope_of(use) is scope and not _in_loop(module, use):
        line = module.statement_of(use).lineno
        bindings = [binding for binding in bindings if getattr(binding.node, "lineno", 0) < line] or bindings
    last = bindings[-1]
    always_runs = module.parent(module.statement_of(last.node)) is scope
    is_final = scope is module.tree or (use is not None and module.scope_of(use) is scope)
    if always_runs and is_final and (_is_alias(module, last) or isinstance(last.node, ast.alias)):
        return of_binding(module, last)
    meanings = [of_binding(module, binding) for binding in bindings]
    are_imports = all(
        isinstance(binding.node, ast.alias) or imported_by_rllib(module, binding.node) for binding in bindings
    )
    if are_imports or len(set(meanings)) == 1:
        return meanings[0]
    return None


def _is_ever_an_alias(module: Module, scope: ast.AST, name: str) -> bool:
    """Asked for each read, so the answer is kept with the meanings."""
    bindings = module.index.bindings[name][scope]
    known, key = module.meanings, bindings[0]
    if key not in known:
        known[key] = name  # A cycle takes the long way.
        is_alias = any(isinstance(other.node, ast.alias) or _is_alias(module, other) for other in bindings)
        known[key] = name if is_alias else None
    return known[key] is not None


def _in_loop(module: Module, node: ast.AST) -> bool:
    return module.enclosing(node, ast.For, ast.While) is not None


def _is_alias(module: Module, binding: Binding) -> bool:
    """Whether the binding gives a name to a library or to a part of one."""
    value = assigned_value(module, binding.node)
    if isinstance(value, ast.Name | ast.Attribute):
        return isinstance(meaning(module, value), str)
    return imported_by_rllib(module, binding.node) is not None


def assigned_value(module: Module, target: ast.AST) -> ast.expr | None:
    statement = module.parent(target)
    return statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None


def of_binding(module: Module, binding: Binding) -> Meaning:
    node = binding.node
    if isinstance(node, ast.alias):
        return meaning(module, node)
    if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        return Definition(module, node, f"{module.name}.{binding.name}")
    if library := imported_by_rllib(module, node):
        return library
    value = assigned_value(module, node)
    if value is None:
        return None
    return meaning(module, value) or Definition(module, value, f"{module.name}.{binding.name}")


def imported_by_rllib(module: Module, target: ast.AST) -> str | None:
    """The library that `try_import_tf()`, or one of its kind, gives to a target."""
    unpacked = module.parent(target)
    if not isinstance(unpacked, ast.Tuple | ast.List):
        unpacked = None
    value, position = assigned_value(module, unpacked or target), None
    if unpacked:
        position = unpacked.elts.index(target)  # type: ignore[arg-type]
    elif isinstance(value, ast.Subscript) and isinstance(value.slice, ast.Constant):
        position = value.slice.value if isinstance(value.slice.value, int) else -1
        value = value.value
    importer = _importer_called(value)
    if importer is None:
        return None
    return importer[0] if position is None else dict(enumerate(importer[1])).get(position)


def _importer_called(value: object) -> tuple[str | None, tuple[str | None, ...]] | None:
    """By its bare name: a project may have its own copy of the function, or get it by a star import."""
    function = value.func if isinstance(value, ast.Call) else None
    return _IMPORTERS.get(getattr(function, "id", "") or getattr(function, "attr", ""))


def _of_import(module: Module, alias: ast.alias) -> Meaning:
    statement = module.parent(alias)
    if isinstance(statement, ast.ImportFrom):
        source = statement.module or ""
        project, level = module.project, statement.level
        if level or project.find(source, module) or project.find(f"{source}.{alias.name}", module):
            return _member(_Package(module, source, level), alias.name)
        return _member(_canonical(source), alias.name)
    dotted = alias.name if alias.asname else alias.name.partition(".")[0]
    return _Package(module, dotted) if module.project.find(alias.name, module) else _canonical(dotted)
