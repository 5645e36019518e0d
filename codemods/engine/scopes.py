"""One walk over a syntax tree: each node's parent, the nodes by type, and what binds each name."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from codemods.engine.findings import Refused

# libcst recurses once or more for each level, and its parser crashes the process on a deep enough tree.
MAX_DEPTH = 500

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (ast.Module, ast.ClassDef, *FUNCTIONS, *COMPREHENSIONS)
_LEAVES = (ast.Name, ast.Constant)
_SKIPPED_FIELDS = {"ctx", "op", "ops"}
_FIELDS: dict[type, tuple[str, ...]] = {}


@dataclass(frozen=True)
class Binding:
    """`node` binds `name` in `scope`: it is a stored Name, an import alias, an argument, a def or a class."""

    name: str
    node: ast.AST
    scope: ast.AST


class Index:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parents: dict[ast.AST, ast.AST] = {}
        self.by_type: dict[type, list[ast.AST]] = defaultdict(list)
        self._walk(tree, 0)

    def _walk(self, node: ast.AST, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Refused(f"line {getattr(node, 'lineno', '?')} is nested more than {MAX_DEPTH} levels deep")
        kind = type(node)
        self.by_type[kind].append(node)
        if kind not in _FIELDS:
            _FIELDS[kind] = tuple(field for field in kind._fields if field not in _SKIPPED_FIELDS)
        for field in _FIELDS[kind]:
            value = getattr(node, field, None)
            for child in value if type(value) is list else (value,):
                if isinstance(child, ast.AST):
                    self.parents[child] = node
                    if type(child) in _LEAVES:
                        self.by_type[type(child)].append(child)
                    else:
                        self._walk(child, depth + 1)

    def scope_of(self, node: ast.AST) -> ast.AST:
        """The scope in which a node is evaluated. Defaults, decorators and bases belong outside."""
        inner, child = None, node
        while (parent := self.parents.get(child)) is not None:
            if isinstance(parent, SCOPES) and _is_inside(parent, child, inner, node):
                return parent
            inner, child = child, parent
        return self.tree

    @cached_property
    def declared(self) -> dict[tuple[ast.AST, str], type]:
        """The names that a scope declares global or nonlocal."""
        return {
            (self.scope_of(statement), name): kind
            for kind in (ast.Global, ast.Nonlocal)
            for statement in self.by_type[kind]
            for name in statement.names  # type: ignore[attr-defined]
        }

    @cached_property
    def bindings(self) -> dict[str, dict[ast.AST, list[Binding]]]:
        """For each name and scope, its bindings in the order of the source."""
        table: dict[str, dict[ast.AST, list[Binding]]] = {}
        for name, node in sorted(self._binders(), key=lambda pair: getattr(pair[1], "lineno", 0)):
            scope = self.scope_of(node)
            while isinstance(self.parents.get(node), ast.NamedExpr) and isinstance(scope, COMPREHENSIONS):
                scope = self.scope_of(scope)
            while declared := self.declared.get((scope, name)) if scope is not self.tree else None:
                scope = self.tree if declared is ast.Global else self.scope_of(scope)
            table.setdefault(name, {}).setdefault(scope, []).append(Binding(name, node, scope))
        return table

    def _binders(self) -> Iterator[tuple[str, ast.AST]]:
        for node in self.by_type[ast.Name]:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                yield node.id, node
        for node in self.by_type[ast.alias]:
            if isinstance(node, ast.alias):
                yield bound_name(node), node
        named = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler, ast.MatchAs)
        for kind in (ast.arg, ast.MatchStar, *named):
            for node in self.by_type[kind]:
                if name := getattr(node, "arg" if kind is ast.arg else "name"):
                    yield name, node

    def lookup(self, name: str, at: ast.AST) -> list[Binding]:
        """The bindings of the variable that `name` means at a node."""
        by_scope = self.bindings.get(name)
        if not by_scope:
            return []
        if len(by_scope) == 1 and self.tree in by_scope:
            return by_scope[self.tree]
        first = scope = self.scope_of(at)
        while scope is not self.tree and self.declared.get((scope, name)) is not ast.Global:
            if scope in by_scope and (scope is first or not isinstance(scope, ast.ClassDef)):
                return by_scope[scope]
            scope = self.scope_of(scope)
        return by_scope.get(self.tree, [])


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _is_inside(scope: ast.AST, child: ast.AST, grandchild: ast.AST | None, node: ast.AST) -> bool:
    if isinstance(scope, COMPREHENSIONS):
        return child is not scope.generators[0] or grandchild is not scope.generators[0].iter
    if isinstance(child, ast.arguments):
        return isinstance(node, ast.arg) and node is grandchild
    return isinstance(child, ast.stmt) or isinstance(scope, ast.Lambda)
