"""Which names a plain statement may change.

TF1 read a Python value when the op was made, and a function reads it when it is traced. The two agree
only if nothing in between has changed it.
"""

import ast
from functools import cached_property

from codemods.lift.plain.model import Function
from codemods.lift.plain.source import DEFINITIONS, Source, own_nodes, parameters_of, path_of
from codemods.lift.syntax import argument_values
from codemods.rules.tensorflow.api import words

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
        self._mutating: dict[Function, bool] = {}

    def of(self, statement: ast.AST) -> frozenset[str]:
        """The names that it may assign, or change in place."""
        if isinstance(statement, DEFINITIONS):
            return frozenset([statement.name])
        return frozenset(stored_by(statement) | self.in_place(statement))

    def in_place(self, statement: ast.AST) -> frozenset[str]:
        if isinstance(statement, DEFINITIONS):
            return frozenset()
        mutated = self._with_aliases(self._mutated_by(statement))
        if any(self._may_be_ours(node.func) for node in own_nodes(statement) if isinstance(node, ast.Call)):
            return self._by_any_function | mutated
        return mutated

    def of_a_call(self, call: ast.Call) -> frozenset[str]:
        """What a call in the building code may change: only what the functions behind it do."""
        found = self._callees(call.func)
        for function in found:
            named = (each for node in self._source.walk(function) for each in self._callees(node))
            found += [each for each in dict.fromkeys(named) if each not in found]
        return self._with_aliases(self._mutated_by(call).union(*map(self._by_function, found)))

    def _with_aliases(self, names: set[str]) -> frozenset[str]:
        return frozenset(names).union(*(self._aliases.get(name, ()) for name in names))

    def _callees(self, node: ast.AST) -> list[Function]:
        if isinstance(node, ast.Attribute):
            return self._source.methods_named(node.attr)
        found = self._source.definition(node)
        return [found] if isinstance(found, Function) else []

    def _changes_its_arguments(self, function: Function) -> bool:
        if function not in self._mutating:
            self._mutating[function] = False  # while it calls itself
            roots = stored_by(ast.Module(function.body, [])) - self._source.bound_in(function)
            roots |= self._mutated_by(ast.Module(function.body, []))
            parameters = {parameter.arg for parameter in parameters_of(function)}
            self._mutating[function] = any(root.partition(".")[0] in parameters for root in roots)
        return self._mutating[function]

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
                case ast.Call(func=callee) if any(map(self._changes_its_arguments, self._callees(callee))):
                    changed += [callee, *argument_values(node)]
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
    def _by_any_function(self) -> frozenset[str]:
        return self._with_aliases(set().union(*map(self._by_function, self._source.functions)))

    def _by_function(self, function: Function) -> set[str]:
        body = ast.Module(function.body, [])
        names = stored_by(body) | self._mutated_by(body)
        if function.name == "__init__":
            names = {name for name in names if not name.startswith("self.")}
        return names - self._source.bound_in(function)

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for node in self._source.module.nodes(ast.Assign):
            if (target := path_of(node.targets[0])) and (root := root_of(node.value)):
                found.setdefault(target, set()).add(root)
                found.setdefault(root, set()).add(target)
        return found
