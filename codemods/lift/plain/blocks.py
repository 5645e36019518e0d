"""Finds the steps that several functions need, so that they are written once."""

from __future__ import annotations

from collections import defaultdict

from codemods.lift.plain.model import (
    Block,
    Slice,
    Stage,
    Step,
    symbols_of,
)
from codemods.lift.plain.steps import downstream

_MIN_SHARED_STEPS = 2


def shared_blocks(slices: list[Slice]) -> list[Block]:
    """Steps that exactly the same slices need have no other step between them, so they can be one call."""
    users: dict[Step, list[Slice]] = defaultdict(list)
    for each in slices:
        ordered = [
            s for s in each.steps if s.effect or s.differentiates or not _follows_its_layers(s, each.steps)
        ]
        tainted = downstream(each.steps, ordered)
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
        step in downstream(steps, [other for other in steps if layer in other.layers(called=True)])
        for layer in step.layers(called=False)
    )
