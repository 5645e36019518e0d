"""Writes the calls that take gradients with a tape, and says what that tape has to watch."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field

from codemods.analysis.syntax import argument, has_stars, is_unset, last_name, walk
from codemods.lift.draft import RUNTIME
from codemods.lift.emit.spelling import Spelled, Speller, call_text
from codemods.lift.nodes import targets_of
from codemods.lift.refusal import Refusal
from codemods.lift.separate.staging import GRADIENT_FUNCTIONS
from codemods.lift.separate.steps import Step, differentiated
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import Box, Instance, Kind, boxes, lineage

# Arguments that only tuned how a graph was laid out.
_IDLE = ("name", "colocate_gradients_with_ops", "gate_gradients", "aggregation_method")
_SIGNATURES = {
    "gradients": ("ys", "xs", "grad_ys", "name"),
    "K.gradients": ("loss", "variables"),
    "minimize": ("loss", "global_step", "var_list"),
    "compute_gradients": ("loss", "var_list"),
    "get_gradients": ("loss", "params"),
}


@dataclass
class Tape:
    """What one function's gradients need beside their own calls."""

    # The code of the variables, and the reads of tensors, to differentiate by.
    variables: list[str] = field(default_factory=list)
    tensors: list[ast.expr] = field(default_factory=list)


class Gradients:
    def __init__(self, speller: Speller) -> None:
        self.speller = speller
        self.steps = speller.steps
        self.staging = speller.staging
        self.program = speller.program
        self._kept: dict[ast.Call, str] = {}
        calls = [call for _, call in self.program.nodes(ast.Call)]
        has_keras = bool(self.program.calls_with(Role.KERAS))
        # A tape by itself watches the variables that are trainable now. TF1 went by a list.
        self._has_frozen = has_keras or any(
            keyword.arg in ("trainable", "collections") and getattr(keyword.value, "value", None) is not True
            for call in calls
            for keyword in call.keywords
        )
        self._has_frozen |= any(
            self.program.name(call) == "Variable" and len(call.args) > 1 for call in calls
        )
        self._lists_at_build = has_keras or any(self._names_the_trainable(call) for call in calls)

    def _names_the_trainable(self, call: ast.Call) -> bool:
        """Whether a call may change by hand which variables are trained."""
        given = [keyword.value for keyword in call.keywords if keyword.arg == "collections"]
        is_by_hand = self.program.name(call) in ("add_to_collection", "get_collection_ref")
        keys = [node for value in (*given, *call.args[:is_by_hand]) for node in walk(value)]
        return any(
            isinstance(key, ast.expr) and self.staging.collection_key(key) == "trainable_variables"
            for key in keys
        )

    def rewrite(
        self, call: ast.Call, step: Step, spelled: Spelled, tape: Tape, local: Callable[[str], str]
    ) -> list[str]:
        """Puts the call's new code into `spelled`, and gives the lines that have to come before it."""
        is_a_function = self.program.name(call) in GRADIENT_FUNCTIONS
        kind = (is_a_function and self.program.name(call)) or last_name(call.func)
        loss = self.speller.text(differentiated(self.staging, call), spelled)
        if self.program.flow.of(differentiated(self.staging, call)) == {Kind.VARIABLE}:
            raise Refusal(call, "a tape has nothing to record of a bare variable: pass `tf.identity` of it")
        if kind == "get_updates":
            spelled[call] = self._keras_updates(call, step, loss, tape)
            return []
        given = self._arguments(call, kind)
        if kind in ("gradients", "K.gradients", "get_gradients"):
            spelled[call] = self._gradients(call, loss, given, spelled, tape)
            return []
        optimizer = call.func.value  # type: ignore[attr-defined]
        adjusts = self._adjusts_gradients(call, optimizer)
        lines, variables = self._variables(call, step, given.get("var_list"), spelled, tape, local)
        pairs = f"zip(tape.gradient({loss}, {variables}), {variables})"
        if kind == "compute_gradients":
            spelled[call] = f"list({pairs})"
            return lines
        counter = (
            [f"global_step={self.speller.text(given['global_step'], spelled)}"]
            if "global_step" in given
            else []
        )
        if adjusts:
            stand_in = (
                f"{self.speller.library(f'{RUNTIME}.steps.linearized', call)}(tape, {loss}, {variables})"
            )
            head = f"{self.speller.text(optimizer, spelled)}.minimize"
            spelled[call] = call_text(head, [stand_in, *counter, f"var_list={variables}"], 8)
            return lines
        head = f"{self.speller.text(optimizer, spelled)}.apply_gradients"
        spelled[call] = call_text(head, [pairs, *counter], 8)
        return lines

    def _arguments(self, call: ast.Call, kind: str) -> dict[str, ast.expr]:
        names = _SIGNATURES[kind]
        is_keras = kind == "minimize" and Kind.KERAS in self.staging.kinds_of(call.func.value)  # type: ignore[attr-defined]
        names = ("loss", "var_list") if is_keras else names
        unknown = [keyword.arg for keyword in call.keywords if keyword.arg not in (*names, *_IDLE)]
        if has_stars(call) or len(call.args) > len(names) or unknown:
            what = f"`{unknown[0]}`" if unknown and unknown[0] else "one of these arguments"
            raise Refusal(
                call, f"a gradient tape has nothing like {what}: leave it out, or use `tf.stop_gradient`"
            )
        found = {name: argument(call, index, name) for index, name in enumerate(names)}
        return {name: value for name, value in found.items() if value and not is_unset(value)}

    def _adjusts_gradients(self, call: ast.Call, optimizer: ast.expr) -> bool:
        """Whether the optimizer has a `compute_gradients` of its own, which has to be called."""
        overrides = [
            part
            for value in self.program.flow.of(optimizer)
            if isinstance(value, Instance)
            for cls in lineage(value.of)
            for part in cls.node.body
            if getattr(part, "name", "") == "compute_gradients"
        ]
        if not all(map(self.staging.only_adjusts_gradients, overrides)):
            raise Refusal(call, "this optimizer computes its own gradients: change them in `apply_gradients`")
        return bool(overrides)

    def _gradients(
        self, call: ast.Call, loss: str, given: dict[str, ast.expr], spelled: Spelled, tape: Tape
    ) -> str:
        sources = given.get("xs") or given.get("variables") or given["params"]
        if (
            any(map(self.staging.is_operation, walk(sources)))
            and not self.steps.is_keras_tensor(sources)
            and any(node not in spelled and self.staging.is_operation(node) for node in walk(sources))
        ):
            raise Refusal(
                sources, "this tensor is made in the call that differentiates by it: give it a name"
            )
        self._watch(sources, spelled, tape)
        listed = self._listed(sources, spelled)
        weights = (
            [f"output_gradients={self.speller.text(given['grad_ys'], spelled)}"] if "grad_ys" in given else []
        )
        return call_text("tape.gradient", [loss, listed, *weights], 16)

    def _listed(self, sources: ast.expr, spelled: Spelled) -> str:
        """TF1 gave a list also for one tensor."""
        values, text = self.program.flow.of(sources), self.speller.text(sources, spelled)
        is_nested = any(box.is_dict for box in boxes(values)) or boxes(self.program.flow.items(values))
        is_a_list = isinstance(sources, ast.List | ast.ListComp) or (
            values and len(boxes(values)) == len(values)
        )
        if is_a_list and not (is_nested and Kind.VARIABLE in self.program.flow.deep(sources)):
            return text
        if values <= {Kind.VARIABLE, Kind.SPEC}:
            return f"[{text}]"
        return f"{self.speller.library('tensorflow.nest.flatten', sources)}({text})"

    def _watch(self, sources: ast.expr, spelled: Spelled, tape: Tape) -> None:
        tensors = [
            *self.staging.tensor_reads(sources),
            *(
                node
                for node in walk(sources)
                if isinstance(node, ast.expr) and self.steps.is_keras_tensor(node)
            ),
        ]
        tape.tensors += [*tensors, *(read for source in tensors for read in self._inputs_beside(source))]
        is_local = any(
            self.speller.definitions.stores_of(read) and self._is_in_a_loop(read)
            for read in self.staging.static_reads(sources)
        )
        if not tensors and self._has_frozen and not is_local:
            tape.variables.append(self.speller.text(sources, spelled))
        elif self._has_frozen and not is_local:
            reads = [read for read in self.staging.static_reads(sources) if self._holds_variables(read)]
            tape.variables += [self.speller.text(read, spelled) for read in reads]

    def _holds_variables(self, read: ast.expr) -> bool:
        return {value for value in self.program.flow.deep(read) if not isinstance(value, Box)} == {
            Kind.VARIABLE
        }

    def _inputs_beside(self, source: ast.expr) -> list[ast.expr]:
        """A statement that makes a source and goes on from it is recorded only if its inputs are watched."""
        definitions, flow = self.speller.definitions, self.program.flow
        found = self.steps.origins.definitions_of(
            definitions.units_of(definitions.scope_of(source))[0], source
        )
        makers = [self.steps.step_of(made) for _, made in found if made.statement]
        several = [step for step in makers if boxes(flow.of(source)) or len(targets_of(step.statement)) != 1]
        reads = (read for step in several if self.steps.is_moving(step) for read in self.steps.reads(step))
        return [read for read in reads if flow.of(read) <= {Kind.SPEC, Kind.TENSOR}]

    def _is_in_a_loop(self, read: ast.expr) -> bool:
        module = self.program.module_of(read)
        loop = module.enclosing(read, ast.For, ast.ListComp, ast.FunctionDef)
        return isinstance(loop, ast.ListComp) or (isinstance(loop, ast.For) and not self.staging.runs(loop))

    def _variables(
        self,
        call: ast.Call,
        step: Step,
        listed: ast.expr | None,
        spelled: Spelled,
        tape: Tape,
        local: Callable[[str], str],
    ) -> tuple[list[str], str]:
        """The name of the list of variables that an optimizer trains, and the lines that make it."""
        is_update = call.func.attr == "minimize"  # type: ignore[attr-defined]
        if (
            listed is None
            and is_update
            and not self._lists_at_build
            and not self.steps.is_deferred(call, step.node)
        ):
            name = local("trained")
            return [f"{name} = tape.watched_variables()"], name
        if listed is None:
            if call not in self._kept:
                everything = self.speller.draft_of(call).store("trainable_variables()", call)
                on_self = self.speller.is_out_of_reach(step.node)
                self._kept[call] = self.speller.keep(step.statement, ["trained"], everything, on_self)
            tape.variables += [self._kept[call]] if self._lists_at_build else []
            return [], self._kept[call]
        if Kind.DATA in self.program.flow.of(listed) and self._may_be_none(listed):
            raise Refusal(
                listed, "this list of variables may be None: pass `tf.trainable_variables()` in that case"
            )
        self._watch(listed, spelled, tape)
        text = self._listed(listed, spelled)
        if all(part.isidentifier() for part in text.split(".")) or self.steps.is_deferred(call, step.node):
            return [], text
        name = local("trained")
        return [f"{name} = {text}"], name

    def _may_be_none(self, listed: ast.expr) -> bool:
        unit = self.speller.definitions.units_of(self.speller.definitions.scope_of(listed))[0]
        found = (
            [made for _, made in self.steps.origins.definitions_of(unit, listed)]
            if isinstance(listed, ast.Name | ast.Attribute)
            else []
        )
        return any(
            made.statement is None or is_unset(made.value) and made.value is not None for made in found
        )

    def _keras_updates(self, call: ast.Call, step: Step, loss: str, tape: Tape) -> str:
        """Keras 2.0 took (params, constraints, loss), and later versions (loss, params)."""
        is_early = len(call.args) + len(call.keywords) == 3
        params = argument(call, 0 if is_early else 1, "params")
        constraints = argument(call, 1, "constraints") if is_early else None
        if params is None or (constraints and ast.unparse(constraints) not in ("[]", "{}")):
            raise Refusal(call, "these updates have constraints: give them to the layers, and pass `[]` here")
        if call not in self._kept:
            statics = self.speller.statics(step)
            given = [self.speller.text(node, statics) for node in (call.func.value, params)]  # type: ignore[attr-defined]
            made = call_text(self.speller.library(f"{RUNTIME}.steps.KerasUpdates", call), given, 16)
            self._kept[call] = self.speller.keep(
                step.statement, ["updater"], made, self.speller.is_out_of_reach(step.node)
            )
        return f"{self._kept[call]}.apply(tape.gradient({loss}, {self._kept[call]}.params))"
