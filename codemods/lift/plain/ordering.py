"""The order of the steps in a function, and the order in which functions are traced."""

from __future__ import annotations

from collections import defaultdict

from codemods.lift.plain.model import (
    Block,
    Decline,
    Point,
    Slice,
    Stage,
    Step,
    Symbol,
)
from codemods.lift.plain.steps import (
    Unit,
    computed_by,
    defines_of,
    downstream,
    point_after,
    steps_of,
    uses_of,
)


def arrange(function: Slice, blocks: list[Block]) -> None:
    """Order a slice: what the losses need under the tape, then all else that only reads, then the effects."""
    block_of = {step: block for block in blocks for step in block.steps}
    units = list(dict.fromkeys(block_of.get(step, step) for step in function.steps))
    ordered: list[Unit] = []

    def need(unit: Unit) -> None:
        if unit not in ordered:
            earlier = [u for u in units if u is not unit and computed_by(u).intersection(uses_of(unit))]
            for other in earlier:
                if not (
                    isinstance(other, Step)
                    and other.is_statement
                    and set(other.defines) & set(defines_of(unit))
                ):
                    need(other)
            ordered.append(unit)

    losses = {step.differentiates for step in function.steps}
    for unit in units:
        if losses.intersection(defines_of(unit)):
            need(unit)
    function.taped = list(ordered)
    if any(step.differentiates for step in steps_of(ordered)):
        raise Decline("a loss depends on an optimizer's gradients", function.runs[0].call)
    effects = downstream(function.steps, [step for step in function.steps if step.effect])
    gradients = downstream(function.steps, [step for step in function.steps if step.differentiates])
    for unit in sorted(units, key=lambda unit: (unit in effects, unit in gradients)):
        need(unit)
    function.rest = ordered[len(function.taped) :]


def check_effects_are_apart(function: Slice, makers: dict[Symbol, list[Step]]) -> None:
    """A statement must not read what an earlier effect has assigned, unless it waited for that effect."""
    steps = steps_of([*function.taped, *function.rest])
    for index, earlier in enumerate(steps):
        if assigned := earlier.assigned:
            waiting = downstream(function.steps, [earlier])
            for step in steps[index + 1 :]:
                if step not in waiting and (assigned - step.assigned) & _read_when_traced(step, makers):
                    raise Decline("an effect would see what another has assigned", step.statement)


def _read_when_traced(step: Step, makers: dict[Symbol, list[Step]]) -> set[Symbol]:
    """The symbols in a step, and those that its optimizer holds, such as the counter of a schedule."""
    found = [piece for piece in step.value if isinstance(piece, Symbol)]
    if ".apply_gradients(" in step.value:
        for symbol in found:
            if symbol.stage is Stage.BUILD:
                found += [each for maker in makers[symbol] for each in maker.uses if each not in found]
    return set(found)


def schedule_traces(slices: list[Slice], built: list[Step]) -> dict[Point, list[Slice | Step]]:
    """Layers make their variables when they are first traced, so whatever reads those has to come later."""
    waiting: dict[Point, list[Slice | Step]] = defaultdict(list)
    for each in sorted(slices, key=lambda each: max((step.time for step in each.steps), default=0)):
        waiting[each.point].append(each)
    late = [step for step in built if step.late]
    for step in late:
        point = point_after(step.body, step.time, step.statement)
        waiting[point].append(step)
        appliers = (
            each
            for each in slices
            for s in each.steps
            if s.effect and s.time < step.time and s.body is step.body
        )
        if any(each.point.time > point.time for each in appliers):
            raise Decline("optimizer slots would be made after the Saver", step.statement)
    missing = {symbol for step in late for symbol in step.defines}
    missing |= {symbol for step in built for symbol in step.defines if symbol.lazy}
    schedule: dict[Point, list[Slice | Step]] = defaultdict(list)
    for point in sorted(waiting, key=lambda point: point.time):
        while waiting[point]:
            ready = [
                (item, left) for item in waiting[point] if (left := _still_missing(item, missing)) is not None
            ]
            if not ready:
                raise Decline("a layer's variables are used, but no run calls the layer", point.statement)
            item, missing = ready[0]
            waiting[point].remove(item)
            schedule[point].append(item)
    return schedule


def _still_missing(item: Slice | Step, missing: set[Symbol]) -> set[Symbol] | None:
    """What does not exist yet after `item`, or None if it needs some of that."""
    for step in [item] if isinstance(item, Step) else steps_of([*item.taped, *item.rest]):
        called = step.layers(called=True)
        if missing & (set(step.uses) - called):
            return None
        missing = missing - called - set(step.defines)
    return None if isinstance(item, Slice) and missing.intersection(item.fetch.leaves) else missing
