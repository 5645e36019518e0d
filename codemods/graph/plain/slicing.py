"""The second stage: one slice of the steps for each distinct run, and blocks for what slices share."""

from __future__ import annotations

import ast
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from codemods.graph.plain.model import (
    TAPE,
    Block,
    Body,
    Decline,
    Point,
    Program,
    Run,
    Slice,
    Stage,
    Step,
    Symbol,
    has_a_seed,
    symbols_of,
)
from codemods.graph.plain.source import Source

_MIN_SHARED_STEPS = 2
_NEVER = sys.maxsize
Unit = Step | Block


@dataclass(frozen=True)
class Sliced:
    slices: list[Slice]
    blocks: list[Block]
    built: list[Step]  # the build steps that are needed
    exposed: dict[Symbol, int]  # what is read from outside its body's functions, and from when
    schedule: dict[Point, list[Slice | Step]]  # the order of traces and late steps at each point


def slice_program(source: Source, program: Program) -> Sliced:
    makers: dict[Symbol, list[Step]] = defaultdict(list)
    for step in program.steps:
        for symbol in step.defines:
            makers[symbol].append(step)
    slices: dict[object, Slice] = {}
    for run in sorted(program.runs, key=lambda run: (run.call.lineno, run.call.col_offset)):
        made = _slice(source, program, makers, run)
        key = run.fetch.code, frozenset(run.fetch.leaves), frozenset(made.parameters)
        slices.setdefault(key, made).runs.append(run)
    found = list(slices.values())
    _check_seeds(found)
    blocks = _shared_blocks(found)
    for each in found:
        _arrange(each, blocks)
        _check_effects_are_apart(each, makers)
    built, exposed = _needed_build_steps(program, makers, found)
    _check_exposed(exposed, found)
    return Sliced(found, blocks, built, exposed, _schedule(found, built))


def _slice(source: Source, program: Program, makers: dict[Symbol, list[Step]], run: Run) -> Slice:
    needed: set[Step] = set()
    reached: dict[Symbol, None] = {}
    pending = [*run.fetch.leaves, *symbols_of(run.fetch.code)]
    while pending:
        for symbol in symbols_of((pending.pop(),)):
            if symbol in reached or symbol is TAPE:
                continue
            reached[symbol] = None
            if symbol in program.eager_tensors:
                raise Decline("an initial value is also computed in runs", run.call)
            if symbol.stage is Stage.TRACE or (symbol.stage is Stage.FEED and symbol not in run.feeds):
                if not makers[symbol]:
                    raise Decline(f"{symbol.hint} may be needed, but is not fed", run.call)
                needed.update(makers[symbol])
                pending += [used for step in makers[symbol] for used in step.uses]
    steps = [step for step in program.steps if step in needed]
    parameters = sorted(
        (feed for feed, value in run.feeds.items() if feed in reached or _must_pass(run, value)),
        key=lambda s: s.time,
    )
    symbols = [
        symbol for symbol in (*reached, *parameters) if symbol.stage in (Stage.BUILD, Stage.FEED, Stage.TRACE)
    ]
    body = _body_of(source, run, steps, symbols)
    latest = max([s.time for s in steps if s.body is body] + [s.time for s in symbols if s.body is body])
    point = _point_after(body, latest, run.call)
    _check_settings(body, point, reached, run)
    return Slice(body, point, run.fetch, parameters, steps, [])


def _must_pass(run: Run, value: ast.expr) -> bool:
    """A feed that the fetches do not need is left out, unless computing it may do something."""
    return run.whole_feed is not None or any(
        isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(value)
    )


def _body_of(source: Source, run: Run, steps: list[Step], symbols: list[Symbol]) -> Body:
    bodies = {step.body for step in steps if step.stage is Stage.TRACE}
    body = bodies.pop() if bodies else max(symbols, key=lambda symbol: symbol.time).body
    if bodies or body is None:
        raise Decline("a run joins graphs that are built in different places", run.call)
    around = [body.node, *source.ancestors(body.node)]
    if any(s.body is not body and (not s.body or s.body.owner or s.body.node not in around) for s in symbols):
        raise Decline("a run joins graphs that are built in different places", run.call)
    inside = source.class_of(run.call) is body.owner
    if body.owner and run.receiver in ("", "self") and not inside:
        raise Decline("whose graph is run is not known", run.call)
    if not body.owner and body.node not in source.ancestors(run.call):
        raise Decline("a function would be out of reach", run.call)
    return body


def _point_after(body: Body, time: int, node: ast.AST) -> Point:
    point = next((point for point in body.points if point.time >= time), None)
    if point is None:
        raise Decline("there is no place to trace a function", node)
    return point


def _check_settings(body: Body, point: Point, symbols: Iterable[Symbol], run: Run) -> None:
    changed = [symbol for symbol in (*symbols, *body.closed_over) if body.is_changed(symbol, point.time)]
    changed += [symbol for symbol in body.held if body.is_changed(symbol, point.time, in_place=True)]
    if changed:
        raise Decline(f"{changed[0].hint} may change before the function is traced", run.call)


def _check_seeds(slices: list[Slice]) -> None:
    """An op with a seed of its own draws one sequence, which two functions would each start again."""
    seeded = Counter(step for each in slices for step in each.steps if has_a_seed(step.value))
    for step, count in seeded.items():
        if count > 1:
            raise Decline("several runs draw from one seeded op", step.statement)


def _shared_blocks(slices: list[Slice]) -> list[Block]:
    """Steps that exactly the same slices need have no other step between them, so they can be one call."""
    users: dict[Step, list[Slice]] = defaultdict(list)
    for each in slices:
        ordered = [
            s for s in each.steps if s.effect or s.differentiates or not _follows_its_layers(s, each.steps)
        ]
        tainted = _downstream(each.steps, ordered)
        for step in each.steps:
            if step.stage is Stage.TRACE and step.value and step not in tainted:
                users[step].append(each)
    groups: dict[tuple[Slice, ...], list[Step]] = defaultdict(list)
    for step, found in users.items():
        groups[tuple(found)].append(step)
    blocks = []
    for needing, steps in groups.items():
        if len(needing) < 2 or len(steps) < _MIN_SHARED_STEPS:
            continue
        steps = [step for step in needing[0].steps if step in steps]
        inside = {symbol: None for step in steps for symbol in step.defines}
        outside = {
            symbol
            for each in needing
            for step in each.steps
            if step not in steps
            for symbol in (*symbols_of(step.value), *step.defines)
        }
        outside |= {symbol for each in needing for symbol in symbols_of(each.fetch.code)}
        inputs = {
            s: None
            for step in steps
            for s in step.uses
            if s.stage in (Stage.FEED, Stage.TRACE) and s not in inside
        }
        outputs = [symbol for symbol in inside if symbol in outside] or [*steps[-1].defines]
        point = min((each.point for each in needing), key=lambda point: point.time)
        blocks.append(Block(steps, sorted(inputs, key=lambda s: s.time), outputs, point))
    return blocks


def _follows_its_layers(step: Step, steps: list[Step]) -> bool:
    """Whether a step that reads the variables of layers needs those layers' outputs anyway."""
    return all(
        step in _downstream(steps, [other for other in steps if layer in other.layers(called=True)])
        for layer in step.layers(called=False)
    )


def uses_of(unit: Unit) -> list[Symbol]:
    return unit.inputs if isinstance(unit, Block) else unit.uses


def defines_of(unit: Unit) -> Sequence[Symbol]:
    return unit.outputs if isinstance(unit, Block) else unit.defines


def steps_of(units: Iterable[Unit]) -> list[Step]:
    return [step for unit in units for step in (unit.steps if isinstance(unit, Block) else [unit])]


def _computed_by(unit: Unit) -> set[Symbol]:
    return {symbol for step in steps_of([unit]) for symbol in step.defines}


def _downstream(steps: list[Step], seeds: list[Step]) -> set[Step]:
    found, symbols = set(seeds), {symbol for step in seeds for symbol in step.defines}
    for step in steps:
        if symbols.intersection(step.uses):
            found.add(step)
            symbols.update(step.defines)
    return found


def _arrange(function: Slice, blocks: list[Block]) -> None:
    """Order a slice: what the losses need under the tape, then all else that only reads, then the effects."""
    block_of = {step: block for block in blocks for step in block.steps}
    units = list(dict.fromkeys(block_of.get(step, step) for step in function.steps))
    ordered: list[Unit] = []

    def need(unit: Unit) -> None:
        if unit not in ordered:
            earlier = [u for u in units if u is not unit and _computed_by(u).intersection(uses_of(unit))]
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
    effects = _downstream(function.steps, [step for step in function.steps if step.effect])
    gradients = _downstream(function.steps, [step for step in function.steps if step.differentiates])
    for unit in sorted(units, key=lambda unit: (unit in effects, unit in gradients)):
        need(unit)
    function.rest = ordered[len(function.taped) :]


def _check_effects_are_apart(function: Slice, makers: dict[Symbol, list[Step]]) -> None:
    """A statement must not read what an earlier effect has assigned, unless it waited for that effect."""
    steps = steps_of([*function.taped, *function.rest])
    for index, earlier in enumerate(steps):
        if assigned := earlier.assigned:
            waiting = _downstream(function.steps, [earlier])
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


def _needed_build_steps(
    program: Program, makers: dict[Symbol, list[Step]], slices: list[Slice]
) -> tuple[list[Step], dict[Symbol, int]]:
    wanted: set[Symbol] = set()
    exposed: dict[Symbol, int] = {}

    def want(symbols: Iterable[Symbol]) -> None:
        for symbol in symbols:
            wanted.add(symbol.attribute_of or symbol)
            if symbol.attribute_of:
                exposed[symbol.attribute_of] = _NEVER

    want([*program.pinned, *program.exposed])
    exposed |= {symbol: time for symbol, time in program.exposed.items() if not symbol.attribute_of}
    for each in slices:
        want(symbol for step in each.steps for symbol in step.uses)
        want([*symbols_of(each.fetch.code), *(feed.spec for feed in each.parameters if feed.spec)])
    needed: set[Step] = set()
    count = -1
    while count != len(needed):  # a constructor may have been read after the code that uses its object
        count = len(needed)
        for step in reversed(program.steps):
            is_wanted = not step.optional or any(s in wanted or s.pinned for s in step.defines)
            if step.stage is Stage.BUILD and is_wanted and step not in needed:
                needed.add(step)
                want(step.uses)
                _check_build_step(step, makers)
    return [step for step in program.steps if step in needed], exposed


def _check_exposed(exposed: dict[Symbol, int], slices: list[Slice]) -> None:
    """A layer has variables only once a function that calls it has been traced."""
    for symbol, time in exposed.items():
        earlier = (each for each in slices if each.body is symbol.body and each.point.time <= time)
        if symbol.lazy and not any(symbol in s.layers(called=True) for each in earlier for s in each.steps):
            raise Decline(f"the variables of {symbol.hint} are used before any run calls it")


def _check_build_step(step: Step, makers: dict[Symbol, list[Step]]) -> None:
    until = _point_after(step.body, step.time, step.statement).time if step.late else step.time
    for symbol in step.uses:
        if not step.late and any(maker.late for maker in makers[symbol]):
            raise Decline("a layer's weights are used before they exist", step.statement)
        if symbol.body and symbol.body is not step.body and symbol.body.owner:
            raise Decline("another object's variables are used", step.statement)
        if step.body.is_changed(symbol, until):
            raise Decline(f"{symbol.hint} changes before it is used", step.statement)


def _schedule(slices: list[Slice], built: list[Step]) -> dict[Point, list[Slice | Step]]:
    """Layers make their variables when they are first traced, so whatever reads those has to come later."""
    waiting: dict[Point, list[Slice | Step]] = defaultdict(list)
    for each in sorted(slices, key=lambda each: max((step.time for step in each.steps), default=0)):
        waiting[each.point].append(each)
    late = [step for step in built if step.late]
    for step in late:
        point = _point_after(step.body, step.time, step.statement)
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
