"""The tensors of Keras's functional models in a graph: `model.input` is fed, and `model.output` is a call."""

from __future__ import annotations

import ast
from collections.abc import Callable

from codemods.analysis.refs import names_spelled
from codemods.analysis.syntax import walk
from codemods.lift.draft import RUNTIME
from codemods.lift.emit.spelling import Spelled, Speller, call_text
from codemods.lift.nodes import last_word
from codemods.lift.refusal import Refusal
from codemods.lift.separate.origins import is_path
from codemods.lift.separate.steps import Step
from codemods.lift.slicing.feeds import Fed
from codemods.lift.slicing.functions import Function
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import Kind


class KerasTensors:
    def __init__(self, speller: Speller) -> None:
        self.speller = speller
        self.steps = speller.steps
        self.definitions = speller.definitions
        self._resolved: set[ast.expr] = set()
        self._aliases: set[ast.Name] = set()

    def resolved(self, node: ast.expr) -> ast.expr:
        """`model.output` for a name that was given just that."""
        if isinstance(node, ast.Name):
            unit = self.definitions.units_of(self.definitions.scope_of(node))[0]
            found = self.definitions.reaching(unit, node)[1]
            value = found[0].value if len(found) == 1 else None
            if value and is_path(value) and self.steps.changes.is_steady(_dotted(value)):
                self._resolved.add(node)
                self._aliases.add(found[0].node)  # type: ignore[arg-type]
                return self.resolved(value)
        return node

    def _fed(self, node: ast.expr, function: Function) -> Fed | None:
        text = self._key(node)
        return next(
            (fed for fed in function.parameters if not fed.origins and self._key(fed.key) == text), None
        )

    def _key(self, node: ast.expr) -> str:
        return ast.unparse(self.resolved(node)).replace(".inputs[0]", ".input").replace(".input[0]", ".input")

    def is_argument(self, node: ast.expr, function: Function) -> bool:
        return self.steps.is_keras_tensor(node) and self._fed(node, function) is not None

    def is_an_input(self, node: ast.expr) -> bool:
        node = self.resolved(node)
        found = self.steps.origins.definitions_of(
            self.definitions.units_of(self.definitions.scope_of(node))[0], node
        )
        values = [made.value for _, made in found if made.value]
        is_made = any(self.speller.program.role(value) is Role.KERAS_INPUT for value in values)
        return is_made or any(getattr(part, "attr", "") in ("input", "inputs") for part in walk(node))

    def spec(self, fed: Fed) -> str:
        """Keras 3 has no `input` for a Sequential model, so the helper is given the model."""
        key = self.resolved(fed.key)
        helper = self.speller.library(f"{RUNTIME}.steps.input_spec", key)
        model = self._model_of(key, "input")
        return f"{helper}({self.speller.text(model or key, {})})"

    def _model_of(self, node: ast.expr, end: str) -> ast.expr | None:
        is_end = isinstance(node, ast.Attribute) and node.attr == end
        return node.value if is_end and Kind.KERAS in self.speller.staging.kinds_of(node.value) else None  # type: ignore[attr-defined]

    def compute(
        self, function: Function, steps: list[Step], spelled: Spelled, local: Callable[[str], str]
    ) -> list[str]:
        """The line that calls the model, once for all of its tensors that the steps use."""
        wanted: dict[str, list[ast.expr]] = {}
        for node in (node for step in steps for node in self.steps.keras_tensors(step)):
            for part in node.elts if isinstance(node, ast.List | ast.Tuple) else [node]:
                if fed := self._fed(part, function):
                    spelled[part] = fed.name
                else:
                    wanted.setdefault(self._key(part), []).append(part)
        if not wanted:
            return []
        inputs = [fed for fed in function.parameters if not fed.origins]
        outputs = [self.resolved(nodes[0]) for nodes in wanted.values()]
        if not inputs:
            raise Refusal(
                outputs[0], "the input of this Keras model is not fed: call the model on a placeholder"
            )
        for node in (*outputs, *(self.resolved(fed.key) for fed in inputs)):
            self._check_visible(node, function)
        names = [local(last_word(nodes[0]) or "output") for nodes in wanted.values()]
        spelled.update(
            (node, name) for nodes, name in zip(wanted.values(), names, strict=True) for node in nodes
        )
        given = inputs[0].name if len(inputs) == 1 else f"[{', '.join(fed.name for fed in inputs)}]"
        model = self._model_of(outputs[0], "output")
        if model and len(outputs) == 1 and self._takes(model, inputs) and self._is_stable(model, function):
            return [f"{names[0]} = {self.speller.text(model, {})}({given})"]
        ends = [
            "[" + ", ".join(self._end(node) for node in nodes) + "]"
            for nodes in ([self.resolved(fed.key) for fed in inputs], outputs)
        ]
        made = call_text(self.speller.library(f"{RUNTIME}.steps.keras_model", function.anchor), ends, 24)
        holder = self.speller.holder(function.anchor, ["submodel"], function.is_method)
        self.speller.put([f"{holder} = {made}"], function.anchor, function.is_before)
        return [
            f"{', '.join(names)}{',' * (len(names) == 1)} = {holder}({', '.join(fed.name for fed in inputs)})"
        ]

    def _end(self, node: ast.expr) -> str:
        """Keras 3 has neither `input` nor `output` for a Sequential model."""
        for end in ("input", "output"):
            if model := self._model_of(node, end):
                helper = self.speller.library(f"{RUNTIME}.steps.{end}_of", node)
                return f"{helper}({self.speller.text(model, {})})"
        return self.speller.text(node, {})

    def _takes(self, model: ast.expr, inputs: list[Fed]) -> bool:
        text = ast.unparse(model)
        expected = [f"{text}.input" + (f"[{index}]" if index else "") for index in range(len(inputs))]
        return [self._key(fed.key).replace(".inputs[", ".input[") for fed in inputs] == expected

    def _is_stable(self, model: ast.expr, function: Function) -> bool:
        root = next(node for node in walk(model) if isinstance(node, ast.Name))
        is_seen = not function.is_method or self.definitions.is_self(root)
        return is_path(model) and is_seen and self.steps.changes.is_steady(_dotted(model))

    def _check_visible(self, node: ast.expr, function: Function) -> None:
        """The model is made where the function is, from the Keras tensors as they are written."""
        anchor = function.anchor
        module = self.speller.program.module_of(anchor)
        for name in (part for part in walk(node) if isinstance(part, ast.Name)):
            own = self.speller.program.module_of(name)
            is_same = own is module and module.index.lookup(name.id, anchor) == module.bindings(name)
            is_self = self.definitions.is_self(name) and self.definitions.is_method(
                self.definitions.scope_of(anchor)
            )
            if not is_same and not (is_self and function.slice.unit.is_class):
                raise Refusal(
                    node,
                    "this Keras tensor is out of reach of the code that builds on it: make it an attribute",
                )

    def drop_aliases(self) -> None:
        """`policy = model.output` goes, once the steps that used it call the model."""
        for alias in self._aliases:
            draft = self.speller.draft_of(alias)
            bindings = draft.module.bindings(alias)
            reads = [name for name in names_spelled(draft.module, alias.id) if isinstance(name.ctx, ast.Load)]
            statement = draft.module.statement_of(alias)
            is_alone = getattr(statement, "targets", None) == [alias]
            if is_alone and all(
                read in self._resolved for read in reads if draft.module.bindings(read) == bindings
            ):
                draft.deleted.add(statement)


def _dotted(path: ast.expr) -> ast.expr:
    """A path up to its first key."""
    inner = [node for node in walk(path) if isinstance(node, ast.Subscript)]
    return inner[-1].value if inner else path
