"""How steps and blocks depend on one another."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from codemods.lift.plain.model import (
    Block,
    Body,
    Decline,
    Point,
    Step,
    Symbol,
)

Unit = Step | Block


def uses_of(unit: Unit) -> list[Symbol]:
    return unit.inputs if isinstance(unit, Block) else unit.uses


def defines_of(unit: Unit) -> Sequence[Symbol]:
    return unit.outputs if isinstance(unit, Block) else unit.defines


def steps_of(units: Iterable[Unit]) -> list[Step]:
    return [step for unit in units for step in (unit.steps if isinstance(unit, Block) else [unit])]


def computed_by(unit: Unit) -> set[Symbol]:
    return {symbol for step in steps_of([unit]) for symbol in step.defines}


def downstream(steps: list[Step], seeds: list[Step]) -> set[Step]:
    found, symbols = set(seeds), {symbol for step in seeds for symbol in step.defines}
    for step in steps:
        if symbols.intersection(step.uses):
            found.add(step)
            symbols.update(step.defines)
    return found


def point_after(body: Body, time: int, node: ast.AST) -> Point:
    point = next((point for point in body.points if point.time >= time), None)
    if point is None:
        raise Decline("there is no place to trace a function", node)
    return point
