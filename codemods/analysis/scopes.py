"""One walk over a syntax tree: each node's parent, the nodes by type, and what binds each name."""

import ast
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from codemods.refused import Refused

# libcst recurses once or more for each level, and its parser crashes the process on a deep enough tree.
MAX_DEPTH = 500

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (ast.Module, ast.ClassDef, *FUNCTIONS, *COMPREHENSIONS)
_SCOPES = frozenset(SCOPES)
_NAMED = (ast.MatchStar, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler, ast.MatchAs)
_HOLDERS: list[type[ast.AST]] = [ast.Module, ast.ExceptHandler, ast.match_case, *ast.stmt.__subclasses__()]
# For what can hold statements, the fields that do.
BLOCKS = {
    kind: [field for field in ("body", "orelse", "finalbody", "handlers", "cases") if field in kind._fields]
    for kind in _HOLDERS
}
# The fields that hold no node, or only an operator or a context.
_PLAIN_FIELDS = {
    "arg", "asname", "attr", "conversion", "ctx", "id", "is_async", "kind", "kwd_attrs", "level", "lineno",
    "module", "op", "ops", "rest", "simple", "tag", "type_comment",
}  # fmt: skip


class _Fields(dict[type, tuple[str, ...] | None]):
    """For each type, the fields that may hold nodes; None if it is no type of node."""

    def __missing__(self, kind: type) -> tuple[str, ...] | None:
        fields = () if kind is ast.Constant else getattr(kind, "_fields", None)
        self[kind] = fields and tuple(field for field in fields if field not in _PLAIN_FIELDS)
        return self[kind]


_FIELDS = _Fields()


class Binding(NamedTuple):
    """`node` binds `name` in `scope`: it is a stored Name, an import alias, an argument, a def or a class."""

    name: str
    node: ast.AST
    scope: ast.AST


ByScope = dict[ast.AST, list[Binding]]


class Index:
    def __init__(self, tree: ast.Module, parents: dict[ast.AST, ast.AST] | None = None) -> None:
        """`parents`, if they are known, are in the order of a walk: each node, then all that it holds."""
        self.tree = tree
        self.parents = parents or {}
        self.by_type: dict[type, list[ast.AST]] = defaultdict(list, {ast.Module: [tree]})
        by_type = self.by_type
        for node in self.parents:
            by_type[type(node)].append(node)
        if parents is None:
            self._walk()

    def _walk(self) -> None:
        # The hottest loop of a run, so all that it reads is local.
        parents: dict[Any, Any] = self.parents
        by_type: dict[Any, Any] = self.by_type
        fields_of = _FIELDS

        def visit(node: ast.AST, fields: tuple[str, ...], room: int) -> None:
            if not room:
                line = getattr(node, "lineno", "?")
                raise Refused(f"line {line} is nested more than {MAX_DEPTH} levels deep")
            for field in fields:
                value = getattr(node, field)
                if not value:
                    continue
                for child in value if type(value) is list else (value,):
                    kind = type(child)
                    if (inner := fields_of[kind]) is not None:
                        parents[child] = node
                        by_type[kind].append(child)
                        if inner:
                            visit(child, inner, room - 1)

        visit(self.tree, ("body",), MAX_DEPTH + 1)
        parents = by_type = {}  # `visit` refers to itself, and would keep the tree alive

    def scope_of(self, node: ast.AST) -> ast.AST:
        """The scope in which a node is evaluated. Defaults, decorators and bases belong outside."""
        inner, child, parent_of = None, node, self.parents.get
        while (parent := parent_of(child)) is not None:
            if type(parent) in _SCOPES and (
                isinstance(child, ast.stmt) or _is_inside(parent, child, inner, node)
            ):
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
    def bindings(self) -> "_Bindings":
        """For each name and scope, its bindings in the order of the source."""
        return _Bindings(self)

    def scope_bound_in(self, name: str, node: ast.AST) -> ast.AST:
        scope = self.scope_of(node)
        while isinstance(scope, COMPREHENSIONS) and isinstance(self.parents.get(node), ast.NamedExpr):
            scope = self.scope_of(scope)
        while declared := self.declared.get((scope, name)) if scope is not self.tree else None:
            scope = self.tree if declared is ast.Global else self.scope_of(scope)
        return scope

    def lookup(self, name: str, at: ast.AST) -> list[Binding]:
        """The bindings of the variable that `name` means at a node."""
        by_scope: ByScope | None = self.bindings.get(name)
        if not by_scope:
            return []
        if len(by_scope) == 1 and self.tree in by_scope:
            return by_scope[self.tree]
        first = scope = self.scope_of(at)
        if first in by_scope:  # A name that it declares global is bound elsewhere.
            return by_scope[first]
        while scope is not self.tree and self.declared.get((scope, name)) is not ast.Global:
            if scope in by_scope and not isinstance(scope, ast.ClassDef):
                return by_scope[scope]
            scope = self.scope_of(scope)
        return by_scope.get(self.tree, [])


class _Bindings(Mapping[str, ByScope]):
    """Few names are ever asked about, so the scopes of each are worked out then."""

    def __init__(self, index: Index) -> None:
        self._index = weakref.proxy(index)
        self._known: dict[str, ByScope] = {}
        self._binders: dict[str, list[Any]] = defaultdict(list)
        nodes: dict[type, list[Any]] = index.by_type
        binders = self._binders
        for node in nodes[ast.Name]:
            if type(node.ctx) is ast.Store:
                binders[node.id].append(node)
        for node in nodes[ast.alias]:
            binders[bound_name(node)].append(node)
        for node in nodes[ast.arg]:
            binders[node.arg].append(node)
        for node in (node for kind in _NAMED for node in nodes.get(kind, ()) if node.name):
            binders[node.name].append(node)

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self._known:
            if name not in self._binders:
                return default
            by_scope = self._known[name] = {}
            binders = self._binders[name]
            for node in sorted(binders, key=attrgetter("lineno")) if binders[1:] else binders:
                scope = self._index.scope_bound_in(name, node)
                by_scope.setdefault(scope, []).append(Binding(name, node, scope))
        return self._known[name]

    def __getitem__(self, name: str) -> ByScope:
        self.get(name)
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._binders

    def rebound(self) -> Iterator[ByScope]:
        """Only the names that are bound more than once."""
        return (self[name] for name, binders in self._binders.items() if len(binders) > 1)

    def __iter__(self) -> Iterator[str]:
        return iter(self._binders)

    def __len__(self) -> int:
        return len(self._binders)


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _is_inside(scope: ast.AST, child: ast.AST, grandchild: ast.AST | None, node: ast.AST) -> bool:
    if isinstance(scope, COMPREHENSIONS):
        return child is not scope.generators[0] or grandchild is not scope.generators[0].iter
    if isinstance(child, ast.arguments):
        return isinstance(node, ast.arg) and node is grandchild
    return isinstance(scope, ast.Lambda)
