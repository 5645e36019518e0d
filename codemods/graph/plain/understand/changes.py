"""Which names a plain statement may change.

TF1 read a Python value when the op was made, and a function reads it when it is traced. The two agree
only if nothing in between has changed it.
"""

import ast
from functools import cached_property

from codemods.graph.plain.source import DEFINITIONS, Source, own_nodes, path_of
from codemods.graph.plain.vocabulary import words

_MUTATORS = words("""
    append extend insert pop popitem popleft remove clear update setdefault add sort reverse fill resize
""")


def root_of(node: ast.AST) -> str | None:
    """`a` for `a.b[0].c`, and `self.a` for `self.a[0]`."""
    while path_of(node) is None and isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        node = node.value
    return path_of(node)


def stored_by(statement: ast.AST) -> set[str]:
    names = set()
    for node in [statement] if isinstance(statement, DEFINITIONS) else own_nodes(statement):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and (path := path_of(node)):
            names.add(path)
    return names


class Changes:
    def __init__(self, source: Source) -> None:
        self._source = source

    def of(self, statement: ast.AST) -> frozenset[str]:
        if isinstance(statement, DEFINITIONS):
            return frozenset([statement.name])
        mutated = self._mutated_by(statement)
        if any(self._may_be_ours(node.func) for node in own_nodes(statement) if isinstance(node, ast.Call)):
            mutated |= self._by_any_function
        aliases = {alias for name in mutated for alias in self._aliases.get(name, ())}
        return frozenset(stored_by(statement) | mutated | aliases)

    def _mutated_by(self, statement: ast.AST) -> set[str]:
        changed: list[ast.expr] = []
        for node in own_nodes(statement):
            match node:
                case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()) if not path_of(node):
                    changed.append(node)
                case ast.AugAssign(target=target):
                    changed.append(target)
                case ast.Call(func=ast.Attribute(value=receiver, attr=method)) if method in _MUTATORS:
                    changed.append(receiver)
                case ast.Expr(value=ast.Call(func=callee) as call) if path_of(callee) != "print":
                    # A call whose result nobody wants is made for what it does.
                    ours = isinstance(callee, ast.Attribute) and not self._source.module.resolve(callee)
                    changed += [*call.args, *([callee] if ours else [])]
        return {root for node in changed if (root := root_of(node))}

    def _may_be_ours(self, callee: ast.expr) -> bool:
        if isinstance(callee, ast.Attribute):
            return bool(self._source.methods_named(callee.attr))
        return self._source.definition(callee) is not None

    @cached_property
    def _by_any_function(self) -> set[str]:
        changed = set()
        for function in self._source.functions:
            names = stored_by(ast.Module(function.body, [])) | self._mutated_by(function)
            if function.name == "__init__":
                names = {name for name in names if not name.startswith("self.")}
            changed |= names - self._source.bound_in(function)
        return changed

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for node in self._source.module.nodes(ast.Assign):
            if (target := path_of(node.targets[0])) and (root := root_of(node.value)):
                found.setdefault(target, set()).add(root)
                found.setdefault(root, set()).add(target)
        return found
