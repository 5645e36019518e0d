"""Which assignments of a function are read, by a later step or by its result."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property

from codemods.analysis.syntax import walk
from codemods.lift.nodes import targets_of
from codemods.lift.separate.definitions import Place
from codemods.lift.separate.steps import Step, Steps, elements_of
from codemods.lift.slicing.functions import Function
from codemods.lift.slicing.ordering import written_by


class Liveness:
    def __init__(self, function: Function, steps: Steps) -> None:
        self.function = function
        self.slice = function.slice
        self.steps = steps

    def is_read(self, step: Step) -> bool:
        """Whether a later step or the result uses what a step assigns."""
        targets = targets_of(step.statement)
        if any(isinstance(target, ast.Subscript) or target in self.function.results for target in targets):
            return True
        reads = (read for place in written_by(self.steps, step) for read in self._reads.get(place, ()))
        return any(
            not any(
                self._is_later(other, step) and not self.is_read(other) for other in self._lists.get(read, ())
            )
            for read in reads
        )

    @cached_property
    def _reads(self) -> dict[Place, list[ast.AST]]:
        """The reads of each place, but for those that are only fetched or only gather updates."""
        silent = {
            node for root in self.slice.roots if root.is_expression for node in self._only_fetched(root)
        }
        for step in self.slice.steps:
            if step.hint == "updates" and not any(
                map(self.steps.staging.is_operation, self.steps.own_nodes(step))
            ):
                silent.update(walk(step.node))
        found: dict[Place, list[ast.AST]] = {}
        for read, place in self.slice.places.items():
            if read not in silent:
                found.setdefault(place, []).append(read)
        return found

    @cached_property
    def _lists(self) -> dict[ast.AST, list[Step]]:
        """For each node, the assignments around it that only list or group. They go if nothing reads them."""
        found: dict[ast.AST, list[Step]] = {}
        for step in self.slice.steps:
            if isinstance(step.node, ast.Assign) and (
                self.only_groups(step.node.value)
                or not any(map(self.steps.staging.is_operation, walk(step.node)))
            ):
                for node in walk(step.node):
                    found.setdefault(node, []).append(step)
        return found

    def _is_later(self, one: Step, other: Step) -> bool:
        items = self.function.order.items
        return items.index(one) > items.index(other)

    def _only_fetched(self, root: Step) -> Iterator[ast.AST]:
        """The tensors of a fetch whose values are not returned."""
        returned = {node for result in self.function.results for node in walk(result)}
        for element in elements_of(root.node):
            if (element not in returned or self.is_valueless(element)) and element in self.slice.places:
                yield element

    def is_valueless(self, read: ast.expr) -> bool:
        """Fetching an operation gave None."""
        place = self.slice.places.get(read)
        makers = [step for step in self.slice.steps if place in written_by(self.steps, step)]
        values = [getattr(step.node, "value", None) for step in makers]
        return bool(values) and all(
            value is not None
            and (self.steps.program.name(value) in ("group", "no_op") or value in self.steps.updates_in(step))
            for step, value in zip(makers, values, strict=True)
        )

    def only_groups(self, value: ast.expr) -> bool:
        is_group = self.steps.program.name(value) in ("group", "no_op")
        return is_group and not any(map(self.steps.staging.is_operation, list(walk(value))[1:]))
