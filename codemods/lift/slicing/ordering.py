"""The order of the statements in a function: all that only reads, with the tape first, and then the effects.

So a loss that is fetched beside its training step is the loss before the step, as it was in a session.
"""

import ast
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from codemods.analysis import flow
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import walk
from codemods.lift.nodes import end_position, statements_in, targets_of
from codemods.lift.refusal import Refusal
from codemods.lift.separate.definitions import COLLECTION, Place
from codemods.lift.separate.steps import Step, Steps, differentiated
from codemods.lift.slicing.conditions import guard_effects
from codemods.lift.slicing.slices import Slice

# A step, or the call of a method of another object, by that object's name.
Item = Step | str


@dataclass(frozen=True)
class Order:
    """The first `taped` items run under the gradient tape."""

    items: list[Item]
    taped: int
    gradients: list[ast.Call]
    is_persistent: bool


def has_effect(steps: Steps, made: Slice) -> bool:
    own = any(_changes_state(steps, step) for step in (*made.steps, *made.roots))
    return own or any(has_effect(steps, call) for calls in made.calls.values() for call in calls)


def _changes_state(steps: Steps, step: Step) -> bool:
    return any(map(steps.staging.is_effect, (*steps.calls_of(step), *steps.own_nodes(step))))


def written_by(steps: Steps, step: Step) -> set[Place]:
    """The places that a step assigns or changes."""
    if isinstance(step.node, ast.FunctionDef):
        return {(steps.definitions.scope_of(step.node), step.node.name)}
    statements = [] if isinstance(step.node, ast.expr) else statements_in(step.node)
    targets = [node for inner in statements for node in (*targets_of(inner), *steps.staging.mutated(inner))]
    return set(filter(None, map(steps.definitions.place_of, targets)))


def order_of(steps: Steps, made: Slice) -> Order:
    items: list[Item] = [*made.foreign, *sorted(made.steps, key=lambda step: _time(made, step))]
    everything = [*made.steps, *(root for root in made.roots if root not in made.steps)]
    needs = {
        step: _calls_needed(made, steps.reads(step)) | made.needs.get(step, set()) for step in everything
    }
    items = _needed_first(items, needs)
    _check_nothing_is_repeated(steps, made)
    after = {step: needs[step] | earlier for step, earlier in _overwritten(steps, made, items)}

    effects = {item for item in items if _is_effect(steps, made, item)}
    if len([item for item in effects if isinstance(item, str)]) > 1:
        raise Refusal(made.roots[0].node, "this run updates two objects at once: give each a run of its own")
    guard_effects(steps, made, [item for item in items if isinstance(item, Step) and item in effects])
    late, waiting = _downstream(items, after, effects), _downstream(items, needs, effects)
    for item in items:
        if item in late - waiting and isinstance(item, Step) and _computes(steps, item):
            raise Refusal(
                item.node, "this reuses a name of an update that the same run makes: give it another"
            )

    gradients = [(step, call) for step in everything for call in _own_gradients(steps, step)]
    losses = {item for step, call in gradients for item in _losses(steps, made, step, call, needs[step])}
    for root in made.roots:
        if root in losses and root not in items:
            raise Refusal(
                root.node, "this takes gradients in a loop inside the run: give the result a name first"
            )
    taped = _upstream(items, after, losses)
    items.sort(key=lambda item: (item in late, item not in taped))
    count = max((index + 1 for index, item in enumerate(items) if item in taped), default=0)
    is_nested = any(step in items[:count] for step, _ in gradients)
    is_repeated = any(steps.is_deferred(call, step.node) for step, call in gradients)
    return Order(
        items, count, [call for _, call in gradients], len(gradients) > 1 or is_nested or is_repeated
    )


def all_steps(made: Slice) -> list[Step]:
    """Those of a slice and of all that it calls. One that is computed twice is there twice."""
    called = [calls[0] for calls in made.calls.values()] + [passed.source for passed in made.passed.values()]
    return [*made.steps, *(step for call in called for step in all_steps(call))]


def _check_nothing_is_repeated(steps: Steps, made: Slice) -> None:
    """A tensor is computed again for each object that uses it, which only a pure one allows."""
    _check_objects_share_nothing(steps, made)
    if not made.passed:
        return
    fed = {origin.definition.statement for argument in made.feeds for origin in argument.origins}
    inner = [step for passed in made.passed.values() for step in all_steps(passed.source)]
    own = [call for step in made.steps for call in steps.gradients_in(step.node)]
    by_tensors = any(steps.staging.tensor_reads(source) for call in own for source in call.args[1:2])
    for step, count in Counter(all_steps(made)).items():
        is_impure = steps.staging.is_random(step.node) or _changes_state(steps, step)
        if (count > 1 and (is_impure or (by_tensors and step in made.steps))) or (
            step in inner and step.statement in fed
        ):
            raise Refusal(
                step.node,
                "one run needs this tensor both here and in an object that it was passed to: feed it",
            )


def _check_objects_share_nothing(steps: Steps, made: Slice) -> None:
    """Those behind the objects that a run names may be any of these, and two names may be of one object."""
    named = [calls[0] for calls in made.calls.values()]
    behind = Counter(step for call in named for calls in call.calls.values() for step in all_steps(calls[0]))
    owners = [
        (_makers_of(steps, made.foreign[name][0].value), calls[0]) for name, calls in made.calls.items()
    ]
    for (makers, call), (others, _) in itertools.combinations(owners, 2):
        behind.update(list(call.steps) if makers & others else [])
    for step, count in behind.items():
        is_repeated = count > 1 or any(step in other.steps for other in (made, *named))
        if is_repeated and (steps.staging.is_random(step.node) or _changes_state(steps, step)):
            raise Refusal(
                step.node,
                "one run needs this through two objects, and would do it twice: run each apart, and feed it",
            )


def _makers_of(steps: Steps, owner: ast.expr) -> set[ast.AST]:
    """The calls that may have made an object. Each call of a function is taken to make its own."""
    unit = steps.definitions.units_of(steps.definitions.scope_of(owner))[0]
    values = {origin.definition.value for origin in steps.origins.of(unit, owner)}
    if values and all(isinstance(value, ast.Call) for value in values):
        return set(filter(None, values))
    return {origin.node for origin in flow.origins(Ref(steps.program.module_of(owner), owner))}


def _time(made: Slice, step: Step) -> tuple[int, int, bool, tuple[int, int]]:
    """The statements of the code around a unit come before its own."""
    unit = made.steps[step]
    depth = getattr(unit.node, "col_offset", -1)
    return (
        depth,
        unit.order.get(step.statement, len(unit.order)),
        not step.is_expression,
        end_position(step.node),
    )


def _needed_first(items: list[Item], needs: dict[Step, set[Item]]) -> list[Item]:
    ordered: dict[Item, None] = {}

    def place(item: Item, open_items: frozenset[Item]) -> None:
        if item not in ordered and item not in open_items:
            earlier = needs[item] if isinstance(item, Step) else set()
            for other in sorted(earlier - ordered.keys(), key=items.index):
                place(other, open_items | {item})
            ordered[item] = None

    for item in items:
        place(item, frozenset())
    return list(ordered)


def _calls_needed(made: Slice, reads: list[ast.expr]) -> set[Item]:
    return {receiver for receiver, foreign in made.foreign.items() if set(foreign) & set(reads)}


def _overwritten(steps: Steps, made: Slice, items: list[Item]) -> Iterator[tuple[Step, set[Item]]]:
    """For each step, the earlier ones that use a name which it assigns, or a collection that it adds to.

    Those before the previous assignment are left out: that one follows them already.
    """
    users: dict[Place, set[Item]] = {}
    for step in (item for item in items if isinstance(item, Step)):
        assigned = written_by(steps, step)
        added_to = {(COLLECTION, key) for key in steps.staging.produced_by(step.node)}
        yield step, {other for place in assigned | added_to for other in users.get(place, ())}
        for place in _read_by(steps, made, step):
            users.setdefault(place, set()).add(step)
        users.update((place, {step}) for place in assigned)


def _read_by(steps: Steps, made: Slice, step: Step) -> set[Place]:
    own = steps.own_nodes(step)
    places = {made.places.get(node) or steps.definitions.place_of(node) for node in own}  # type: ignore[call-overload]
    keys = filter(None, map(steps.staging.collection_read_by, own))
    return {*filter(None, places), *((COLLECTION, key) for key in keys)}


def _is_effect(steps: Steps, made: Slice, item: Item) -> bool:
    if isinstance(item, str):
        return any(has_effect(steps, call) for call in made.calls.get(item, ()))
    return _changes_state(steps, item)


def _computes(steps: Steps, step: Step) -> bool:
    return not _changes_state(steps, step) and any(map(steps.staging.is_operation, steps.own_nodes(step)))


def _own_gradients(steps: Steps, step: Step) -> list[ast.Call]:
    own = set(steps.own_nodes(step))
    return [call for call in steps.gradients_in(step.node) if call in own]


def _losses(steps: Steps, made: Slice, step: Step, call: ast.Call, needs: set[Item]) -> set[Item]:
    """The items that compute what a call differentiates."""
    loss = differentiated(steps.staging, call)
    inside = set(walk(loss))
    if any(map(steps.staging.is_operation, inside)) and not any(part.node is loss for part in step.parts):
        return {step}
    if any(
        isinstance(node, ast.Name) and node not in made.places
        for node in inside
        if steps.staging.is_per_step(node)
    ) and not any(part.node is loss for part in step.parts):
        return {step} if isinstance(step.node, ast.For) or steps.is_deferred(call, step.node) else needs
    places = {made.places[node] for node in inside if node in made.places}
    if places & written_by(steps, step) and isinstance(step.node, ast.For):
        return {step}
    return {
        item
        for item in needs
        if (
            inside.intersection(made.foreign[item])
            if isinstance(item, str)
            else item.node is loss or places & written_by(steps, item)
        )
    }


def _downstream(items: list[Item], edges: dict[Step, set[Item]], seeds: set[Item]) -> set[Item]:
    found = set(seeds)
    for item in items:
        if isinstance(item, Step) and edges[item] & found:
            found.add(item)
    return found


def _upstream(items: list[Item], edges: dict[Step, set[Item]], seeds: set[Item]) -> set[Item]:
    found = set(seeds)
    for item in reversed(items):
        if item in found and isinstance(item, Step):
            found |= edges[item]
    return found
