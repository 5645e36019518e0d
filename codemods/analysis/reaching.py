"""Within one scope: which bindings of a variable reach which of its reads.

A read has one definition, as in SSA form: a binding, or a `Join` of the definitions on several paths.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from codemods.analysis.control_flow import STEPS, Join, Walk, joined
from codemods.analysis.graphs import closure
from codemods.analysis.memo import once_per_text
from codemods.analysis.module import Module
from codemods.analysis.refs import names_spelled
from codemods.analysis.scopes import COMPREHENSIONS, Binding


@dataclass
class _Chains:
    """For one module, as far as it was asked about: each read's definition, and the reverse."""

    definitions: dict[ast.AST, ast.AST] = field(default_factory=dict)
    readers: dict[ast.AST, list[ast.AST]] = field(default_factory=lambda: defaultdict(list))

    def link(self, definition: ast.AST, read: ast.AST) -> None:
        self.definitions[read] = definition
        self.readers[definition].append(read)

    def extend(self, join: Join, parts: Iterable[ast.AST]) -> Join:
        for part in parts:
            join.parts.append(part)
            self.readers[part].append(join)
        return join


@once_per_text
def _chains(module: Module) -> _Chains:
    return _Chains()


def definition_of(module: Module, name: ast.Name) -> ast.AST | None:
    """The binding or the join that a read gets its value from; None for a builtin or a star import."""
    definitions = _chains(module).definitions
    if name not in definitions and (bindings := module.bindings(name)):
        _link_variable(module, bindings[0].scope, name.id)
    return definitions.get(name)


def readers_of(module: Module, definition: ast.AST) -> list[ast.AST]:
    """The reads and the joins that a binding or a join reaches directly."""
    if name := bound_by(definition):
        _link_variable(module, module.index.scope_bound_in(name, definition), name)
    return _chains(module).readers.get(definition, [])


def reaching(module: Module, name: ast.Name) -> list[Binding]:
    """The bindings whose value a name can hold here, in the order of the source."""
    bindings, first = module.bindings(name), definition_of(module, name)
    if first is None:
        return bindings
    nodes = sorted(joined(first), key=_position)
    return [Binding(name.id, node, bindings[0].scope) for node in nodes]


def reached_by(module: Module, binding: ast.AST) -> list[ast.Name]:
    """The reads in this module that can get the value of a binding."""
    found = closure(
        readers_of(module, binding), lambda node: readers_of(module, node) if isinstance(node, Join) else ()
    )
    return sorted((node for node in found if isinstance(node, ast.Name)), key=_position)


def bound_by(node: ast.AST) -> str | None:
    """The variable that a target, a parameter, an import or a definition binds."""
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return getattr(node, "id", None) or getattr(node, "arg", None) or getattr(node, "name", None)


def _position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


@once_per_text
def _reads_by_scope(module: Module, identifier: str) -> dict[ast.AST, list[ast.Name]]:
    table = defaultdict(list)
    for name in names_spelled(module, identifier):
        is_read = type(name.ctx) is ast.Load or isinstance(module.parent(name), ast.AugAssign)
        if is_read and (bindings := module.bindings(name)):
            table[bindings[0].scope].append(name)
    return table


def reads_of_variable(module: Module, scope: ast.AST, identifier: str) -> list[ast.Name]:
    """Every read of a scope's variable, whichever binding it sees. `x += 1` is one."""
    return _reads_by_scope(module, identifier).get(scope, [])


@once_per_text
def _link_variable(module: Module, scope: ast.AST, identifier: str) -> None:
    chains = _chains(module)
    bindings = [binding.node for binding in module.index.bindings[identifier][scope]]
    if len(bindings) > 1:
        _walk_scope(module, scope)
    # What the walk leaves open, such as a read in an inner function, may see any binding.
    if reads := [
        read for read in reads_of_variable(module, scope, identifier) if read not in chains.definitions
    ]:
        whole = bindings[0] if len(bindings) == 1 else chains.extend(Join(), bindings)
        for read in reads:
            chains.link(whole, read)


@once_per_text
def _rebound(module: Module) -> dict[ast.AST, list[list[Binding]]]:
    """For each scope, the bindings of each variable that has several."""
    table = defaultdict(list)
    for by_scope in module.index.bindings.rebound():
        for scope, bindings in by_scope.items():
            if len(bindings) > 1:
                table[scope].append(bindings)
    return table


@once_per_text
def _walk_scope(module: Module, scope: ast.AST) -> None:
    if isinstance(scope, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        _Walk(module, scope).block(scope.body)


class _Walk(Walk):
    """Its places are the scope's variables that have several bindings."""

    def __init__(self, module: Module, scope: ast.AST) -> None:
        super().__init__(module)
        self.scope, self.chains = scope, _chains(module)
        self.reads: dict[ast.AST, list[ast.Name]] = defaultdict(list)
        self.binds: dict[ast.AST, list[Binding]] = defaultdict(list)
        # For each step, all the bindings in it and in its blocks.
        self.within: dict[ast.AST, list[Binding]] = defaultdict(list)
        for bindings in _rebound(module)[scope]:
            if all(self._is_in_order(binding.node) for binding in bindings):
                self._track(bindings)
        self.bind(scope)

    def _path(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node and what holds it, within the scope."""
        while node is not self.scope:
            yield node
            node = self.module.index.parents[node]

    def _is_in_order(self, binding: ast.AST) -> bool:
        """False for what binds at a time that the walk cannot tell: `global`, `:=`, a `finally`."""
        parent = self.module.parent
        if self.module.scope_of(binding) is not self.scope or isinstance(parent(binding), ast.NamedExpr):
            return False
        return not any(node in getattr(parent(node), "finalbody", ()) for node in self._path(binding))

    def _step_of(self, node: ast.AST) -> ast.AST:
        return next((outer for outer in self._path(node) if isinstance(outer, STEPS)), self.scope)

    def _track(self, bindings: list[Binding]) -> None:
        for binding in bindings:
            self.binds[self._step_of(binding.node)].append(binding)
            for outer in self._path(binding.node):
                if isinstance(outer, STEPS):
                    self.within[outer].append(binding)
        for read in reads_of_variable(self.module, self.scope, bindings[0].name):
            scope = self.module.scope_of(read)
            while isinstance(scope, COMPREHENSIONS):
                scope = self.module.scope_of(scope)
            if scope is self.scope:
                self.reads[self._step_of(read)].append(read)

    def read(self, step: ast.AST) -> None:
        for read in self.reads.get(step, ()):
            if self.state and read.id in self.state:
                self.chains.link(self.state[read.id], read)

    def bind(self, step: ast.AST) -> None:
        if self.state is not None:
            self.state.update((binding.name, binding.node) for binding in self.binds.get(step, ()))

    def defined_in(self, code: list[ast.AST]) -> Iterator[tuple[str, ast.AST]]:
        return ((binding.name, binding.node) for step in code for binding in self.within.get(step, ()))

    def extend(self, join: Join, parts: Iterable[ast.AST]) -> Join:
        return self.chains.extend(join, parts)
