"""Names each function for what it does: `train_step`, `compute_loss`."""

from __future__ import annotations

import ast
import re

from codemods.lift.emit.spelling import Speller
from codemods.lift.nodes import last_word
from codemods.lift.separate.steps import elements_of
from codemods.lift.slicing.functions import Function, Purpose
from codemods.lift.slicing.ordering import has_effect
from codemods.lift.values.kinds import Kind


class FunctionNames:
    def __init__(self, speller: Speller) -> None:
        self.speller = speller
        self.steps = speller.steps
        self.definitions = speller.definitions
        self.program = speller.program
        self.functions = speller.blocks.functions.all

    def assign(self) -> None:
        twins = {twin for function in self.functions for twin in function.twins}
        for function in sorted(self.functions, key=lambda function: len(function.results)):
            if function not in twins:
                wishes = self._wishes(function)
                if function.is_method:
                    methods = (self.definitions.scope_of(one.anchor) for one in (function, *function.twins))
                    family = [cls for method in methods for cls in self.speller.family_of(method)]
                    function.name = self.speller.names.attribute(family, wishes)
                else:
                    function.name = self.speller.names.local(self.program.module_of(function.anchor), wishes)
            for twin in function.twins:
                twin.name = function.name

    def _wishes(self, function: Function) -> list[str]:
        made = function.slice
        if function.purpose is Purpose.SLOTS:
            return ["make_slots"]
        if function.purpose is Purpose.CALLED:
            return ["_and_".join(last_word(result).strip("_") for result in function.results[:2]) + "_of"]
        if function.purpose in (Purpose.PASSED, Purpose.DESCRIBED):
            return [f"{last_word(function.results[0]).strip('_') or 'tensor'}_of"]
        elements = [element for root in made.roots for element in elements_of(root.node)]
        words = [re.sub(r"_?ops?$", "", last_word(element).strip("_")) or "step" for element in elements] or [
            "outputs"
        ]
        trains = any(
            self.steps.updates_in(step) or self.steps.gradients_in(step.node)
            for step in (*made.steps, *made.roots)
        )
        if has_effect(self.steps, made):
            effects = [
                word for word, element in zip(words, elements, strict=False) if self._is_an_effect(element)
            ]
            first = (effects or words)[0]
            if trains and first in ("train", "optimizer", "optimiser", "opt", "step", "updates", "optim"):
                first = "train_step"
            others = [word for word in words if word not in effects][:2]
            return [first, f"run_{first}", "_and_".join([first, *others])]
        return [f"compute_{'_and_'.join(words[:2])}", f"compute_{'_and_'.join(words[:3])}"]

    def _is_an_effect(self, element: ast.expr) -> bool:
        return Kind.EFFECT in self.program.flow.deep(element)
