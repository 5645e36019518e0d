"""Turns each run into a function: whose tensors it fetches, and which runs share one."""

from __future__ import annotations

import ast
import enum
from collections.abc import Sequence
from dataclasses import dataclass, field

from codemods.analysis.syntax import walk
from codemods.lift.nodes import is_inside, targets_of
from codemods.lift.refusal import Refusal
from codemods.lift.separate.definitions import Guard, Unit
from codemods.lift.separate.steps import FETCH, Step
from codemods.lift.slicing.feeds import Fed, Feed, Feeds
from codemods.lift.slicing.ordering import Order, has_effect, order_of
from codemods.lift.slicing.placement import Placement, Position
from codemods.lift.slicing.slicer import make_slice
from codemods.lift.slicing.slices import Slice


class Purpose(enum.Enum):
    RUN = enum.auto()
    # An untraced method or function, which the function of another object or module calls.
    CALLED = enum.auto()
    # Traced only so that an optimizer makes its slots where TF1 made them.
    SLOTS = enum.auto()
    # An untraced function in the place of a tensor that is passed to an object.
    PASSED = enum.auto()
    # An untraced function that is run once, for the specs of tensors that only a tape can give.
    DESCRIBED = enum.auto()


@dataclass(eq=False)
class Function:
    """It is made after `anchor`, or before it. A method is defined in the class of that statement."""

    slice: Slice
    order: Order
    purpose: Purpose
    parameters: list[Fed]
    # What it returns: the fetch, some of its elements, or nothing.
    results: list[ast.expr]
    anchor: ast.stmt
    is_before: bool
    is_method: bool
    # The tests that have to hold for it to be made, and do not stand around the anchor.
    conditions: Sequence[Guard]
    name: str = ""
    # Those that have to share its name: the same function in other subclasses.
    twins: list[Function] = field(default_factory=list)


@dataclass(frozen=True)
class Request:
    """`site` wants the values of `fetches`, and of those returns `results`."""

    site: ast.expr
    fetches: list[ast.expr]
    results: list[ast.expr]
    feed: Feed
    takes_all_feeds: bool = False
    # It has to be made where it stands, as by `K.function`.
    is_in_place: bool = False


class Functions:
    def __init__(self, feeds: Feeds) -> None:
        self.feeds = feeds
        self.steps = feeds.steps
        self.staging = self.steps.staging
        self.definitions = self.steps.definitions
        self.program = self.steps.program
        self.placement = Placement(feeds)
        self.all: list[Function] = []
        self.called: dict[Slice, Function] = {}
        self.passed = feeds.passed
        self._known: dict[object, Function] = {}

    def for_request(self, request: Request) -> tuple[str, Function]:
        """The function, and the object that has it at the site if it is a method."""
        roots = [self.steps.step(fetch, FETCH) for fetch in request.fetches]
        receiver, units = self._home(request, roots)
        by_input = request.feed.is_by_input
        fed = None if by_input else request.feed.fed
        slices = [make_slice(self.feeds, unit, receiver, roots, fed, by_input) for unit in units]
        found = self._distinct([self._for_run(request, made) for made in slices])
        if len(found) > 1 and not all(function.is_method for function in found):
            raise Refusal(
                request.site, "subclasses build this in different ways: run it in a method of its own"
            )
        return receiver if found[0].is_method or slices[0].is_of_a_module else "", self._registered(found)

    def for_an_argument(self, value: ast.expr, parameter: ast.arg) -> None:
        """The object gets a function of the placeholders that the tensor needs."""
        unit = self.feeds.unit_of(value)
        made = make_slice(
            self.feeds, unit, self.definitions.self_name_at(value), [self.steps.step(value, FETCH)], None
        )
        site = self.program.module_of(value).statement_of(value)
        self.placement.check_it_can_precede(value, made)
        known = self.passed.setdefault(parameter, made)
        assert isinstance(known, Slice)
        if [fed.origins for fed in known.used] != [fed.origins for fed in made.used] or has_effect(
            self.steps, made
        ):
            raise Refusal(
                value,
                f"the callers give `{parameter.arg}` tensors of different inputs: pass a function instead",
            )
        self._registered(
            [self._function(made, Purpose.PASSED, made.used, [value], Position(site, is_before=True))]
        )

    def for_a_description(self, step: Step) -> None:
        """Code that runs once needs the specs of the gradients that a statement assigns."""
        targets = targets_of(step.statement)
        is_plain = isinstance(step.node, ast.Assign) and all(map(self.definitions.place_of, targets))
        if not is_plain or self.steps.updates_in(step):
            raise Refusal(
                step.node,
                "variables, summaries or shapes are taken from this gradient, which only a run has: "
                "assign it in a statement of its own, outside any loop",
            )
        made = self._slice_of(step)
        self.all.append(self._function(made, Purpose.DESCRIBED, made.used, targets, Position(step.statement)))
        self._register_calls(made)

    def for_slots(self, update: Step) -> None:
        made = self._slice_of(update)
        self.all.insert(0, self._function(made, Purpose.SLOTS, made.feeds, [], Position(update.statement)))
        self._register_calls(made)

    def _slice_of(self, step: Step) -> Slice:
        unit = self.feeds.unit_of(step.node)
        receiver = self.definitions.self_name_at(step.node)
        return make_slice(self.feeds, unit, receiver, [step], None, self.feeds.by_input)

    def _distinct(self, found: list[Function]) -> list[Function]:
        distinct = list({frozenset(function.slice.steps): function for function in reversed(found)}.values())
        owners = [self.program.module_of(f.anchor).enclosing(f.anchor, ast.ClassDef) for f in distinct]
        if len(set(owners)) < len(owners):
            raise Refusal(
                found[0].slice.roots[0].node,
                "a base class builds on tensors that its subclasses make in different ways: "
                "have them return those from a method that takes its inputs as arguments",
            )
        used = {fed for function in distinct for fed in function.parameters}
        for function in distinct:
            function.parameters = [fed for fed in function.slice.feeds if fed in used]
        return distinct[::-1]

    def _registered(self, found: list[Function]) -> Function:
        key = tuple(map(self._identity, found))
        if key not in self._known:
            self._known[key], found[0].twins = found[0], found[1:]
            self.all += found
            for function in found:
                self._register_calls(function.slice)
        return self._known[key]

    def _identity(self, function: Function) -> object:
        made = function.slice
        prefix = f"{made.receiver}." if made.receiver else "\0"
        results = tuple(ast.unparse(result).replace(prefix, "self.") for result in function.results)
        fetches = tuple(ast.unparse(root.node).replace(prefix, "self.") for root in made.roots)
        has_own_steps = any(step.statement is made.roots[0].statement for step in made.steps)
        steps = fetches if has_own_steps or not function.results else frozenset(made.steps)
        feeds = frozenset((fed.name, fed.origins) for fed in function.parameters)
        if function.purpose is Purpose.PASSED or made.roots[0].node in self.program.flow.deferred:
            return function
        watched = frozenset(read.attr for read in made.watched)
        return function.purpose, function.anchor, function.is_method, results, steps, feeds, watched

    def _register_calls(self, made: Slice) -> None:
        for calls in made.calls.values():
            found = [self._for_a_call(call) for call in calls]
            used = {fed.name for function in found for fed in function.parameters}
            for function in found:
                function.parameters = [fed for fed in function.slice.feeds if fed.name in used]
            first = self._registered(self._distinct(found))
            self.called.update(dict.fromkeys(calls, first))

    # Whose function it is

    def _home(self, request: Request, roots: list[Step]) -> tuple[str, list[Unit]]:
        """The object that has all that is fetched, if there is one, and the units to slice."""
        scope = self.definitions.scope_of(request.site)
        own_units = self.definitions.units_of(scope)
        reads = [read for root in roots for read in self.staging.tensor_reads(root.node)]
        owners = {ast.unparse(read.value): read.value for read in reads if isinstance(read, ast.Attribute)}
        is_of_objects = bool(reads) and all(isinstance(read, ast.Attribute) for read in reads)
        if is_of_objects and len(owners) == 1 and not request.is_in_place:
            ((receiver, owner),) = owners.items()
            units = [] if self.definitions.is_self(owner) else self.definitions.units_held_by(owner)
            has_calls = any(isinstance(node, ast.Call) for node in walk(owner))
            if units and not has_calls and self.placement.can_move(roots, receiver):
                return receiver, units
        if own_units[0].is_class:
            assert isinstance(scope, ast.FunctionDef)
            return scope.args.args[0].arg, own_units
        return "", own_units

    def _for_run(self, request: Request, made: Slice) -> Function:
        wanted = set(made.used)
        parameters = [
            fed for fed in made.feeds if fed in wanted or request.takes_all_feeds or _does_something(fed)
        ]
        position = self.placement.of_a_run(made, parameters, request.site, request.is_in_place)
        return self._function(made, Purpose.RUN, parameters, request.results, position)

    def _function(
        self,
        made: Slice,
        purpose: Purpose,
        parameters: list[Fed],
        results: list[ast.expr],
        position: Position,
    ) -> Function:
        return Function(made, order_of(self.steps, made), purpose, parameters, results, *position)

    def _for_a_call(self, made: Slice) -> Function:
        last = max(
            [*(step.statement for step in made.steps), *made.prerequisites],
            key=lambda s: made.unit.order.get(s, -1),
        )
        if last not in made.unit.order:
            raise Refusal(
                made.roots[0].node, "this attribute is no tensor of its object: use the tensor's own name"
            )
        results = [root.node for root in made.roots if isinstance(root.node, ast.expr)]
        if made.is_of_a_module:
            module = self.program.module_of(last)
            last = next(statement for statement in module.tree.body if is_inside(last, statement))
        return self._function(
            made, Purpose.CALLED, made.used, results, Position(last, False, made.unit.is_class)
        )


def _does_something(fed: Fed) -> bool:
    """A feed that is not needed is left out, unless computing its value may do something."""
    return fed.value is None or any(isinstance(node, ast.Call | ast.NamedExpr) for node in walk(fed.value))
