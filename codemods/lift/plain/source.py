"""A module's text, comments and lexical scopes, as the plain form asks about them."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Iterable
from functools import cached_property, lru_cache

from codemods.engine import Module
from codemods.lift.plain.model import Code, Function, Patch, Symbol

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@lru_cache(maxsize=64)  # each statement is asked about several times in a row
def own_nodes(node: ast.AST) -> tuple[ast.AST, ...]:
    """Depth first, but without the bodies of the functions and classes that are defined inside."""
    found, pending = [], [node]
    while pending:
        found.append(current := pending.pop())
        if current is node or not isinstance(current, DEFINITIONS):
            pending += reversed(list(ast.iter_child_nodes(current)))
    return tuple(found)


def path_of(node: ast.AST) -> str | None:
    """`x` or `self.x`: the two kinds of place whose value is followed."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=ast.Name(id="self"), attr=attribute):
            return f"self.{attribute}"
    return None


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def is_in_super(source: Source | Module, node: ast.AST) -> bool:
    """Whether `node` is an argument of `super(Agent, self)` or of `Thread.__init__(self)`."""
    callee = getattr(source.parent(node), "func", node)
    return callee is not node and (path_of(callee) == "super" or getattr(callee, "attr", "") == "__init__")


def parameters_of(function: Function | ast.Lambda) -> list[ast.arg]:
    arguments = function.args
    starred = [argument for argument in (arguments.vararg, arguments.kwarg) if argument]
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]


def margin_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def comments_in(text: str) -> dict[int, tuple[int, str]]:
    """Each comment's column and text, by line."""
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return {t.start[0]: (t.start[1], t.string.rstrip()) for t in tokens if t.type == tokenize.COMMENT}


class Source:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.text = module.text
        self.tree = module.tree
        self.nodes = list(ast.walk(self.tree))
        self._walked: dict[ast.AST, list[ast.AST]] = {}
        self.lines = module.lines
        self.parent = module.parent
        self.ancestors = module.ancestors
        self.statement_of = module.statement_of

    @cached_property
    def comments(self) -> dict[int, tuple[int, str]]:
        return comments_in(self.text)

    @cached_property
    def has_tabs(self) -> bool:
        return any(isinstance(node, ast.stmt) and "\t" in self.indent_of(node) for node in self.nodes)

    @cached_property
    def functions(self) -> list[Function]:
        return sorted((node for node in self.nodes if isinstance(node, Function)), key=lambda f: f.lineno)

    def walk(self, node: ast.AST) -> list[ast.AST]:
        if node not in self._walked:
            self._walked[node] = list(ast.walk(node))
        return self._walked[node]

    def function_of(self, node: ast.AST) -> Function | ast.Module:
        return next(n for n in self.ancestors(node) if isinstance(n, Function | ast.Module))

    def class_of(self, node: ast.AST) -> ast.ClassDef | None:
        return next((n for n in self.ancestors(node) if isinstance(n, ast.ClassDef)), None)

    def bound_in(self, scope: ast.AST) -> set[str]:
        return self._bound.get(scope, set())

    @cached_property
    def _bound(self) -> dict[ast.AST, set[str]]:
        found: dict[ast.AST, set[str]] = {}
        for name, scopes in self.module.index.bindings.items():
            for scope in scopes:
                found.setdefault(scope, set()).add(name)
        return found

    def home(self, name: ast.Name) -> ast.AST:
        """The scope whose variable `name` is. Builtins count as the module's."""
        bindings = self.module.bindings(name)
        return bindings[0].scope if bindings else self.tree

    def place(self, node: ast.AST) -> tuple[ast.AST, str] | None:
        """The scope and name of `x`, or the class and `self.x`."""
        if isinstance(node, ast.Name):
            return self.home(node), node.id
        owner = self.class_of(node) if (path := path_of(node)) else None
        return (owner, path) if path and owner else None

    @cached_property
    def occurrences(self) -> dict[tuple[ast.AST, str], list[ast.expr]]:
        found: dict[tuple[ast.AST, str], list[ast.expr]] = {}
        for node in self.nodes:
            if isinstance(node, ast.Name | ast.Attribute) and (place := self.place(node)):
                found.setdefault(place, []).append(node)
        return found

    @cached_property
    def attributes(self) -> dict[str, list[ast.Attribute]]:
        found: dict[str, list[ast.Attribute]] = {}
        for node in self.module.nodes(ast.Attribute):
            found.setdefault(node.attr, []).append(node)
        return found

    def is_called(self, node: ast.AST) -> bool:
        return getattr(self.parent(node), "func", None) is node

    def reads(self, name: str) -> bool:
        return name in self._names_read

    @cached_property
    def _names_read(self) -> set[str]:
        return {node.id for node in self.module.nodes(ast.Name) if isinstance(node.ctx, ast.Load)}

    def stores(self, place: tuple[ast.AST, str]) -> list[ast.expr]:
        found = self.occurrences.get(place, [])
        return [node for node in found if not isinstance(getattr(node, "ctx", None), ast.Load)]

    def assigned_to(self, node: ast.AST) -> list[ast.expr | None]:
        """The value of each assignment to `x` or `self.x`. None for one that unpacks, loops or deletes."""
        place = self.place(node)
        return [getattr(self.parent(store), "value", None) for store in self.stores(place)] if place else []

    def definition(self, node: ast.AST) -> Function | ast.ClassDef | None:
        """The one function or class of this module that `f`, `C` or `self.f` names."""
        place = self.place(node)
        if place is None or self.stores(place):
            return None
        bindings = self.module.index.bindings.get(place[1].removeprefix("self."), {}).get(place[0], [])
        return bindings[0].node if len(bindings) == 1 and isinstance(bindings[0].node, DEFINITIONS) else None

    def methods_named(self, name: str, owner: ast.ClassDef | None = None) -> list[Function]:
        return self._methods.get((name, owner), [])

    @cached_property
    def _methods(self) -> dict[tuple[str, ast.AST | None], list[Function]]:
        found: dict[tuple[str, ast.AST | None], list[Function]] = {}
        for function in self.functions:
            if isinstance(owner := self.module.scope_of(function), ast.ClassDef):
                for key in (function.name, owner), (function.name, None):
                    found.setdefault(key, []).append(function)
        return found

    @cached_property
    def classes_storing(self) -> dict[str, list[ast.ClassDef]]:
        """For each `x`, the classes that assign `self.x`."""
        found: dict[str, list[ast.ClassDef]] = {}
        for scope, path in self.occurrences:
            if isinstance(scope, ast.ClassDef) and path.startswith("self.") and self.stores((scope, path)):
                found.setdefault(path.removeprefix("self."), []).append(scope)
        return found

    def references(self, definition: Function | ast.ClassDef) -> list[ast.expr]:
        """Every expression that may name `definition`."""
        if isinstance(self.parent(definition), ast.ClassDef):
            owner = self.parent(definition)
            found = self.attributes.get(definition.name, [])
            return [node for node in found if not path_of(node) or self.class_of(node) is owner]
        return self.occurrences.get((self.function_of(definition), definition.name), [])

    def span(self, node: ast.expr | ast.stmt | ast.keyword | ast.arg) -> range:
        return range(*self.module.span(node))

    def line_start(self, line: int) -> int:
        return min(self.module.line_starts[line - 1], len(self.text))

    def indent_of(self, statement: ast.stmt) -> str:
        return margin_of(self.lines[statement.lineno - 1])

    def code(self, node: ast.expr | ast.stmt, parts: Iterable[tuple[range, Code]] = ()) -> Code:
        """The text of `node` with `parts` put in, its later lines indented as for a top-level statement."""
        margin = re.compile(rf"\n[ \t]{{0,{len(self.indent_of(self.statement_of(node)))}}}")
        span = self.span(node)
        pieces: Code = ()
        position = span.start
        for part, code in sorted(parts, key=lambda item: item[0].start):
            pieces += (margin.sub("\n", self.text[position : part.start]), *code)
            position = part.stop
        return tuple(piece for piece in (*pieces, margin.sub("\n", self.text[position : span.stop])) if piece)

    def replacing(self, node: ast.expr | ast.stmt, *pieces: str | Symbol | range) -> Patch:
        span = self.span(node)
        return Patch(span.start, span.stop, pieces)

    def without(self, items: list[range], index: int) -> range:
        """What to cut from a comma-separated sequence to take out one item."""
        item = items[index]
        following = re.compile(r"\s*,\s*" if index + 1 < len(items) else r"\s*,").match(self.text, item.stop)
        if index + 1 == len(items) and index > 0:
            gap = self.text[items[index - 1].stop : item.start]
            if re.fullmatch(r"\s*,\s*", gap):
                return range(items[index - 1].stop, item.stop)
        return range(item.start, following.end() if following else item.stop)

    def cuts(self, items: list[range], gone: set[int]) -> list[Patch]:
        """Take several items out of a comma-separated sequence."""
        last = max(set(range(len(items))) - gone, default=-1)
        cuts = [self.without(items, index) for index in sorted(gone) if index < last]
        if last + 1 < len(items):
            tail = range(items[last + 1].start, items[-1].stop)
            cuts.append(self.without([*items[: last + 1], tail], last + 1))
        return [Patch(cut.start, cut.stop) for cut in cuts]

    def arguments(self, call: ast.Call) -> list[ast.expr | ast.keyword]:
        return sorted([*call.args, *call.keywords], key=lambda node: self.span(node).start)
