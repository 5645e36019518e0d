"""Reaching definitions: which assignments a tensor's name or attribute can have its value from.

They are worked out for each *unit* of building code: a module, a function, or all methods of one class in
the order in which its constructor calls them.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from codemods.analysis.classes import self_name
from codemods.analysis.control_flow import History, Join, Walk, joined
from codemods.analysis.graphs import closure
from codemods.analysis.scopes import COMPREHENSIONS
from codemods.analysis.syntax import is_none, is_stored, walk
from codemods.lift.nodes import (
    LOOPS,
    blocks_of,
    decorated,
    header_of,
    is_self,
    parameters,
    prefixes,
    targets_of,
)
from codemods.lift.refusal import Refusal
from codemods.lift.separate.staging import Staging
from codemods.lift.values.kinds import Class, Instance, lineage

# Where a value is kept: (scope, name), (SELF, attribute) or (COLLECTION, key).
Place = tuple[Hashable, str]
SELF, COLLECTION = "self", "collection"
_DEFINE_NOTHING = (ast.FunctionDef, ast.If, ast.While, ast.Try, ast.Return, ast.Raise)


@dataclass(frozen=True)
class Guard:
    """Code runs only if the test of `branch` came out as `holds`. Tests with equal keys agree."""

    key: Hashable
    holds: bool
    branch: ast.If = field(compare=False)

    def negated(self) -> Guard:
        return Guard(self.key, not self.holds, self.branch)


@dataclass(frozen=True)
class Definition:
    """`node` is what is assigned or changed in place, or a parameter, which has no statement."""

    place: Place
    node: ast.AST
    statement: ast.stmt | None

    @property
    def value(self) -> ast.expr | None:
        """The expression that the place gets, where that is written out."""
        if not isinstance(self.statement, ast.Assign | ast.AnnAssign):
            return None
        targets = getattr(self.statement, "targets", None) or [getattr(self.statement, "target", None)]
        pairs = [(target, self.statement.value) for target in targets]
        for target, value in pairs:
            if target is self.node:
                return value
            if isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List):
                pairs += zip(target.elts, value.elts, strict=False)
        return None


Environment = Mapping[Place, tuple[Definition, ...]]


@dataclass(eq=False)
class Unit:
    """`node` is a module, a function or a class. Its statements are numbered in the order of running."""

    node: ast.AST
    order: dict[ast.stmt, int] = field(default_factory=dict)
    guards: dict[ast.stmt, tuple[Guard, ...]] = field(default_factory=dict)
    before: dict[ast.stmt, Environment] = field(default_factory=dict)
    final: Environment = field(default_factory=dict)
    # For each method, the one from which it is first reached: the constructor, or one that others call.
    entry: dict[ast.AST, ast.AST] = field(default_factory=dict)
    # For each method, the statement that calls it there.
    called_at: dict[ast.AST, ast.stmt] = field(default_factory=dict)
    repeated: dict[ast.AST, ast.AST] = field(default_factory=dict)

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    def attribute(self, name: str) -> tuple[Definition, ...]:
        """What others get under a name: from an object that is built, or a module that is imported."""
        return self.final.get((SELF if self.is_class else self.node, name), ())


class Definitions:
    def __init__(self, staging: Staging) -> None:
        self.staging = staging
        self.program = staging.program
        self._units: dict[ast.AST, Unit] = {}

    # Places

    def place_of(self, node: ast.AST) -> Place | None:
        if isinstance(node, ast.Name):
            bindings = self.program.module_of(node).bindings(node)
            return (bindings[0].scope, node.id) if bindings else None
        if isinstance(node, ast.Attribute) and self.is_self(node.value):
            return SELF, node.attr
        return None

    def is_self(self, node: ast.AST) -> bool:
        bindings = self.program.module_of(node).bindings(node) if isinstance(node, ast.Name) else []
        return bool(bindings) and self.is_method(bindings[0].scope) and is_self(bindings[0].scope, node)

    def is_method(self, function: ast.AST) -> bool:
        if not isinstance(function, ast.FunctionDef) or decorated(function, "staticmethod", "classmethod"):
            return False
        return isinstance(self.program.module_of(function).parent(function), ast.ClassDef)

    def self_name_at(self, node: ast.AST) -> str:
        """What the method that holds a node calls its object. Empty outside a method."""
        scope = self.scope_of(node)
        return self_name(scope) if isinstance(scope, ast.FunctionDef) and self.is_method(scope) else ""

    def on_receiver(self, path: ast.expr, receiver: str) -> str:
        """The text of a path, with `receiver` in place of a method's own object."""
        root = prefixes(path)[0]
        text = ast.unparse(path)
        return receiver + text.removeprefix(ast.unparse(root)) if self.is_self(root) else text

    def scope_of(self, node: ast.AST) -> ast.AST:
        """The module or `def` whose statements hold a node."""
        module = self.program.module_of(node)
        if isinstance(node, ast.arg):
            return module.scope_of(node)
        statement = module.statement_of(node)
        return module.enclosing(statement, ast.FunctionDef, ast.AsyncFunctionDef) or module.tree

    def stores_of(self, node: ast.AST) -> list[ast.AST]:
        """What may give a path another value than its first."""
        module = self.program.module_of(node)
        if isinstance(node, ast.Name):
            bindings = [] if self.staging.is_library(node) else module.bindings(node)
            is_once = len(bindings) == 1 and not module.enclosing(bindings[0].node, *LOOPS)
            return [] if is_once else [binding.node for binding in bindings]
        if not isinstance(node, ast.Attribute):
            return [node]
        found = [*self.stores_of(node.value), *self.program.flow.stores(None, node.attr)]
        for owner in self.program.flow.of(node.value):
            targets = self.program.flow.stores(owner, node.attr) if isinstance(owner, Instance) else set()
            if len(targets) > 1 or not all(map(self._is_in_a_constructor, targets)):
                found += targets
        return found

    def _is_in_a_constructor(self, target: ast.AST) -> bool:
        scope = self.scope_of(target)
        is_own = isinstance(target, ast.Attribute) and self.is_self(target.value)
        return is_own and getattr(scope, "name", "") == "__init__"

    # Units

    def units_of(self, scope: ast.AST) -> list[Unit]:
        """A method is in the unit of every class that inherits it."""
        if not self.is_method(scope):
            return [self.unit(scope)]
        module = self.program.module_of(scope)
        owner = module.parent(scope)
        assert isinstance(owner, ast.ClassDef)
        units = [self.unit(cls.node) for cls in self._concrete(Class(module, owner))]
        return [unit for unit in units if scope in unit.entry] or [self.unit(owner)]

    def units_held_by(self, node: ast.AST) -> list[Unit]:
        """Those of the objects that an expression may hold, or that of the module which it names."""
        named = self.program.module_of(node).definition(node)
        if named and isinstance(named.node, ast.Module) and named.module in self.program.modules:
            return [self.unit(named.node)]
        classes = {value.of for value in self.program.flow.of(node) if isinstance(value, Instance)}
        concrete = classes & self._constructed or {sub for cls in classes for sub in self._concrete(cls)}
        return [
            self.unit(cls.node)
            for cls in sorted(concrete, key=lambda cls: (cls.node.lineno, cls.module.path))
        ]

    def _concrete(self, base: Class) -> list[Class]:
        found = [cls for cls in self._constructed if base in lineage(cls)]
        return sorted(found, key=lambda cls: (cls.node.lineno, cls.node.name, cls.module.path)) or [base]

    @cached_property
    def _constructed(self) -> set[Class]:
        callees = (self.program.flow.of(call.func) for _, call in self.program.nodes(ast.Call))
        return {value for values in callees for value in values if isinstance(value, Class)}

    def unit(self, node: ast.AST) -> Unit:
        if node not in self._units:
            self._units[node] = _Walk(self, Unit(node)).whole()
        return self._units[node]

    # Reads

    def reaching(self, unit: Unit, node: ast.AST) -> tuple[Unit, list[Definition]]:
        """The definitions of a name or of `self.x` that is read in `unit`, and the unit that has them."""
        place = self.place_of(node)
        if place is None:
            return unit, []
        statement = self.statement_in(unit, node)
        scope = place[0]
        if isinstance(scope, (*COMPREHENSIONS, ast.Lambda, ast.ClassDef)):
            return unit, []
        if scope == SELF and not unit.is_class:
            method = self.program.module_of(node).bindings(node.value)[0].scope  # type: ignore[attr-defined]
            outer = self.units_of(method)[0]
            return outer, list(outer.final.get(place, ()))
        if scope == SELF or (statement and scope is self.scope_of(statement)):
            found = (unit.before[statement] if statement else unit.final).get(place, ())
            if not found and statement and isinstance(statement, ast.FunctionDef):
                found = unit.final.get(place, ())
            return unit, list(found)
        assert isinstance(scope, ast.AST)
        outer = unit if scope in unit.entry else self.units_of(scope)[0]
        return outer, self._from_outside(outer, place, node)

    def _from_outside(self, outer: Unit, place: Place, node: ast.AST) -> list[Definition]:
        """What a function sees of a variable around it: what that holds wherever the function is called."""
        callers = self.program.functions_reaching([node])
        statements = [
            statement
            for statement in outer.order
            if any(self.program.callees(inner) & callers for inner in header_of(statement))
        ]
        seen = {outer.before[statement].get(place, ()) for statement in statements} - {()}
        if len(seen) > 1:
            raise Refusal(node, f"`{place[1]}` holds another tensor at each call: pass it as an argument")
        if found := next(iter(seen), None) or outer.final.get(place):
            return list(found)
        bindings = self.program.module_of(node).index.bindings[place[1]][place[0]]  # type: ignore[index]
        if len(bindings) > 1 or any(self.scope_of(binding.node) is not place[0] for binding in bindings):
            raise Refusal(node, f"`{place[1]}` gets its tensor in another function: return it from there")
        return []

    def statement_in(self, unit: Unit, node: ast.AST) -> ast.stmt | None:
        module = self.program.module_of(node)
        around = (outer for outer in (node, *module.ancestors(node)) if outer in unit.order)
        return next(around, None)


@dataclass(eq=False)
class _Moment(Environment):
    """The definitions of each place at one moment of a walk, in the order of running."""

    history: History
    moment: int
    numbers: dict[Definition, int]

    def __getitem__(self, place: Place) -> tuple[Definition, ...]:
        current = self.history.at(self.moment, place)
        if found := current and joined(current):
            return tuple(sorted(found, key=lambda definition: self.numbers.get(definition, 0)))
        raise KeyError(place)

    def __iter__(self) -> Iterator[Place]:
        places = dict.fromkeys(definition.place for definition in self.numbers)
        return (place for place in places if place in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Walk(Walk):
    """Goes through a unit, and into each method of its object where that is first called."""

    def __init__(self, definitions: Definitions, unit: Unit) -> None:
        super().__init__(definitions.program.module_of(unit.node))
        self.definitions = definitions
        self.staging = definitions.staging
        self.program = definitions.program
        self.unit = unit
        self.guards: tuple[Guard, ...] = ()
        self.methods: list[ast.FunctionDef] = []
        self.visible: list[ast.FunctionDef] = []
        self.entry: ast.AST = unit.node
        self._history = History()
        # Each definition, numbered in the order of running.
        self._made: dict[Definition, int] = {}

    def whole(self) -> Unit:
        node = self.unit.node
        if isinstance(node, ast.ClassDef):
            self._class(node)
        else:
            self._function(node)
        self.unit.final = dict(self._now())
        return self.unit

    def _now(self) -> Environment:
        return _Moment(self._history, self._history.record(self.state), self._made)

    def _class(self, node: ast.ClassDef) -> None:
        classes = lineage(Class(self.program.module_of(node), node))
        everything = [part for cls in classes for part in cls.node.body if self.definitions.is_method(part)]
        self.methods = [method for method in everything if isinstance(method, ast.FunctionDef)]
        visible = {method.name: method for method in reversed(self.methods)}
        self.visible = [method for method in self.methods if visible[method.name] is method]
        called = {
            callee for method in self.visible for inner in walk(method) for callee in self._callees(inner)
        }

        def rank(method: ast.FunctionDef) -> tuple[bool, bool, bool]:
            stores = (inner for inner in self.staging.reached_by(method) if isinstance(inner, ast.Attribute))
            builds = any(
                isinstance(inner.ctx, ast.Store) and self.staging.is_in_graph(inner) for inner in stores
            )
            return method.name != "__init__", not builds, method in called

        for method in sorted(self.visible, key=rank):
            if method not in self.unit.entry:
                self.entry, earlier = method, dict(self.state or {})
                self._function(method)
                # No one knows whether and when a method is called that the constructor does not call.
                if method.name != "__init__":
                    self.state = self.merge([earlier, self.state])

    def _callees(self, node: ast.AST) -> list[ast.FunctionDef]:
        """The methods of this same object that a call runs."""
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
            return []
        if self.definitions.is_self(node.func.value):
            return [method for method in self.visible if method.name == node.func.attr]
        is_super = isinstance(node.func.value, ast.Call) or (
            node.args and self.definitions.is_self(node.args[0])
        )
        return [method for method in self.methods if is_super and method in self.program.callees(node)]

    def _function(self, function: ast.AST) -> None:
        self.unit.entry[function] = self.entry
        for parameter in parameters(function) if isinstance(function, ast.FunctionDef) else ():
            self._set(Definition((function, parameter.arg), parameter, None))
        outer = self.module, self.guards, self.returns, self.loops
        self.module, self.returns, self.loops = self.program.module_of(function), [], []
        self.block(function.body)  # type: ignore[attr-defined]
        self.state = self.merge([*self.returns, self.state]) or dict(self._history.last)
        self.module, self.guards, self.returns, self.loops = outer

    def statement(self, node: ast.stmt) -> None:
        """A `return` in a loop or a `try` is no condition for what follows those."""
        guards = self.guards
        super().statement(node)
        if isinstance(node, ast.For | ast.While | ast.Try):
            self.guards = guards

    def read(self, step: ast.AST) -> None:
        if not isinstance(step, ast.stmt):
            return
        for call, method in self._calls(step):
            if method not in self.unit.entry:
                self.unit.called_at[method] = step
                self._function(method)
            elif self.unit.entry[method] is self.entry:
                self.unit.repeated[method] = call
            if self.loops:
                self.unit.repeated[method] = call
        self.unit.order.setdefault(step, len(self.unit.order))
        self.unit.guards[step] = self.guards
        self.unit.before[step] = self._now()

    def bind(self, step: ast.AST) -> None:
        for definition, is_a_change in self._definitions_at(step):
            self._set(definition, is_a_change)

    def defined_in(self, code: list[ast.AST]) -> Iterator[tuple[Place, Definition]]:
        for step in closure(code, self._steps_within):
            yield from ((definition.place, definition) for definition, _ in self._definitions_at(step))

    def conditional(self, node: ast.If) -> None:
        start, outer, key, ends = self.state, self.guards, self._key(node), []
        for holds, block in ((True, node.body), (False, node.orelse)):
            self.guards = (*outer, Guard(key, holds, node))
            if (end := self.branch(start, block)) is not None:
                ends.append((end, self.guards))
        self.state = self.merge([end for end, _ in ends])
        has_returned = len(ends) == 1 and any(isinstance(inner, ast.Return) for inner in walk(node))
        self.guards = ends[0][1] if has_returned else outer

    def _key(self, branch: ast.If) -> Hashable:
        reads = self.staging.static_reads(branch.test)
        has_calls = any(isinstance(node, ast.Call) for node in walk(branch.test))
        if has_calls or any(map(self.definitions.stores_of, reads)):
            return branch
        names = (node for node in walk(branch.test) if isinstance(node, ast.Name))
        scopes = [self.definitions.place_of(name) for name in names if not self.definitions.is_self(name)]
        return ast.dump(branch.test), tuple(scopes)

    def _calls(self, statement: ast.stmt) -> list[tuple[ast.AST, ast.FunctionDef]]:
        calls = header_of(statement) if self.unit.is_class else ()
        return [(call, method) for call in calls for method in self._callees(call)]

    def _steps_within(self, step: ast.AST) -> list[ast.AST]:
        """The statements of its blocks, and of the methods that it is the first to call."""
        if not isinstance(step, ast.stmt) or isinstance(step, ast.FunctionDef | ast.ClassDef):
            return []
        methods = (method.body for _, method in self._calls(step) if method not in self.unit.entry)
        return [inner for block in (*blocks_of(step), *methods) for inner in block]

    def _definitions_at(self, step: ast.AST) -> Iterator[tuple[Definition, bool]]:
        """What a statement itself defines, each with whether it only adds to what is there."""
        if isinstance(step, ast.FunctionDef):
            yield Definition((self.definitions.scope_of(step), step.name), step, step), False
        if not isinstance(step, ast.stmt) or isinstance(step, _DEFINE_NOTHING):
            return
        for target in walk(step.target) if isinstance(step, ast.For) else targets_of(step):
            if is_stored(target) and (place := self.definitions.place_of(target)):
                yield Definition(place, target, step), False
        for base in () if isinstance(step, ast.For) else self.staging.mutated(step):
            if place := self.definitions.place_of(base):
                yield Definition(place, base, step), True
        for key in () if blocks_of(step) else self.staging.produced_by(step):
            yield Definition((COLLECTION, key), step, step), True

    def _set(self, definition: Definition, is_a_change: bool = False) -> None:
        self._made.setdefault(definition, len(self._made))
        if self.state is not None:
            known = self.state.get(definition.place) if is_a_change else None
            self.state[definition.place] = Join([known, definition]) if known else definition


def without_none(definitions: Iterable[Definition]) -> list[Definition]:
    """`self.loss = None` only says that a tensor will follow."""
    return [definition for definition in definitions if not is_none(definition.value)]
