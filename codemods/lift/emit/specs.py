"""Spells the spec of each argument at the place where its function is made."""

from __future__ import annotations

import ast

from codemods.analysis.syntax import walk
from codemods.lift.emit.keras_models import KerasTensors
from codemods.lift.emit.spelling import Speller
from codemods.lift.nodes import last_word, prefixes
from codemods.lift.refusal import Refusal
from codemods.lift.slicing.feeds import Fed
from codemods.lift.slicing.functions import Function
from codemods.lift.values.kinds import Instance


class Specs:
    def __init__(self, speller: Speller, keras: KerasTensors) -> None:
        self.speller = speller
        self.keras = keras
        self.steps = speller.steps
        self.definitions = speller.definitions
        self.program = speller.program

    def of_an_argument(self, function: Function, fed: Fed) -> str:
        """How the place where a function is made can spell the spec of an argument."""
        if not fed.origins:
            return self.keras.spec(fed)
        if text := self._visible(function, fed.key):
            return text
        for path, given in function.slice.arguments.items():
            if given is fed:
                return self.of_a_read(function, path)
        for receiver, calls in function.slice.calls.items():
            for path, given in calls[0].arguments.items():
                if given.origins == fed.origins and self.definitions.is_self(prefixes(path)[0]):
                    owner = self._visible(function, function.slice.foreign[receiver][0].value)
                    if owner:
                        return self.definitions.on_receiver(path, owner)
        raise Refusal(
            fed.key, "the code that builds what is fetched has no name for this key: leave it out of the feed"
        )

    def _visible(self, function: Function, path: ast.expr) -> str | None:
        """A path as it is spelled beside a function's anchor, if it means the same there."""
        anchor, unit = function.anchor, function.slice.unit
        module, scope = self.program.module_of(anchor), self.definitions.scope_of(anchor)
        is_in_a_method = self.definitions.is_method(scope)
        chain = [node for node in walk(path) if isinstance(node, ast.Name | ast.Attribute)]
        for node in chain if is_in_a_method and unit.is_class else ():
            classes = {value.of.node for value in self.program.flow.of(node) if isinstance(value, Instance)}
            is_receiver = ast.unparse(node) == function.slice.receiver or self.definitions.scope_of(
                path
            ) is not self.definitions.scope_of(function.slice.roots[0].node)
            if unit.node in classes and (is_receiver or self.definitions.is_self(node)):
                return self.speller.text(path, {node: self.definitions.self_name_at(anchor)})
        root = chain[-1]
        if not isinstance(root, ast.Name) or self.program.module_of(root) is not module:
            return None
        bindings = module.bindings(root)
        if bindings != module.index.lookup(root.id, anchor):
            return None
        if len(bindings) > 1:
            own = self.definitions.units_of(scope)[0]
            place = self.definitions.place_of(root)
            at_the_key = self.definitions.reaching(
                self.definitions.units_of(self.definitions.scope_of(root))[0], root
            )[1]
            if (
                place is None
                or place[0] is not scope
                or list(own.before[anchor].get(place, ())) != at_the_key
            ):
                return None
        return self.speller.text(path, {})

    def of_a_read(self, function: Function, path: ast.expr) -> str:
        statement = self.program.module_of(path).statement_of(path)
        root = next(node for node in reversed(list(walk(path))) if isinstance(node, ast.Name))
        is_global = (self.definitions.place_of(root) or [None])[0] is self.program.module_of(
            function.anchor
        ).tree
        is_stable = self.definitions.is_self(root) or (
            len(self.program.module_of(root).bindings(root)) == 1 and (is_global or not function.is_method)
        )
        if is_stable and (text := self._visible(function, path)):
            return text
        step = next(
            step
            for step in (*function.slice.steps, *function.slice.roots)
            if path in self.steps.own_nodes(step)
        )
        if function.slice.guards_of(step) or not statement:
            raise Refusal(
                path, "this placeholder is out of reach of the code that builds on it: make it an attribute"
            )
        on_self = self.speller.is_out_of_reach(step.node)
        word = last_word(path)
        kept = self.speller.keep(step.statement, [word, f"{word}_spec"], self.speller.text(path, {}), on_self)
        # The step's block stands there already, and may give the placeholder's name to its result.
        added = self.speller.draft_of(path).before[step.statement]
        added.insert(0, added.pop())
        return kept
