"""Writes the blocks and the functions into the building code, and takes the steps out of it."""

from __future__ import annotations

import ast

from codemods.analysis.syntax import walk
from codemods.edit import edits, layout
from codemods.lift.draft import RUNTIME, indented
from codemods.lift.emit.block_code import BlockWriter
from codemods.lift.emit.bodies import Body
from codemods.lift.emit.function_names import FunctionNames
from codemods.lift.emit.gradients import Gradients
from codemods.lift.emit.keras_models import KerasTensors
from codemods.lift.emit.specs import Specs
from codemods.lift.emit.spelling import Speller, call_text
from codemods.lift.nodes import last_word, targets_of
from codemods.lift.refusal import Refusal, for_each, raise_all
from codemods.lift.separate.steps import Step
from codemods.lift.slicing.blocks import Block
from codemods.lift.slicing.functions import Function, Purpose
from codemods.lift.values.kinds import Kind
from codemods.lift.writing import GAP


class Emitter:
    def __init__(self, speller: Speller) -> None:
        self.speller = speller
        self.blocks = speller.blocks
        self.steps = speller.steps
        self.definitions = speller.definitions
        self.program = speller.program
        self.functions = self.blocks.functions.all
        self.gradients = Gradients(speller)
        self.keras = KerasTensors(speller)
        self.specs = Specs(speller, self.keras)
        self.block_writer = BlockWriter(speller)
        self._classes: set[ast.ClassDef] = set()

    def emit(self) -> None:
        FunctionNames(self.speller).assign()
        in_order = sorted(dict.fromkeys([*self.steps.moving, *self.blocks.used, *self.blocks.of]), key=_place)
        for block in dict.fromkeys(self.blocks.of[step] for step in in_order if step in self.blocks.of):
            self._name_block(block)
        for parameter in self.blocks.functions.passed:
            self._receive(parameter)
        for_each(self._build, in_order)
        for_each(self._function, sorted(self.functions, key=self._first_update))
        for_each(self._take_out, self.steps.moving)
        for step in self.blocks.used:
            # A plain assignment to a tensor's name is copied into the functions, and stays as well.
            if not step.is_expression and not self.steps.is_moving(step):
                for node in self.steps.hoisted(step):
                    self.speller.draft_of(node).replace(node, self.speller.statics(step)[node])
        for rate in self.steps.optimizers.rates:
            self.speller.draft_of(rate).replace(rate, self.speller.rate(rate))
        self.keras.drop_aliases()
        for cls in self._classes:
            self._add_base(cls)

    def _first_update(self, function: Function) -> tuple[int, int]:
        """Optimizers that are traced at one place have to number their variables in TF1's order."""
        updates = [step.node.lineno for step in function.slice.steps if self.steps.updates_in(step)]
        return (1, min(updates)) if updates else (0, 0)

    # What runs once

    def _receive(self, parameter: ast.arg) -> None:
        """A tensor that a caller passes is a block now. While the object builds, the name holds its spec."""
        method = self.definitions.scope_of(parameter)
        assert isinstance(method, ast.FunctionDef)
        first = method.body[bool(ast.get_docstring(method))]
        name = parameter.arg
        self.speller.received[parameter] = holder = self.speller.keep(
            first, [f"{name.strip('_')}_block"], name, True
        )
        if parameter in self.blocks.described:
            self.speller.put([f"{name} = {holder}.output"], first, is_before=True)

    def _name_block(self, block: Block) -> None:
        last = block.steps[-1]
        targets = [] if last.is_expression else self.blocks.outputs_of(block) or targets_of(last.statement)
        words = [last_word(target).strip("_") for target in targets] or [
            last.hint or last_word(getattr(last.node, "value", last.node))
        ]
        word = next((word for word in words if word.isidentifier()), "step")
        scope = self.definitions.scope_of(last.node)
        unit = self.definitions.units_of(scope)[0]
        is_constructing = unit.is_class and getattr(unit.entry.get(scope), "name", "") == "__init__"
        on_self = is_constructing or self.speller.is_out_of_reach(last.node)
        block.name = self.speller.holder(last.statement, [f"{word}_block"], on_self)
        if on_self:
            self._classes.add(self.program.module_of(scope).parent(scope))  # type: ignore[arg-type]

    def _build(self, step: Step) -> None:
        is_used = step in self.blocks.used or step in self.blocks.of
        if is_used:
            raise_all(self.speller.stale_reads.refusals(step))
        if is_used or step not in self.blocks.staying:
            self._hoist(step, is_used)
        block = self.blocks.of.get(step)
        if block and step is block.steps[-1]:
            self.block_writer.write(block)

    def _hoist(self, step: Step, is_used: bool) -> None:
        if is_used:
            self.speller.statics(step)
            return
        for part in step.parts:
            self._hoist(part, part in self.blocks.used)
        # No run needs the step, but what it draws and the variables that it makes are still there.
        for node in self.steps.hoisted(step):
            if self.steps.optimizers.rate_of(node) is None if isinstance(node, ast.Call) else True:
                self.speller.put([self.speller.text(node, {})], step.statement, is_before=True)

    def _take_out(self, step: Step) -> None:
        draft = self.speller.draft_of(step.node)
        if step in self.blocks.staying:
            hoisted = self.steps.hoisted(step) if step in self.blocks.used else []
            for node in hoisted:
                draft.replace(node, self.speller.statics(step)[node])
            for part in step.parts:
                if part in self.blocks.of:
                    draft.replace(part.node, f"{self.blocks.of[part].name}.output")
            if step not in self.blocks.used:
                return
        elif step in self.blocks.of or step in self.blocks.used:
            draft.moved.add(step.statement)
        else:
            self._check_it_is_dead(step)
            draft.deleted.add(step.statement)
            if draft.module.is_notebook and isinstance(step.node, ast.Expr):
                self.speller.put(
                    [f"# {line}" for line in draft.module.source(step.node).splitlines()],
                    step.statement,
                    True,
                )

    def _check_it_is_dead(self, step: Step) -> None:
        """A method that is called for nothing but what it does may belong to an object that is no tensor."""
        match step.node:
            case ast.Expr(ast.Call(ast.Attribute(_, method)) as call) if self.speller.staging.method_of(
                call, Kind.TENSOR
            ):
                if method != "set_shape" and not self.speller.staging.mutated(step.node):
                    raise Refusal(call, f"what `{method}` does without a graph is not known: take it out")

    # Functions

    def _function(self, function: Function) -> None:
        speller, anchor = self.speller, function.anchor
        draft = speller.draft_of(anchor)
        indent, column = draft.step(anchor), len(layout.indent_of(draft.module, anchor))
        body = indented(
            Body(function, speller, self.gradients, self.keras, self.specs.of_a_read).lines(), indent
        )
        self._import_for(function, body)
        names = [fed.name for fed in function.parameters] + ["tape"] * bool(function.slice.watched)
        if function.purpose is Purpose.CALLED and function.is_method:
            self._method(function, function.name, names, body)
            return
        if function.purpose is Purpose.CALLED:
            speller.put(
                [GAP, call_text(f"def {function.name}", names, 0, indent) + ":", *body, GAP], anchor, False
            )
            return
        if function.purpose is Purpose.PASSED:
            speller.put(
                [GAP, call_text(f"def {function.name}", names, column, indent) + ":", *body, GAP],
                anchor,
                True,
            )
            given = [
                function.name,
                *(self.specs.of_an_argument(function, fed) for fed in function.parameters),
            ]
            draft.replace(
                function.results[0], call_text(speller.library(f"{RUNTIME}.Block", anchor), given, 0)
            )
            return
        if function.purpose is Purpose.DESCRIBED:
            given = [
                function.name,
                *(self.specs.of_an_argument(function, fed) for fed in function.parameters),
            ]
            targets = ", ".join(speller.text(target, {}) for target in function.results)
            block = call_text(speller.library(f"{RUNTIME}.Block", anchor), given, column + len(targets))
            head = call_text(f"def {function.name}", names, column, indent) + ":"
            speller.put([GAP, head, *body, GAP, f"{targets} = {block}.output"], anchor, False)
            return
        specs = [f"{fed.name}={self.specs.of_an_argument(function, fed)}" for fed in function.parameters]
        specs += (
            ["jit_compile=True"]
            if draft.module.project.options.jit and function.purpose is Purpose.RUN
            else []
        )
        traced = speller.library(f"{RUNTIME}.traced", anchor)
        if function.is_method:
            method = self.definitions.scope_of(anchor)
            private = speller.names.attribute(
                speller.family_of(method), [f"_{function.name}", f"_trace_{function.name}"]
            )
            self._method(function, private, names, body)
            own = self.definitions.self_name_at(anchor)
            lines = [
                f"{own}.{function.name} = "
                + call_text(traced, [f"{own}.{private}", *specs], column + len(function.name) + 8, indent)
            ]
        else:
            decorator = call_text(f"@{traced}", specs, column, indent) if specs else f"@{traced}"
            note = [
                "# Tracing this makes the optimizer's variables here, under the names that checkpoints have."
            ]
            head = call_text(f"def {function.name}", names, column, indent) + ":"
            lines = [GAP, *(note if function.purpose is Purpose.SLOTS else []), decorator, head, *body, GAP]
        if function.conditions:
            tests = [speller.test(guard) for guard in function.conditions]
            test = (
                tests[0]
                if len(tests) == 1
                else " and ".join(f"({test})" if " " in test else test for test in tests)
            )
            lines = [f"if {test}:", *indented(lines, indent)]
        speller.put(lines, anchor, function.is_before)

    def _method(self, function: Function, name: str, parameters: list[str], body: list[str]) -> None:
        builder = self.definitions.scope_of(function.anchor)
        assert isinstance(builder, ast.FunctionDef)
        own = self.definitions.self_name_at(function.anchor)
        steps = (step for step in function.slice.steps if function.slice.steps[step] is function.slice.unit)
        if other := next((step for step in steps if self.definitions.self_name_at(step.node) != own), None):
            raise Refusal(
                other.node, f"this method has another name than `{own}` for its object: use the same"
            )
        head = call_text(f"def {name}", [own, *parameters], 4) + ":"
        self.speller.put([GAP, head, *body, GAP], builder, is_before=False)
        self._classes.add(self.program.module_of(builder).parent(builder))  # type: ignore[arg-type]

    def _import_for(self, function: Function, body: list[str]) -> None:
        """A step of a base class in another module brings the libraries that it names."""
        here = self.program.module_of(function.anchor)
        others = {
            self.program.module_of(step.node) for step in (*function.slice.steps, *function.slice.roots)
        } - {here}
        if not others:
            return
        read = {
            node.id for node in walk(ast.parse("if 1:\n" + "\n".join(body))) if isinstance(node, ast.Name)
        }
        for module in others:
            meant = {name: dotted for name, (dotted, _) in module.wanted_imports.items()}
            meant |= {
                (alias.asname or alias.name): module.resolve(alias) or "" for alias in module.nodes(ast.alias)
            }
            for name in sorted(read & meant.keys()):
                is_library = not module.project.find(meant[name], module) and meant[name]
                if is_library and here.name_for(meant[name], function.anchor) != name:
                    raise Refusal(
                        function.anchor,
                        f"`{name}` is another library in {module.path.name}: import both alike",
                    )

    def _add_base(self, cls: ast.ClassDef) -> None:
        """So that `tf.train.Checkpoint` and `tf.saved_model.save` find the object's variables."""
        draft = self.speller.draft_of(cls)
        module = draft.module
        if (
            cls.keywords
            or cls.decorator_list
            or any(module.resolve(base) != "builtins.object" for base in cls.bases)
        ):
            return
        if any(getattr(target, "id", "") == "__slots__" for part in cls.body for target in targets_of(part)):
            return
        base = self.speller.library(f"{RUNTIME}.Module", cls)
        if cls.bases:
            draft.replace(cls.bases[0], base)
            return
        draft.add(edits.add_base(cls, base))


def _place(step: Step) -> tuple[int, int, bool, int, int]:
    end = step.node.end_lineno or 0, step.node.end_col_offset or 0
    return step.statement.lineno, step.statement.col_offset, not step.is_expression, *end
