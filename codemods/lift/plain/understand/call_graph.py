"""Which of the module's functions lead to which, worked out once."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Function
from codemods.lift.plain.source import Source, path_of
from codemods.lift.plain.understand.sessions import Sessions
from codemods.lift.syntax import argument_values

# A function, or the name of a method, which stands for every method of that name.
Vertex = Function | str


class CallGraph:
    def __init__(self, source: Source, sessions: Sessions, names: dict[ast.AST, str]) -> None:
        self._source, self._sessions, self._names = source, sessions, names
        self._uses_keras = not vocabulary.KERAS.isdisjoint(names.values())
        self.named: dict[Function, list[Function]] = {}  # for certain
        self._certain: dict[Vertex, list[Vertex]] = {}
        self._possible: dict[Vertex, list[Vertex]] = {}
        for function in source.functions:
            found = dict.fromkeys(map(source.definition, source.walk(function)))
            self.named[function] = [each for each in found if isinstance(each, Function)]
            for callee in self.named[function]:
                self._certain.setdefault(callee, []).append(function)
            for vertex in dict.fromkeys(filter(None, map(self.target, source.walk(function)))):
                self._possible.setdefault(vertex, []).append(function)
            if isinstance(source.parent(function), ast.ClassDef):
                self._possible.setdefault(function, []).append(function.name)
        self.making_ops = self._leading_to(self._makes_an_op, self._certain)
        self.mentioning_tensorflow = self.making_ops | self._leading_to(names.__contains__, self._certain)
        self.running = self._leading_to(self._uses_a_session, self._possible)

    def target(self, node: ast.AST) -> Vertex | None:
        """What may be called through this name or attribute."""
        found = self._source.definition(node)
        if isinstance(found, ast.ClassDef):
            return next(iter(self._source.methods_named("__init__", found)), None)
        if found is None and isinstance(node, ast.Attribute) and node.attr != "__init__":
            return None if self._source.module.resolve(node) else node.attr
        return found

    def callers_first(self) -> list[Function]:
        """Each function after those that may call it, as far as cycles allow, and else as in the source."""
        order: list[Function] = []
        seen: set[Vertex] = set()
        # Of a cycle, what is visited first comes last.
        starts = sorted(self._source.functions, key=lambda function: function in self.running)
        pending: list[tuple[Vertex, bool]] = [(function, False) for function in reversed(starts)]
        while pending:
            vertex, callers_are_done = pending.pop()
            if callers_are_done and not isinstance(vertex, str):
                order.append(vertex)
            elif vertex not in seen:
                seen.add(vertex)
                pending += [(vertex, True), *((each, False) for each in self._possible.get(vertex, ()))]
        return order

    def _leading_to(
        self, wanted: Callable[[ast.AST], bool], callers: dict[Vertex, list[Vertex]]
    ) -> set[Vertex]:
        source = self._source
        return _closure((f for f in source.functions if any(map(wanted, source.walk(f)))), callers)

    def _makes_an_op(self, node: ast.AST) -> bool:
        if node in self._names:
            return self._names[node] not in vocabulary.HOUSEKEEPING
        # A data frame's `assign` takes only keywords.
        assigns = isinstance(node, ast.Call) and getattr(node.func, "attr", "") in vocabulary.ASSIGNS
        return assigns and bool(getattr(node, "args", ()))

    def is_run(self, node: ast.AST) -> bool:
        """Whether `node` may run something, going by its looks."""
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
            return False
        if node in self._sessions.passings and (path_of(node.func) or node.func.attr in vocabulary.SAVING):
            return False  # a method of the module's own
        if node.func.attr in vocabulary.SAVING:
            return any(map(self._sessions.holds, argument_values(node)))
        return node.func.attr in ("run", "eval") and not self._source.module.resolve(node.func)

    def may_lead_to_a_run(self, node: ast.AST) -> bool:
        return self._starts_a_thread(node) or self.target(node) in self.running

    def _starts_a_thread(self, node: ast.AST) -> bool:
        return getattr(node, "attr", "") == "start" and "threading" in self._source.module.packages

    def _uses_a_session(self, node: ast.AST) -> bool:
        if self.is_run(node):
            names = (self._names.get(each, "") for each in ast.walk(node))
            return not any("variables" in name and name in vocabulary.HOUSEKEEPING for name in names)
        method = getattr(node, "attr", "")
        implicit = method == "load" or (self._uses_keras and method in vocabulary.KERAS_RUNS)
        return (
            (implicit and not self._source.module.resolve(node))
            or self._names.get(node) == "train.global_step"
            or self._starts_a_thread(node)
        )


def _closure(start: Iterable[Vertex], edges: dict[Vertex, list[Vertex]]) -> set[Vertex]:
    pending = list(start)
    found = set(pending)
    while pending:
        fresh = set(edges.get(pending.pop(), ())) - found
        found |= fresh
        pending += fresh
    return found
