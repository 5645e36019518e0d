"""Writes the statement that makes a block, with its function and the specs of its inputs."""

from __future__ import annotations

import ast

from codemods.analysis.syntax import is_stored, walk
from codemods.edit import layout
from codemods.lift.draft import RUNTIME, indented
from codemods.lift.emit.bodies import commented
from codemods.lift.emit.spelling import Spelled, Speller, call_text
from codemods.lift.nodes import last_word, position, statements_in, targets_of, unused_name
from codemods.lift.refusal import Refusal
from codemods.lift.separate.steps import COMPOUND, Step
from codemods.lift.slicing.blocks import Block
from codemods.lift.writing import GAP


class BlockWriter:
    def __init__(self, speller: Speller) -> None:
        self.speller = speller
        self.blocks = speller.blocks
        self.steps = speller.steps
        self.definitions = speller.definitions
        self.program = speller.program

    def write(self, block: Block) -> None:
        speller, first, last = self.speller, block.steps[0], block.steps[-1]
        reads = self.blocks.inputs_of(block)
        value = self.blocks.value_of(block)
        parts = last.parts if value else []
        spelled, parameters = self._block_names(block, [*reads, *(part.node for part in parts)])  # type: ignore[list-item]
        if self.steps.summarized(last):
            examples = [f"{speller.library('tensorflow.TensorSpec', last.node)}([])" for _ in parameters]
        else:
            examples = [*map(self._example, reads), *(self._example(part.node) for part in parts)]  # type: ignore[arg-type]
        for step in block.steps:
            self._make_once(step)
        maker = speller.library(f"{RUNTIME}.Block", first.node)
        column = len(layout.indent_of(self.program.module_of(first.node), first.statement))
        if value:
            code = speller.text(
                value, {node: text for node, text in spelled.items() if node is not value or value in reads}
            )
            code = f"({code})" if "\n" in code and not isinstance(value, ast.Call) else code
            function = f"lambda{' ' * bool(parameters)}{', '.join(parameters)}: {code}"
            lines = [
                f"{block.name} = "
                + call_text(maker, [function, *examples], column + len(block.name) + 3, self._indent(first))
            ]
            lines = lines if last.is_expression else commented(speller, last.statement, lines)
            bound = [
                speller.target(target, {})
                for target in getattr(last.node, "targets", [getattr(last.node, "target", None)])
                if target
            ]
        else:
            name = speller.names.local(
                self.program.module_of(first.node),
                [block.name.rpartition(".")[2].removesuffix("_block") + "_of"],
            )
            lines = [
                GAP,
                *self._definition(block, name, parameters, spelled),
                GAP,
                f"{block.name} = " + call_text(maker, [name, *examples], column + len(block.name) + 3),
            ]
            outputs = [speller.text(target, {}) for target in self.blocks.outputs_of(block)]
            bound = [", ".join(outputs)] if outputs else []
        if bound and (block.is_bound or self.steps.static_targets(last) or self._has_static_outputs(block)):
            lines.append("".join(f"{text} = " for text in bound) + f"{block.name}.output")
        speller.put(lines, last.statement, is_before=True)

    def _has_static_outputs(self, block: Block) -> bool:
        outputs = [] if self.blocks.value_of(block) else self.blocks.outputs_of(block)
        return not all(map(self.speller.staging.is_in_graph, outputs))

    def _indent(self, step: Step) -> str:
        return self.speller.draft_of(step.node).step(step.node)

    def _block_names(self, block: Block, inputs: list[ast.expr]) -> tuple[Spelled, list[str]]:
        """Inside a block each tensor is a local. Gives how its code is spelled, and its parameters."""
        spelled: Spelled = {}
        tensors: list[ast.expr] = list(inputs)
        for step in block.steps:
            spelled |= self.speller.statics(step)
            tensors += self.steps.reads(step)
            if not self.blocks.value_of(block):
                targets = [target for inner in statements_in(step.statement) for target in targets_of(inner)]
                tensors += [
                    t
                    for t in targets
                    if isinstance(t, ast.Name | ast.Attribute) and self.speller.staging.is_in_graph(t)
                ]
        inside = {node for tensor in tensors for node in walk(tensor)}
        value = self.blocks.value_of(block)
        nodes = [node for step in block.steps for node in walk(value or step.node) if node not in inside]
        taken = {
            getattr(node, "id", None) or getattr(node, "arg", "")
            for node in nodes
            if isinstance(node, ast.Name | ast.arg)
        }
        taken -= {tensor.id for tensor in tensors if isinstance(tensor, ast.Name)}
        taken |= {text.partition(".")[0] for text in spelled.values()} | set(
            self.program.module_of(block.steps[0].node).wanted_imports
        )
        names: dict[str, str] = {}
        for tensor in sorted(tensors, key=lambda tensor: not isinstance(tensor, ast.Name)):
            text = ast.unparse(tensor)
            if text not in names:
                wish = last_word(tensor) if isinstance(tensor, ast.Name | ast.Attribute) else "item"
                names[text] = unused_name([wish], taken, set(names.values()))
            spelled[tensor] = names[text]
        return spelled, [names[ast.unparse(tensor)] for tensor in inputs]

    def _definition(self, block: Block, name: str, parameters: list[str], spelled: Spelled) -> list[str]:
        body: list[str] = []
        for step in block.steps:
            parts = {part.node for part in step.parts}
            if parts:
                raise Refusal(
                    step.node, "this statement does too much to be a block: give its argument a name first"
                )
            body += commented(self.speller, step.statement, [self.speller.text(step.node, spelled)])
        outputs = [
            spelled.get(target) or self.speller.text(target, {}) for target in self.blocks.outputs_of(block)
        ]
        if (
            len(outputs) == 1
            and body[-1].startswith(f"{outputs[0]} = ")
            and isinstance(block.steps[-1].node, ast.Assign)
            and len(block.steps[-1].node.targets) == 1
        ):
            body[-1] = "return " + body[-1].removeprefix(f"{outputs[0]} = ")
        elif outputs:
            body.append(f"return {', '.join(outputs)}")
        carried = [f"{word}={word}" for word in self._carried(block)]
        head = call_text(f"def {name}", [*parameters, *carried], 8) + ":"
        unbound = [
            f"{word} = None"
            for word in self._from_an_earlier_turn(block, spelled)
            if word not in (*parameters, *self._carried(block))
        ]
        return [head, *indented([*unbound, *body], self._indent(block.steps[0]))]

    def _from_an_earlier_turn(self, block: Block, spelled: Spelled) -> list[str]:
        """The names that a loop reads above the line that assigns them, which linters take for undefined."""
        module = self.program.module_of(block.steps[0].node)
        scope = self.definitions.scope_of(block.steps[0].node)
        names = [node for step in block.steps for node in walk(step.node) if isinstance(node, ast.Name)]
        own = [name for name in names if any(binding.scope is scope for binding in module.bindings(name))]
        first = {name.id: name for name in sorted(own, key=position, reverse=True)}
        stores = {name.id: name for name in own if is_stored(name)}
        words = (spelled.get(store, word) for word, store in stores.items() if not is_stored(first[word]))
        return [word for word in words if word.isidentifier()]

    def _carried(self, block: Block) -> list[str]:
        """The Python values that a loop starts from and changes. Each call has to start from the same."""
        inside = {inner for step in block.steps for inner in statements_in(step.statement)}
        found = []
        for read in (
            read
            for step in block.steps
            if isinstance(step.node, COMPOUND)
            for read in self.steps.static_reads(step)
        ):
            root = next(node for node in walk(read) if isinstance(node, ast.Name))
            unit = self.definitions.units_of(self.definitions.scope_of(root))[0]
            reaching = self.definitions.reaching(unit, root)[1]
            is_bound = any(made.statement in inside and is_stored(made.node) for made in reaching)
            if is_bound and any(made.statement not in inside for made in reaching):
                found.append(root.id)
        return list(dict.fromkeys(found))

    def _make_once(self, step: Step) -> None:
        for call in self.steps.once_only(step):
            draft = self.speller.draft_of(call)
            if call not in draft.settled and not any(
                outer in draft.settled for outer in draft.module.ancestors(call)
            ):
                if (
                    self.speller.staging.tensor_reads(call)
                    and "builtins.print" not in self.program.libraries(call)
                    and not all(map(self.steps.is_described, self.speller.staging.tensor_reads(call)))
                ):
                    raise Refusal(
                        call,
                        "this call keeps a tensor, and will be made at every step: return the tensor",
                    )
                draft.settled.add(call)
                draft.replace(call, self.speller.library(f"{RUNTIME}.once", call), "(lambda: ", call, ")")

    def _example(self, read: ast.expr) -> str:
        part = next((block for step, block in self.blocks.of.items() if step.node is read), None)
        block = part or (self.blocks.maker_of(read) if isinstance(read, ast.Name | ast.Attribute) else None)
        return f"{block.name}.output" if block else self.speller.text(read, {})
