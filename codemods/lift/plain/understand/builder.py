"""The state of the walk through a module, and the one way in which steps are added to the program."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from codemods.analysis.scopes import bound_name
from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import (
    Body,
    Code,
    Decline,
    Function,
    Point,
    Program,
    Stage,
    Step,
    Symbol,
    has_a_seed,
    imported,
    sketch,
    symbols_of,
)
from codemods.lift.plain.source import Source, path_of
from codemods.lift.plain.understand.call_graph import CallGraph
from codemods.lift.plain.understand.changes import Changes
from codemods.lift.plain.understand.graph import LOSSES, Entry, Graph, Saved
from codemods.lift.plain.understand.sessions import Sessions
from codemods.lift.plain.understand.values import LAZY, Kind, Value, container, is_tuple, literal

MAX_STEPS = 600
_PLAIN = literal(None)
_READ_LOSSES = frozenset(("losses.get_total_loss", "GraphKeys.LOSSES"))
_FIELD = re.compile(r"\{\w+\}")


@dataclass
class Frame:
    """The values of one scope's names, or of a class's attributes."""

    values: dict[str, Value] = field(default_factory=dict)
    # Names that held a part of the graph while something could already run, and were then assigned again.
    unsteady: set[str] = field(default_factory=set)
    exposed: set[str] = field(default_factory=set)
    instances: set[str] = field(default_factory=set)  # names of objects that this scope constructed
    inlined: bool = False
    _fresh: list[str] = field(default_factory=list)  # set since the last exposure

    def set(self, name: str, value: Value | None) -> None:
        if name in self.exposed:
            self.unsteady.add(name)
        self.values.pop(name, None)
        if value is not None:
            self.values[name] = value
            self._fresh.append(name)

    def expose(self) -> None:
        self.exposed |= {name for name in self._fresh if not self.values.get(name, _PLAIN).is_plain}
        self._fresh.clear()


@dataclass
class Cursor:
    """Where the walk is. Reading a constructor in the middle of a body takes a cursor of its own."""

    body: Body
    statement: ast.stmt
    last_built: ast.stmt | None = None  # the last graph statement since anything could run
    may_have_run: bool = False
    may_have_returned: bool = False
    helpers: list[Function] = field(default_factory=list)  # that are being inlined
    after: frozenset[Symbol] = frozenset()
    guarded: bool = False  # in code that runs conditionally or repeatedly, where no step can be added
    eager: bool = False  # in a variable's initial value
    comments: list[str] = field(default_factory=list)  # that wait for a step to stand above
    receivers: set[str] | None = None  # in a run, where other objects' tensors can be named


@dataclass
class Construction:
    """What a constructor adds to the graph each time, and which of its calls have been accounted for."""

    body: Body
    collections: dict[str, list[Entry]]
    saved: list[Saved]
    adopted: set[ast.Call] = field(default_factory=set)


@dataclass
class Lives:
    """Which bodies make variables and open sessions. `lifetimes` checks these once all have been read."""

    # Bodies that make variables by name, and whether all of those are in the body's own graph.
    makers: dict[Body, bool] = field(default_factory=dict)
    singular: set[Body] = field(default_factory=set)  # would name or find other variables if they ran twice
    stateful: set[Body] = field(default_factory=set)  # make any variables, also Keras's and slots
    readers: set[Body] = field(default_factory=set)  # ask for the variables that another one made
    saving: set[Body] = field(default_factory=set)  # have a Saver of everything
    resets: set[Body] = field(default_factory=set)  # begin by resetting the default graph
    filtered_by: set[tuple[Body, str]] = field(default_factory=set)  # parameters that filter collections
    made_by: dict[Body, Body] = field(default_factory=dict)  # a constructor, and the body that calls it
    opened_in: dict[ast.AST, Body] = field(default_factory=dict)  # for each session
    initialized_in: list[Body] = field(default_factory=list)
    makes_variables_late: bool = False  # after something may have run


class Builder:
    """`evaluate` and `execute` are handed in because they call each other: a call inlines statements."""

    at: Cursor

    def __init__(
        self,
        source: Source,
        evaluate: Callable[[Builder, ast.expr], Value],
        execute: Callable[[Builder, list[ast.stmt]], Value | None],
    ) -> None:
        self.evaluate, self.execute = evaluate, execute
        self.source = source
        self.module = source.module
        self.program = Program()
        self.graph = Graph()
        self.changes = Changes(source)
        self.sessions = Sessions(source, self.program)
        self.tensorflow_names = vocabulary.graph_names(self.module)
        self.calls = CallGraph(source, self.sessions, self.tensorflow_names)
        self.follows_losses = not _READ_LOSSES.isdisjoint(self.tensorflow_names.values()) or any(
            node.value == LOSSES and isinstance(source.parent(node), ast.Call)
            for node in self.module.nodes(ast.Constant)
        )
        self.differentiates = any(
            name == "gradients" or name in vocabulary.OPTIMIZERS for name in self.tensorflow_names.values()
        )
        self.lives = Lives()
        self.frames: dict[ast.AST, Frame] = {}
        self.constructions: dict[Function, Construction] = {}
        self.passed: dict[tuple[Function, str], dict[ast.Call, Value]] = {}  # built objects, as arguments
        self.listings: dict[Symbol, Symbol | None] = {}  # traced lists of variables, and their built copies
        self.twins: dict[Symbol, Value] = {}  # what a Keras input or output is, if it is fed or fetched
        self.taken_for_plain: set[ast.Attribute] = set()  # attributes of objects that are not known
        self.averaged: dict[Symbol, int] = {}  # when each moving average was applied
        self.read: set[ast.AST] = set()
        self.inlined: set[Function] = set()
        self.kept: set[Function] = set()
        self.feed_keys: list[ast.expr] = []
        self.imported_names = {bound_name(alias) for alias in self.module.nodes(ast.alias)}
        self.graph_opened_in: Body | None = None
        self._clock = itertools.count(1)
        self._last_drawn = 0
        self._changed_by_calls: frozenset[str] = frozenset()

    def now(self) -> int:
        return next(self._clock)

    def frame(self, scope: ast.AST) -> Frame:
        return self.frames.setdefault(scope, Frame())

    @contextmanager
    def moved(self, **changes: object) -> Iterator[None]:
        before = {name: getattr(self.at, name) for name in changes}
        vars(self.at).update(changes)
        try:
            yield
        finally:
            vars(self.at).update(before)

    def is_own(self, scope: ast.AST) -> bool:
        return scope in (self.at.body.node, self.at.body.owner) or self.frame(scope).inlined

    def known(self, node: ast.AST) -> Value | None:
        """What is known of the name or attribute that `node` reads."""
        place = self.source.place(node)
        if place is None:
            return None
        scope, name = place
        frame = self.frame(scope)
        if self.is_own(scope):
            return frame.values.get(name)
        if name in frame.unsteady:
            raise Decline(f"{name} holds different things at different times", node)
        value = frame.values.get(name)
        if value and value.field:
            return None
        if value and value.is_plain and (len(self.source.stores(place)) > 1 or value.items is not None):
            return None
        return value

    def python(self, node: ast.expr) -> Value:
        """A reading of one of the program's own names, as it is now."""
        path = path_of(node) or ""
        home = self.source.home(node) if isinstance(node, ast.Name) else None
        if home is not self.at.body.node and home and path in self.source.bound_in(self.at.body.node):
            raise Decline(f"{path} means something else where this helper is called", node)
        body = self.at.body if home is self.at.body.node else None
        return Value(Kind.PYTHON, (Symbol(path, Stage.PYTHON, body, self.now()),), atomic=True)

    def note_call(self, call: ast.Call) -> None:
        """Plain Python is called in the building code, and may change what has been read so far."""
        if not self.at.guarded:
            self._changed_by_calls |= self.changes.of_a_call(call)

    def note_held(self, code: Code) -> None:
        """A layer keeps its settings, and makes its variables from them only when it is traced."""
        for piece, following in zip(code, (*code[1:], ""), strict=False):
            if isinstance(piece, Symbol) and not sketch((following,)).startswith((".", "(")):
                self.at.body.held.append(piece)

    def end_stretch(self) -> None:
        """Something may run next, so what has been built so far has to be traced by now."""
        if self.at.last_built:
            self.at.body.points.append(Point(self.at.last_built, self.now()))
            self.at.last_built = None

    def touch_variables(self, node: ast.AST) -> None:
        """Note that this body makes variables or reads collections, so that its order matters."""
        if self.sessions.graphs and self.graph_opened_in is None:
            raise Decline("there are several graphs", node)
        body = self.at.body
        self.lives.makers[body] = self.lives.makers.get(body, True) and self.graph_opened_in is body

    def collect(self, key: str, name: str | None, value: Value | None) -> None:
        if self.at.may_have_returned and self.at.body.owner:
            raise Decline("which variables an object has depends on the running program", self.at.statement)
        self.graph.collections.setdefault(key, []).append(Entry(name, value, self.at.body))

    def symbol(self, hint: str, stage: Stage) -> Symbol:
        name = re.sub(r"\W+", "_", _FIELD.sub("", hint)).strip("_")
        name = name if name.isidentifier() else f"value_{name}"
        return Symbol(name, stage, self.at.body, self.now(), scope=_FIELD.sub("", self.graph.scope.name))

    def add(self, stage: Stage, value: Value, target: Code = ()) -> Step:
        if self.at.guarded:
            raise Decline("the graph's shape depends on the running program", self.at.statement)
        if len(self.program.steps) > MAX_STEPS:
            raise Decline("the graph is too large to spell out", self.at.statement)
        if value.drawn is not None:
            if value.drawn < self._last_drawn:
                raise Decline("Python calls would change their order", self.at.statement)
            self._last_drawn = value.drawn
        if stage is Stage.BUILD:
            self._compute_eagerly(value.code)
        step = Step(
            stage,
            self.at.body,
            self.now(),
            self.at.statement,
            value.code,
            target,
            after=self.at.after if stage is Stage.TRACE else frozenset(),
            effect=value.effect,
            as_loop=value.as_loop,
            defines=tuple(symbols_of(target)),
        )
        self.program.steps.append(step)
        if value.drawn is not None and self._changed_by_calls:
            for changes in (step.body.changes, step.body.mutations):
                changes.append((self.now(), self._changed_by_calls))
            self._changed_by_calls = frozenset()
        return step

    def _compute_eagerly(self, code: Code) -> None:
        """Move out of the trace the tensors that an initial value is made of."""
        for symbol in symbols_of(code):
            if symbol.stage is Stage.FEED or (
                symbol.stage is Stage.TRACE and symbol.body is not self.at.body
            ):
                raise Decline("something that is built once depends on a tensor", self.at.statement)
            if symbol.stage is Stage.TRACE:
                for step in self.steps_of(symbol):
                    if (
                        step.effect
                        or step.after
                        or any(used.lazy for used in step.uses)
                        or len(step.defines) > 1
                    ):
                        raise Decline("something that is built once depends on a tensor", self.at.statement)
                    step.stage = Stage.BUILD
                    step.value = drawn_afresh(step.value) if has_a_seed(step.value) else step.value
                    self._compute_eagerly(step.value)
                symbol.stage = Stage.BUILD
                self.program.eager_tensors.add(symbol)

    def steps_of(self, symbol: Symbol) -> list[Step]:
        return [step for step in self.program.steps if symbol in step.defines]

    def define(self, value: Value, hint: str, stage: Stage | None = None) -> Value:
        """Give `value` a step of its own, and return it as a symbol."""
        stage = stage or (Stage.TRACE if value.is_traced else Stage.BUILD)
        symbol = self.symbol(hint, stage)
        symbol.lazy = value.kind in LAZY and not value.has_weights
        if value.kind in LAZY:
            self.lives.stateful.add(self.at.body)
            self.note_held(value.code)
        if stage is Stage.TRACE and value.lists_variables and not self.at.after:
            self.listings[symbol] = None
        step = self.add(stage, value, (symbol,))
        step.optional = value.drawn is None and value.kind not in (Kind.VARIABLE, Kind.SAVER, Kind.SYMBOLIC)
        return replace(value, code=(symbol,), atomic=True, drawn=None, as_loop=())

    def bound(self, value: Value, hint: str) -> Value:
        """`value` in a form that can be used many times and is computed once."""
        if value.atomic:
            return value
        if value.items is None or not (value.is_traced or value.is_plain) or value.kind is Kind.VARIABLES:
            return self._with_members(value, hint) if value.items else self.define(value, hint)
        if value.is_plain and not value.firm:
            return replace(self.define(value, hint), items=None)
        keys = value.keys or range(len(value.items))
        items = [self.bound(item, f"{hint}_{key}") for item, key in zip(value.items, keys, strict=True)]
        return replace(container(items, value.keys, is_tuple=is_tuple(value)), atomic=True)

    def _with_members(self, value: Value, hint: str) -> Value:
        """Bind a list or dict of variables. Those that were made for it are made inside it again."""
        items = value.items or ()
        if not all(item.atomic for item in items):
            raise Decline("a container mixes variables with computed values", self.at.statement)
        fresh = [item.symbol for item in items if item.kind is Kind.VARIABLE and item.symbol]
        steps = self.program.steps[-len(items) :]
        inside = [step.defines for step in steps] == [(s,) for s in fresh] and len(fresh) == len(items)
        if not inside or any(symbol.depth is not None for symbol in fresh):
            return self.define(value, hint)
        del self.program.steps[-len(items) :]
        made = {step.defines[0]: step.value for step in steps}
        code = tuple(
            p
            for piece in value.code
            for p in (made.get(piece, (piece,)) if isinstance(piece, Symbol) else (piece,))
        )
        whole = self.define(replace(value, code=code), hint, Stage.BUILD)
        self.program.steps[-1].optional = False
        for symbol, key in zip(fresh, value.keys or range(len(items)), strict=True):
            symbol.member_of = (*whole.code, "[", *literal(key).code, "]")
        return whole

    def name(self, value: Value, hint: str) -> None:
        """Let the user's name for `value` be its name in the output, unless it has a better one."""
        symbol, depth = value.symbol, len(self.at.helpers)
        if symbol is None or symbol.body is not self.at.body or symbol.stage in (Stage.PYTHON, Stage.IMPORT):
            return
        if symbol.depth is None or (symbol.depth > depth and not symbol.pinned):
            for each in filter(None, (symbol, symbol.spec)):
                each.hint, each.depth, each.second_choice = hint, depth, each.second_choice or each.hint

    def operand(self, value: Value) -> Value:
        """`value` as a part of an expression on tensors, which may be traced more than once."""
        if value.kind is Kind.SCHEDULE:
            return Value(Kind.TENSOR, (*self.bound(value, "rate").code, "()"))
        if value.kind is Kind.SYMBOLIC and value.symbol in self.twins:
            twin = self.twins[value.symbol]
            if twin.symbol and twin.symbol.depth is None:
                twin.symbol.hint = value.symbol.hint
            return twin
        if value.partial or value.kind not in _OPERANDS:
            raise Decline("this use of a part of the graph is not understood", self.at.statement)
        if value.kind is Kind.CONTAINER:
            if value.drawn is not None:
                raise Decline("a container mixes tensors with Python calls", self.at.statement)
            for item in value.items or ():
                if self.operand(item) is not item:
                    raise Decline("a schedule or a Keras tensor is kept in a container", self.at.statement)
        if value.drawn is not None and not self.at.eager:
            return self.define(replace(value, items=None), "value")
        return value


def drawn_afresh(code: Code) -> Code:
    """Outside a graph, ops with equal seeds share one sequence. In TF1 each began its own."""
    return (imported("tfshim.eager.variables.afresh"), "(lambda: ", *code, ")")


_OPERANDS = (Kind.PYTHON, Kind.TENSOR, Kind.VARIABLE, Kind.VARIABLES, Kind.CONTAINER)
