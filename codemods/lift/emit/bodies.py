"""Writes the body of one function: its steps in order, in the user's names and with their comments."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from codemods.analysis.syntax import walk
from codemods.edit import layout
from codemods.lift.draft import RUNTIME, indented
from codemods.lift.emit.gradients import Gradients, Tape
from codemods.lift.emit.keras_models import KerasTensors
from codemods.lift.emit.liveness import Liveness
from codemods.lift.emit.spelling import Spelled, Speller, call_text
from codemods.lift.nodes import is_load, last_word, own_word, statements_in, targets_of, unused_name
from codemods.lift.refusal import Refusal
from codemods.lift.separate.definitions import Guard, Place
from codemods.lift.separate.steps import Step, elements_of
from codemods.lift.slicing.functions import Function, Purpose
from codemods.lift.slicing.ordering import Item, written_by


@dataclass(frozen=True)
class _Code:
    lines: list[str]
    guards: tuple[Guard, ...] = ()


class Body:
    def __init__(
        self,
        function: Function,
        speller: Speller,
        gradients: Gradients,
        keras: KerasTensors,
        spec_of: Callable[[Function, ast.expr], str],
    ) -> None:
        self.function = function
        self.slice = function.slice
        self.speller = speller
        self.gradients = gradients
        self.keras = keras
        self.spec_of = spec_of
        self.steps = speller.steps
        self.blocks = speller.blocks
        self.definitions = speller.definitions
        self.indent = speller.draft_of(function.anchor).step(function.anchor)
        self.own_name = self.definitions.self_name_at(function.anchor)
        self.liveness = Liveness(function, self.steps)
        watched = {read.attr for read in self.slice.watched}
        self.tape = Tape(tensors=[result for result in function.results if own_word(result) in watched])
        self._own_text = ""
        self.spelled: Spelled = {}
        self.locals: dict[Place | Step | tuple[str, str], str] = {}
        self.everything = list(dict.fromkeys([*self.slice.steps, *self.slice.roots]))
        self.taken = self._names_in_use()

    def lines(self) -> list[str]:
        order = self.function.order
        opening = self.keras.compute(self.function, self.everything, self.spelled, self._local)
        self._name_everything()
        codes = {item: self._item(item) for item in order.items}
        result = self._result()
        taped = [
            _Code(opening),
            *(code for item in order.items[: order.taped] for code in self._watching(item, codes[item])),
        ]
        rest = order.items[order.taped :]
        if self.slice.watched:
            body = self._nested([code for item in rest for code in self._watching(item, codes[item])])
        else:
            body = self._nested([codes[item] for item in rest])
        if order.gradients:
            tape = self.speller.library("tensorflow.GradientTape", self.function.anchor)
            inside = [*self._watched_from_the_start(), *self._nested(taped), *self._watched_keras_tensors()]
            if opening and self._watched_keras_tensors():
                inside = [
                    *self._watched_from_the_start(),
                    *opening,
                    *self._watched_keras_tensors(),
                    *self._nested(taped[1:]),
                ]
            head = f"with {tape}({'persistent=True' if order.is_persistent else ''}) as tape:"
            body = [head, *indented(inside or ["pass"], self.indent), *body]
        else:
            body = [*opening, *body]
        body = self._returning(body, result)
        return body if any(not line.lstrip().startswith("#") for line in body) else [*body, "pass"]

    def _returning(self, body: list[str], result: list[str]) -> list[str]:
        """`y = f(x)` and `return y` become one line."""
        name = result[0].removeprefix("return ") if len(result) == 1 else ""
        if (
            name.isidentifier()
            and body
            and body[-1].startswith(f"{name} = ")
            and " = " not in body[-1][len(name) + 3 :].partition("(")[0]
        ):
            return [*body[:-1], "return " + body[-1].removeprefix(f"{name} = ")]
        return [*body, *result]

    # Names

    def _names_in_use(self) -> set[str]:
        """The names that the steps have for other things than tensors."""
        taken = {
            self.own_name,
            "tape",
            "zip",
            "list",
            *self.speller.program.module_of(self.function.anchor).wanted_imports,
        }
        for step in self.everything:
            block = self.blocks.of.get(step)
            inside = set(walk(self.blocks.value_of(block) or step.node)) if block else set()
            tensors = {node for read in self.steps.reads(step) for node in walk(read)}
            tensors |= {node for target in self._targets(step) for node in walk(target)}
            own = [node for node in self.steps.own_nodes(step) if node not in tensors and node not in inside]
            taken |= {
                getattr(node, "id", None) or getattr(node, "arg", "")
                for node in own
                if isinstance(node, ast.Name | ast.arg)
            }
            taken |= {text.partition(".")[0] for text in self.speller.statics(step).values()}
            taken |= {block.name.partition(".")[0]} if block else set()
            for guard in self.slice.guards_of(step):
                taken |= {
                    node.id
                    for node in walk(ast.parse(self.speller.test(guard).strip()))
                    if isinstance(node, ast.Name)
                }
        return taken

    def _targets(self, step: Step) -> list[ast.expr]:
        """The names and attributes to which a step assigns tensors."""
        statements = [] if isinstance(step.node, ast.expr | ast.FunctionDef) else statements_in(step.node)
        targets = [target for statement in statements for target in targets_of(statement)]
        for loop in statements:
            targets += (
                [node for node in walk(loop.target) if isinstance(node, ast.Name)]
                if isinstance(loop, ast.For)
                else []
            )
        found = [t for t in targets if self.speller.staging.is_in_graph(t) or self._is_read_as_a_tensor(t)]
        for target in found:
            if isinstance(target, ast.Attribute) and not self.definitions.place_of(target):
                raise Refusal(
                    target, "a tensor is stored on another object here: keep it on this one, or return it"
                )
        return [target for target in found if not isinstance(target, ast.Subscript)]

    def _is_read_as_a_tensor(self, target: ast.expr) -> bool:
        return self.definitions.place_of(target) in set(self.slice.places.values())

    def _local(self, wish: str) -> str:
        name = unused_name([wish], self.taken, {fed.name for fed in self.function.parameters})
        self.taken.add(name)
        return name

    def _name_of(self, place: Place) -> str:
        if place not in self.locals:
            reads = [(read, fed) for read, fed in self.slice.arguments.items() if fed.name == place[1]]
            is_reassigned = bool(reads) and all(self.definitions.place_of(read) == place for read, _ in reads)
            is_reassigned &= (
                place[1] not in self.taken and not self.slice.calls and not self.function.order.gradients
            )
            is_reassigned = is_reassigned and not self._is_read_after_a_write(
                place, [read for read, _ in reads]
            )
            self.locals[place] = place[1] if is_reassigned else self._local(place[1].lstrip("_") or place[1])
        return self.locals[place]

    def _is_read_after_a_write(self, place: Place, reads: list[ast.expr]) -> bool:
        """After `h = x` for a second time, `h` is the argument again, so no result may take its name."""
        steps = [item for item in (*self.function.order.items, *self.slice.roots) if isinstance(item, Step)]
        writes = (index for index, step in enumerate(steps) if place in written_by(self.steps, step))
        later = steps[next(writes, len(steps)) + 1 :]
        return any(read in self.steps.own_nodes(step) for step in later for read in reads)

    def _name_everything(self) -> None:
        made = self.slice
        if clash := [
            fed
            for fed in self.function.parameters
            if fed.name in self.taken - {self.own_name} and self._is_free(fed.name)
        ]:
            raise Refusal(
                clash[0].key, f"`{clash[0].name}` would name two things in one function: rename this one"
            )
        for step in self.everything:
            self.spelled |= self.speller.statics(step)
            if isinstance(step.node, ast.FunctionDef):
                self.locals[self.definitions.scope_of(step.node), step.node.name] = step.node.name
        self.spelled |= {read: fed.name for read, fed in made.arguments.items()}
        for path in made.unused:
            given = [self.spec_of(self.function, path), *(fed.name for fed in self.function.parameters[:1])]
            self.spelled[path] = call_text(self.speller.library(f"{RUNTIME}.steps.unused", path), given, 24)
        for path in made.defaults:
            convert = self.speller.library("tensorflow.convert_to_tensor", path)
            self.spelled[path] = f"{convert}({self.spec_of(self.function, path)}.default)"
        for item in self.function.order.items:
            if isinstance(item, str):
                for read in [] if item in made.passed else made.foreign[item]:
                    key = item, read.attr
                    self.spelled[read] = self.locals[key] = self.locals.get(key) or self._local(
                        read.attr.lstrip("_")
                    )
            elif item.is_expression and not self._is_unnamed(item):
                self.spelled[item.node] = self.locals[item] = self._local(self._wish(item))
            for target in [] if isinstance(item, str) else self._targets(item):
                self.spelled[target] = self._name_of(self.definitions.place_of(target))  # type: ignore[arg-type]
        self.spelled |= {read: self._name_of(place) for read, place in made.places.items()}
        self._reroot()

    def _is_free(self, name: str) -> bool:
        """Whether a step reads this name from outside the function."""
        reads = (
            read
            for step in self.everything
            if step not in self.blocks.of
            for read in self.steps.static_reads(step)
        )
        roots = (node for read in reads if read not in self.spelled for node in walk(read))
        return any(isinstance(node, ast.Name) and node.id == name for node in roots)

    def _wish(self, step: Step) -> str:
        word = last_word(step.node)
        return step.hint if step.hint != "result" or not word.isidentifier() else word

    def _is_unnamed(self, step: Step) -> bool:
        return step.hint in ("rate", "updates") or step in self.slice.roots

    def _reroot(self) -> None:
        """In a method, the object that the run names is `self`. A module has no name for itself."""
        receiver = self.slice.receiver
        nodes = (node for root in self.slice.roots if root.is_expression for node in walk(root.node))
        for node in (node for node in nodes if isinstance(node, ast.expr) and node not in self.spelled):
            if self.function.is_method and ast.unparse(node) == receiver:
                self.spelled[node] = self.own_name
            elif self.slice.is_of_a_module and ast.unparse(node) == f"{receiver}.{own_word(node)}":
                self.spelled[node] = own_word(node)

    # Steps

    def _item(self, item: Item) -> _Code:
        if isinstance(item, str):
            return _Code([self._call(item)])
        guards = tuple(self.slice.guards_of(item))
        if block := self.blocks.of.get(item):
            return _Code(self._block(item) if item is block.steps[-1] else [], guards)
        lines = self._gradients(item)
        if item.is_expression:
            return _Code([*lines, *self._expression(item)], guards)
        statement = item.statement
        code = self._text(statement)
        if isinstance(statement, ast.Assign) and not self.liveness.is_read(item):
            has_work = any(map(self.speller.staging.is_operation, self.steps.own_nodes(item)))
            is_list = self.liveness.only_groups(statement.value)
            code = "" if not has_work or is_list else self._effect(statement.value)
        elif isinstance(statement, ast.Assign):
            code = self._without_idle_constants(statement) or code
        return _Code(commented(self.speller, statement, [*lines, code] if code else lines), guards)

    def _without_idle_constants(self, statement: ast.Assign) -> str | None:
        """`hidden, width = x, 2` in a function that never reads `width`."""
        target, value = statement.targets[0], statement.value
        if (
            len(statement.targets) > 1
            or not isinstance(target, ast.Tuple)
            or not isinstance(value, ast.Tuple)
        ):
            return None
        code = [step.node for step in self.everything if step not in self.blocks.of]
        code += [guard.branch.test for step in self.everything for guard in self.slice.guards_of(step)]
        code += [
            read
            for block in map(self.blocks.of.get, self.everything)
            if block
            for read in self.blocks.inputs_of(block)
        ]
        read = {
            own_word(node) for part in (*code, *self.function.results) for node in walk(part) if is_load(node)
        }
        pairs = [
            (name, element)
            for name, element in zip(target.elts, value.elts, strict=False)
            if not isinstance(element, ast.Constant) or not isinstance(name, ast.Name) or name.id in read
        ]
        if len(pairs) != 1 or len(target.elts) != len(value.elts) or isinstance(pairs[0][1], ast.Starred):
            return None
        return f"{self.speller.target(pairs[0][0], self.spelled)} = {self._text(pairs[0][1])}"

    def _effect(self, value: ast.expr) -> str:
        """Code that runs only for what it does. A comprehension of assignments reads better as a loop."""
        if (
            self.speller.program.name(value) == "group"
            and isinstance(value, ast.Call)
            and len(value.args) == 1
        ):
            inner = value.args[0].value if isinstance(value.args[0], ast.Starred) else value.args[0]
            value = inner if isinstance(inner, ast.ListComp) else value
        if isinstance(value, ast.ListComp) and len(value.generators) == 1 and not value.generators[0].ifs:
            loop = value.generators[0]
            names = {node.id for node in walk(loop.target) if isinstance(node, ast.Name)}
            others = {
                getattr(node, "id", "")
                for step in self.everything
                for read in self.steps.static_reads(step)
                for node in walk(read)
            }
            if names.isdisjoint(others | {fed.name for fed in self.function.parameters}):
                head = f"for {self.speller.target(loop.target, self.spelled)} in {self._alone(loop.iter)}:"
                return "\n".join([head, *indented([self._alone(value.elt)], self.indent)])
        return self._alone(value)

    def _alone(self, value: ast.expr) -> str:
        """The code of an expression that no brackets surround any more."""
        text = self._text(value)
        return (
            text if "\n" not in text or isinstance(value, ast.Call | ast.List | ast.ListComp) else f"({text})"
        )

    def _text(self, node: ast.AST) -> str:
        return self.speller.text(node, self.spelled)

    def _gradients(self, step: Step) -> list[str]:
        own = set(self.steps.own_nodes(step))
        calls = [call for call in self.steps.gradients_in(step.node) if call in own]
        name = self.spelled.pop(step.node, None) if step.node in calls else None
        lines = [
            line
            for call in reversed(calls)
            for line in self.gradients.rewrite(call, step, self.spelled, self.tape, self._trained)
        ]
        if step.node in calls:
            self._own_text = self.spelled[step.node]
            self.spelled[step.node] = name or self._own_text
        return lines

    def _trained(self, wish: str) -> str:
        key = "", wish
        self.locals[key] = self.locals.get(key) or self._local(wish)
        return self.locals[key]

    def _value(self, step: Step) -> str:
        """The code of an expression that is a step, where it is not called by its name."""
        if self.speller.staging.differentiates(step.node):
            return self._own_text
        own = {
            node: text
            for node, text in self.spelled.items()
            if node is not step.node or step not in self.locals
        }
        return self.speller.text(step.node, own)

    def _expression(self, step: Step) -> list[str]:
        assert isinstance(step.node, ast.expr)
        if step.hint == "rate":
            return [f"{self.speller.rate(step.node)}.set({self._value(step)})"]
        if step.hint == "updates":
            has_work = any(map(self.speller.staging.is_operation, self.steps.own_nodes(step)))
            return [self._value(step)] if has_work else []
        is_wanted = step.hint != "result" or any(
            step.node in walk(result) for result in self.function.results
        )
        return [f"{self.locals[step]} = {self._value(step)}" if is_wanted else self._value(step)]

    def _block(self, step: Step) -> list[str]:
        block = self.blocks.of[step]
        arguments = [self._text(read) for read in self.blocks.inputs_of(block)]
        arguments += [self._text(part.node) for part in step.parts if self.blocks.value_of(block)]
        call = call_text(block.name, arguments, 16)
        if step.is_expression:
            if step.hint == "rate":
                return [f"{self.speller.rate(step.node)}.set({call})"]  # type: ignore[arg-type]
            if step in self.slice.roots:
                self.spelled[step.node] = call
                return []
            return [f"{self.locals[step]} = {call}" if step in self.locals else call]
        if not self.blocks.value_of(block):
            names = [self._output(target) for target in self.blocks.outputs_of(block)]
            return [f"{', '.join(names)} = {call}" if set(names) - {"_"} else call]
        static: dict[ast.AST, str] = dict.fromkeys(self.steps.static_targets(step), "_")
        targets = getattr(step.node, "targets", None) or [getattr(step.node, "target", None)]
        texts = [self.speller.target(target, {**self.spelled, **static}) for target in targets if target]
        return [
            "".join(f"{text} = " for text in texts) + call if texts and self.liveness.is_read(step) else call
        ]

    def _output(self, target: ast.expr) -> str:
        place = self.definitions.place_of(target)
        return self._name_of(place) if place and place in set(self.slice.places.values()) else "_"

    def _call(self, receiver: str) -> str:
        if passed := self.slice.passed.get(receiver):
            name = self.spelled[self.slice.foreign[receiver][0]]
            block = self.speller.received[passed.parameter]
            return f"{name} = " + call_text(block, [fed.name for fed in passed.arguments], 24)
        calls = self.slice.calls[receiver]
        method = self.blocks.functions.called[calls[0]]
        names = [self.locals[receiver, own_word(root.node)] for root in calls[0].roots]
        owner = self.slice.foreign[receiver][0].value
        by_origins = {fed.origins: fed.name for call in calls for fed in call.used}
        arguments = [by_origins.get(fed.origins, fed.name) for fed in method.parameters]
        arguments += ["tape"] * bool(calls[0].watched)
        frozen = self.speller.receiver(owner, self.function, self.spelled)
        return f"{', '.join(names)} = " + call_text(f"{frozen}.{method.name}", arguments, 24)

    # The tape

    def _watched_from_the_start(self) -> list[str]:
        arguments = [self.spelled[path] for path in self.slice.arguments if self._is_watched(path)]
        if any(map(self.steps.is_keras_tensor, self.tape.tensors)):
            arguments += [fed.name for fed in self.function.parameters if not fed.origins]
        return [f"tape.watch({text})" for text in dict.fromkeys([*self.tape.variables, *arguments])]

    def _watched_keras_tensors(self) -> list[str]:
        tensors = [
            node for node in self.tape.tensors if self.steps.is_keras_tensor(node) and node in self.spelled
        ]
        inner = [node for node in tensors if not self.keras.is_argument(node, self.function)]
        for node in filter(self.keras.is_an_input, inner):
            raise Refusal(
                node, "this Keras input is fed under another name: use one name for it in both places"
            )
        names = [self.spelled[node] for node in inner]
        return [f"tape.watch({name})" for name in dict.fromkeys(names)]

    def _is_watched(self, path: ast.expr) -> bool:
        inside = set(walk(path))
        return any(read in inside for read in self.tape.tensors)

    def _watching(self, item: Item, code: _Code) -> Iterator[_Code]:
        """A tensor that is differentiated by has to be watched before anything is computed from it."""
        yield code
        if isinstance(item, str):
            names = [self.spelled[read] for read in self.slice.foreign[item] if read in self.tape.tensors]
        else:
            places = {place for read, place in self.slice.places.items() if self._is_watched(read)}
            names = [
                self._name_of(place)
                for place in sorted(places & written_by(self.steps, item), key=lambda p: p[1])
            ]
        if code.lines and names:
            yield _Code([f"tape.watch({name})" for name in dict.fromkeys(names)], code.guards)

    # Layout

    def _nested(self, codes: list[_Code], depth: int = 0) -> list[str]:
        """Steps under the tests that stood around them."""
        codes = [code for code in codes if any(not line.startswith("#") for line in code.lines)]
        lines: list[str] = []
        previous: Guard | None = None
        while codes:
            guard = codes[0].guards[depth] if len(codes[0].guards) > depth else None
            if guard is None:
                lines += codes.pop(0).lines
            else:
                count = next(
                    (i for i, code in enumerate(codes) if code.guards[depth : depth + 1] != (guard,)),
                    len(codes),
                )
                inner, codes = self._nested(codes[:count], depth + 1), codes[count:]
                is_else = previous == guard.negated()
                lines += [
                    "else:" if is_else else f"if {self.speller.test(guard)}:",
                    *indented(inner, self.indent),
                ]
                guard = None if is_else else guard
            previous = guard
        return lines

    def _result(self) -> list[str]:
        function, lines = self.function, []
        for root in self.slice.roots:
            if not root.is_expression:
                continue
            if root in self.blocks.of:
                self._block(root)
            else:
                lines += self._gradients(root)
            if not any(node in function.results for node in walk(root.node)):
                has_work = any(map(self.speller.staging.is_operation, self.steps.own_nodes(root)))
                lines += [self._effect(root.node)] if has_work else []  # type: ignore[arg-type]
        for result in function.results:
            for element in elements_of(result):
                if element in self.slice.places and self.liveness.is_valueless(element):
                    self.spelled[element] = self._no_value(element)
        values = [self._text(result) for result in function.results]
        return [*lines, f"return {', '.join(values)}"] if values and values != ["None"] else lines

    def _no_value(self, operation: ast.expr) -> str:
        """A run gave None for an operation. Another step may still group it, which None does not allow."""
        if self.function.purpose is Purpose.RUN:
            return "None"
        return f"{self.speller.library('tensorflow.no_op', operation)}()"


def commented(speller: Speller, statement: ast.stmt, lines: list[str]) -> list[str]:
    """A statement's new lines, with the comments that stood above it and after it."""
    module = speller.program.module_of(statement)
    start, end = module.span(statement)
    above = module.text[layout.above_comments(module, statement) : layout.line_start(module.text, start)]
    rest = module.text[end : layout.line_end(module.text, end)].strip()
    comments = [line.strip() for line in above.splitlines()] if layout.starts_line(module, statement) else []
    if rest.startswith("#") and lines:
        return [*comments, *lines[:-1], f"{lines[-1]}  {rest}"]
    return [*comments, *([rest] if rest.startswith("#") else []), *lines]
