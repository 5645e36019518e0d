"""Tells the summaries of one kind of agent from those of another kind, which is never built beside it."""

import ast

from codemods.analysis.graphs import closure
from codemods.lift.nodes import is_inside
from codemods.lift.separate.definitions import Definition
from codemods.lift.separate.staging import SUMMARIES
from codemods.lift.separate.steps import Step, Steps
from codemods.lift.slicing.feeds import Fed


def is_never_merged(steps: Steps, fed: list[Fed], merge: Step, other: Step) -> bool:
    """Whether a run would have lacked a feed, had its `merge_all` found what another class adds.

    TF1 raised for that, so in a program that worked the two did not share a graph.
    """
    own, foreign = _class_of(steps, merge.node), _class_of(steps, other.node)
    family = steps.program.relatives.get(own, []) if own else []
    if not family or foreign is None or foreign in family or not fed:
        return False
    places = [node for one in fed for node in (one.key, *(origin.definition.node for origin in one.origins))]
    theirs = steps.program.relatives[foreign]
    feeds_none_of_theirs = all(_class_of(steps, node) not in theirs for node in places) and all(
        one.origins and all(_is_a_placeholder(steps, origin.definition) for origin in one.origins)
        for one in fed
    )
    function = steps.program.owner(other.node)
    summaries = [
        step
        for step in steps.moving
        if _always_runs_in(steps, step, function) and SUMMARIES in steps.staging.produced_by(step.node)
    ]
    return feeds_none_of_theirs and any(
        _is_a_placeholder(steps, found) and is_inside(found.node, foreign)
        for step in _upstream(steps, summaries)
        for found in _definitions_read(steps, step)
    )


def _class_of(steps: Steps, node: ast.AST) -> ast.AST | None:
    return steps.program.module_of(node).enclosing(node, ast.ClassDef)


def _is_a_placeholder(steps: Steps, definition: Definition) -> bool:
    return definition.value is not None and steps.program.name(definition.value) == "placeholder"


def _always_runs_in(steps: Steps, step: Step, function: ast.AST) -> bool:
    around = list(steps.program.module_of(step.node).ancestors(step.node))
    return function in around and all(
        isinstance(outer, ast.With) for outer in around[: around.index(function)]
    )


def _upstream(steps: Steps, starts: list[Step]) -> list[Step]:
    moving = {step.node: step for step in steps.moving}

    def needed(step: Step) -> list[Step]:
        statements = (found.statement for found in _definitions_read(steps, step))
        return [*step.parts, *(moving[statement] for statement in statements if statement in moving)]

    return closure(starts, needed)


def _definitions_read(steps: Steps, step: Step) -> list[Definition]:
    unit = steps.definitions.units_of(steps.definitions.scope_of(step.node))[0]
    return [found for read in steps.reads(step) for _, found in steps.origins.definitions_of(unit, read)]
