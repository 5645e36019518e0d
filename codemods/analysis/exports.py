"""Global variables across modules: where an import gets its value, and who imports a global."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from codemods.analysis.memo import once_per_text
from codemods.analysis.module import Module
from codemods.analysis.refs import Ref, dependents, may_spell, named


def global_bindings(module: Module, name: str) -> list[Ref]:
    """What binds a module's global, there or in a module from which it imports `*`."""
    modules = [module]
    for current in modules:
        if bindings := current.index.bindings.get(name, {}).get(current.tree):
            return [Ref(current, binding.node) for binding in bindings]
        for statement in reversed(current.star_imports):
            source = current.project.find(statement.module or "", current, statement.level)
            if source and source not in modules:
                modules.append(source)
    return []


def imported_bindings(ref: Ref) -> list[Ref]:
    """The bindings in another module behind `from m import x`, `m.x`, or an `x` that `import *` gave."""
    module, node = ref
    if isinstance(node, ast.alias):
        statement = module.parent(node)
        if not isinstance(statement, ast.ImportFrom):
            return []
        source = module.project.find(statement.module or "", module, statement.level)
        return [found for found in global_bindings(source, node.name) if found != ref] if source else []
    if isinstance(node, ast.Attribute):
        owner = module.definition(node.value)
        return (
            global_bindings(owner.module, node.attr) if owner and isinstance(owner.node, ast.Module) else []
        )
    is_free = isinstance(node, ast.Name) and module.star_imports and not module.bindings(node)
    return global_bindings(module, node.id) if is_free else []  # type: ignore[attr-defined]


@once_per_text
def _aliases(module: Module) -> dict[str, list[ast.alias]]:
    table = defaultdict(list)
    for alias in module.nodes(ast.alias):
        table[alias.name].append(alias)
    return table


def importing(binding: Ref, name: str) -> Iterator[Ref]:
    """The imports and the reads through which other modules get a global."""
    for user in dependents(binding.module)[1:]:
        if may_spell(user, name):
            for node in (*_aliases(user).get(name, ()), *named(user, name)):
                is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
                if is_read and binding in imported_bindings(Ref(user, node)):
                    yield Ref(user, node)
