"""The second stage: one slice of the steps for each distinct run, and blocks for what slices share."""

from __future__ import annotations

import ast
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from codemods.lift.plain.blocks import shared_blocks
from codemods.lift.plain.model import (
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
from codemods.lift.plain.ordering import arrange, check_effects_are_apart, schedule_traces
from codemods.lift.plain.source import Source
from codemods.lift.plain.steps import (
    point_after,
)

_NEVER = sys.maxsize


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
    blocks = shared_blocks(found)
    for each in found:
        arrange(each, blocks)
        check_effects_are_apart(each, makers)
    built, exposed = _needed_build_steps(program, makers, found)
    _check_exposed(exposed, found)
    return Sliced(found, blocks, built, exposed, schedule_traces(found, built))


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
    point = point_after(body, latest, run.call)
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
    until = point_after(step.body, step.time, step.statement).time if step.late else step.time
    for symbol in step.uses:
        if not step.late and any(maker.late for maker in makers[symbol]):
            raise Decline("a layer's weights are used before they exist", step.statement)
        if symbol.body and symbol.body is not step.body and symbol.body.owner:
            raise Decline("another object's variables are used", step.statement)
        if step.body.is_changed(symbol, until):
            raise Decline(f"{symbol.hint} changes before it is used", step.statement)
