"""What makes a slice mean something else than its run did."""

from __future__ import annotations

import ast
import itertools

from codemods.analysis.syntax import walk
from codemods.lift.nodes import LOOPS, argument_values, blocks_of, is_inside, position, prefixes, targets_of
from codemods.lift.refusal import NeedsInlining, Refusal
from codemods.lift.separate.definitions import Definition
from codemods.lift.separate.steps import Step, Steps
from codemods.lift.slicing.feeds import Fed
from codemods.lift.slicing.slices import Slice
from codemods.lift.values.kinds import Kind


class SliceChecks:
    def __init__(self, steps: Steps, made: Slice) -> None:
        self.steps = steps
        self.staging = steps.staging
        self.program = steps.program
        self.slice = made

    def gradients_by_inputs(self) -> None:
        """Two arguments may be one placeholder, and a tape would take them for two."""
        made = self.slice
        calls = [call for step in (*made.steps, *made.roots) for call in self.steps.gradients_in(step.node)]
        sources = [value for call in calls for value in argument_values(call)[1:]]
        by_inputs = [value for value in sources if Kind.SPEC in self.steps.flow.deep(value)]
        are_distinct = all(
            len(fed.origins) == 1 and self.steps.origins.is_placeholder(origin.definition)
            for fed in made.feeds
            for origin in fed.origins
        )
        origins = [origin for fed in made.feeds for origin in fed.origins]
        are_distinct &= not any(
            whole.definition == part.definition and part.keys[: len(whole.keys)] == whole.keys
            for whole, part in itertools.permutations(origins, 2)
        )
        if by_inputs and not are_distinct:
            raise Refusal(
                by_inputs[0],
                "this differentiates by a placeholder, in a run whose feed is only known at run time: "
                "write that feed as a dict with one key for each placeholder",
            )

    def default_is_no_source(self, step: Step, default: ast.expr) -> None:
        """A default becomes a new tensor at each read, so no tape can follow it."""
        sources = (
            value for call in self.steps.gradients_in(step.node) for value in argument_values(call)[1:]
        )
        if any(is_inside(default, source) for source in sources):
            raise Refusal(default, "this differentiates by a placeholder that the run does not feed: feed it")

    def input_has_one_owner(self, inner: Fed, receiver: str) -> None:
        """Two objects of one class have their placeholders from the same statements."""
        spelled = self.steps.definitions.on_receiver(inner.key, receiver)
        is_global = all(isinstance(origin.definition.place[0], ast.Module) for origin in inner.origins)
        for known in self.slice.feeds:
            if known.origins & inner.origins and known.text != spelled and not is_global:
                raise Refusal(
                    inner.key,
                    f"a run whose feed is only known at run time needs `{inner.text}` of two objects: "
                    "write that feed as a dict with one key for each placeholder",
                )

    def names_one_object(self, owners: list[ast.expr]) -> None:
        """A function calls each object once, and knows it by its name."""
        definitions = self.steps.definitions

        def values(owner: ast.expr) -> list[Definition]:
            unit = definitions.units_of(definitions.scope_of(owner))[0]
            return [found for node in prefixes(owner) for found in definitions.reaching(unit, node)[1]]

        for earlier, owner in itertools.pairwise(owners):
            if set(values(owner)) != set(values(earlier)):
                raise Refusal(
                    owner,
                    f"`{ast.unparse(owner)}` may be another object here than in line {earlier.lineno}: "
                    "give each its own name",
                )

    def no_effect_is_picked(self, read: ast.expr) -> None:
        flow = self.steps.flow
        if Kind.EFFECT in flow.within(flow.items(flow.of(read))):
            raise Refusal(read, "one of several updates is picked from this container: give each a name")

    def graph_does_not_grow(self, step: Step, needed: Step, read: ast.expr) -> None:
        """A step that needs itself or a later one takes what an earlier turn of a running loop has built."""
        loop = self.program.module_of(step.node).enclosing(step.statement, *LOOPS, ast.FunctionDef)
        if not isinstance(loop, LOOPS) or blocks_of(step.node) or step.is_expression:
            return
        is_in_the_loop = loop in self.program.module_of(needed.node).ancestors(needed.node)
        if is_in_the_loop and position(needed.statement) >= position(step.statement):
            raise Refusal(
                read,
                f"`{ast.unparse(read)}` is a longer graph in each turn of this loop: "
                "keep its value in a variable, and assign to that",
            )

    def is_of_this_turn(self, step: Step) -> None:
        """A loop that runs the graph stays, and what it builds is only good for the turn that built it."""
        module, fetch = self.program.module_of(step.node), self.slice.roots[0].node
        loop = module.enclosing(step.statement, *LOOPS, ast.FunctionDef)
        is_later = self.program.module_of(fetch) is module and step.node.lineno > fetch.lineno
        if isinstance(loop, LOOPS) and (is_later or not is_inside(fetch, loop)):
            raise Refusal(
                step.node, "this is built in one turn of a loop and run after it: build it outside the loop"
            )

    def is_wanted_whole(self, step: Step, definitions: set[Definition]) -> None:
        """A statement runs as a whole, so the run must want all that it does, and feed none of it."""
        statement = step.statement
        calls = [node for node in self.steps.own_nodes(step) if self.program.callees(node)]
        made = [] if step.is_expression else [t for t in targets_of(statement) if self.staging.is_per_step(t)]
        arguments = [fed for fed in self.slice.feeds if fed not in self.slice.block_inputs]
        fed = {origin.definition.node for fed in arguments for origin in fed.origins}
        used = {definition.node for definition in definitions} if len(made) > 1 else set()
        problem = None
        if any(node in fed for node in walk(step.node)) and not step.is_expression:
            problem = "this statement makes a tensor that is fed, and others that are computed"
        elif len(made) > 1 and not used.issuperset(made) and self.staging.has_effect(step.node):
            problem = "this statement has an effect that the run may not have asked for"
        if problem:
            error = NeedsInlining if calls else Refusal
            raise error(calls[0] if calls else statement, f"{problem}: make each in a statement of its own")
