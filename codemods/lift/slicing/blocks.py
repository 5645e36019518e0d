"""Decides which steps also run once while the program builds: to make variables, or to tell their shapes.

Such a step becomes a `Block` if it computes with a placeholder. If it only hands tensors on, or computes with
constants, it simply stays where it is.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from codemods.analysis.syntax import walk
from codemods.lift.nodes import is_load, own_word, statements_in, targets_of, user_of
from codemods.lift.refusal import NeedsInlining, Refusal, for_each, in_turn
from codemods.lift.separate.definitions import Definition, Unit
from codemods.lift.separate.staging import REGULARIZERS, SUMMARIES, UPDATES
from codemods.lift.separate.steps import COMPOUND, RESERVE, Step
from codemods.lift.slicing.functions import Functions, Purpose
from codemods.lift.values.kinds import Kind


@dataclass(eq=False)
class Block:
    """Steps that follow one another. Only the results of the last are used outside."""

    steps: list[Step]
    name: str = ""
    # Whether code that runs once reads the results under the user's names.
    is_bound: bool = False


class _NeedsDescription(Exception):
    def __init__(self, step: Step) -> None:
        self.step = step


def find_blocks(functions: Functions, is_consumed: Callable[[ast.AST], bool]) -> Blocks:
    """A gradient that has to be known early gets a function of its own, whose steps may need more blocks."""
    while True:
        blocks = Blocks(functions, is_consumed)
        try:
            blocks.find()
        except _NeedsDescription as needed:
            functions.for_a_description(needed.step)
        else:
            return blocks


class Blocks:
    def __init__(self, functions: Functions, is_consumed: Callable[[ast.AST], bool]) -> None:
        """`is_consumed` tells the code that is in no step, and is gone from its place all the same."""
        self.functions = functions
        self.steps = steps = functions.steps
        self.staging = steps.staging
        self.definitions = steps.definitions
        self.program = steps.program
        self.of: dict[Step, Block] = {}
        self.staying: set[Step] = set()
        self.used: dict[Step, None] = {}
        self.readers: dict[ast.AST, set[ast.expr]] = defaultdict(set)
        # The parameters that get blocks, and whose specs are needed while their object builds.
        self.described: set[ast.AST] = set()
        self._symbolic: set[Step] = set()
        self._seen: set[Step] = set()
        self._is_consumed = is_consumed
        described = (function for function in functions.all if function.purpose is Purpose.DESCRIBED)
        self._described_steps = {function.slice.roots[0] for function in described}

    def find(self) -> None:
        for function in self.functions.all:
            self.used.update(dict.fromkeys([*function.slice.steps, *function.slice.roots]))
        everything = dict.fromkeys([*self.steps.moving, *self.used])
        everything = dict.fromkeys(part for step in everything for part in (step, *step.parts))
        in_steps = {node for step in everything for node in self.steps.own_nodes(step)}
        for function in self.functions.all:
            for fed in function.parameters:
                self._describe_fed(fed.key, [origin.definition for origin in fed.origins])
        operations = sorted(
            self.program.flow.operations | set(self.program.flow.callees), key=self.program.order
        )
        outside = [node for node in operations if node not in in_steps and self.staging.is_operation(node)]
        in_turn(
            lambda: for_each(self._place_bound, everything),
            lambda: for_each(lambda read: self._use(read, read in in_steps), self._candidates()),
            lambda: for_each(self._static_operation, outside),
        )
        self._merge()

    def _place_bound(self, step: Step) -> None:
        """A step that no run needs still takes its names."""
        calls = self.steps.calls_of(step)
        takes_names = any(
            self.staging.makes_variables(c) or RESERVE in self.program.libraries(c) for c in calls
        )
        is_needed = step in self.used or takes_names or self.steps.static_targets(step)
        if is_needed and self.steps.must_be_a_block(step):
            self._early(step)

    def _use(self, read: ast.expr, is_in_a_step: bool) -> None:
        found = self._definitions(read)
        for definition in found:
            self.readers[definition.node].add(read)
        is_holder = self.staging.is_static_member(self.program.module_of(read).parent(read))
        if is_holder or (not is_in_a_step and not self._is_consumed(read)):
            self._static_use(read, found)
        elif not any(map(self.staging.is_in_graph, (read, *(made.node for made in found)))):
            # Python values that a step assigns beside its tensors, such as the variable of a loop.
            for maker in self._moving(found):
                if read not in walk(maker.node) and not isinstance(maker.node, ast.FunctionDef):
                    self._early(maker, as_block=True)
                    self._bind(maker)

    # What code that runs once asks of tensors

    def _candidates(self) -> Iterator[ast.expr]:
        statements = [inner for step in self.steps.moving for inner in statements_in(step.statement)]
        targets = [target for statement in statements for target in targets_of(statement)]
        loops = [node for loop in statements if isinstance(loop, ast.For) for node in walk(loop.target)]
        words = {
            getattr(target, "id", None) or getattr(target, "attr", None) for target in (*targets, *loops)
        }
        for module, node in self.program.nodes(ast.Name, ast.Attribute):
            is_read = is_load(node) or isinstance(module.parent(node), ast.AugAssign)
            word = own_word(node)
            is_member = isinstance(node, ast.Attribute) and self.staging.is_in_graph(node.value)
            if (
                is_read
                and not is_member
                and (word in words or self.staging.is_per_step(node))
                and not self.staging.is_in_helper(node)
            ):
                yield node

    def _definitions(self, read: ast.expr) -> list[Definition]:
        return list(
            dict.fromkeys(
                made
                for unit in self._units(read)
                for _, made in self.steps.origins.definitions_of(unit, read)
            )
        )

    def _units(self, node: ast.AST) -> list[Unit]:
        return self.definitions.units_of(self.definitions.scope_of(node))

    def _moving(self, found: Iterable[Definition]) -> list[Step]:
        steps = (self.steps.step_of(definition) for definition in found if definition.statement)
        return [step for step in steps if self.steps.is_moving(step)]

    def _static_use(self, read: ast.expr, found: list[Definition]) -> None:
        module = self.program.module_of(read)
        makers = self._moving(found)
        is_tensor = self.staging.is_per_step(read)
        is_unknown_receiver = (
            isinstance(read, ast.Attribute) and not found and Kind.DATA in self.program.flow.of(read)
        )
        if not makers and (not is_tensor or is_unknown_receiver or self._is_local_to_an_expression(read)):
            return
        is_constant = self.steps.is_an_initial_value(read)
        if is_tensor and not (self.steps.is_described(read) or is_constant):
            user = user_of(module, read)
            callees = self.program.callees(user) if user else set()
            if user and callees and all(getattr(callee, "name", "") != "__init__" for callee in callees):
                raise NeedsInlining(
                    user, f"the tensor `{ast.unparse(read)}` is given to code that runs only once"
                )
            raise Refusal(
                read,
                f"the tensor `{ast.unparse(read)}`{_made_at(found)} is used by code that runs only once: "
                "pass a function that computes it, or a placeholder",
            )
        self.described.update(made.node for made in found if made.node in self.functions.passed)
        for step in makers:
            self._early(step)
            self._bind(step)
            if is_tensor and not self.steps.is_described(read) and step in self._symbolic:
                raise Refusal(read, "a variable starts from a value that is fed: assign it in a run instead")

    def _is_local_to_an_expression(self, read: ast.expr) -> bool:
        place = self.definitions.place_of(read) if isinstance(read, ast.Name) else None
        return place is not None and not isinstance(place[0], ast.Module | ast.FunctionDef)

    def _static_operation(self, node: ast.AST) -> None:
        if self.staging.is_in_helper(node) or self._is_consumed(node):
            return
        module = self.program.module_of(node)
        is_printed = any(
            "builtins.print" in self.program.libraries(outer) for outer in module.ancestors(node)
        )
        reads = self.staging.tensor_reads(node)
        is_fed = any(
            Kind.SPEC in self.program.flow.deep(read) and not self.steps.is_described(read) for read in reads
        )
        if (
            not is_fed
            and not self.staging.has_effect(node)
            and (is_printed or self.steps.is_an_initial_value(node))
        ):
            return
        user = user_of(module, node)
        if isinstance(user, ast.Call) and self.program.callees(user) and not self._constructs(user):
            raise NeedsInlining(user, "a tensor is given to code that runs only once")
        if self.program.callees(node) and not self.program.callees(node) <= self.staging.helpers:
            raise NeedsInlining(node, "this call builds a part of the graph for its caller")
        raise Refusal(
            node, "this tensor is made for code that runs only once: give it a name, and fetch it in a run"
        )

    def _constructs(self, call: ast.Call) -> bool:
        return any(getattr(callee, "name", "") == "__init__" for callee in self.program.callees(call))

    def _describe_fed(self, key: ast.expr, origins: list[Definition]) -> None:
        """A tensor that is fed needs a spec, which only running its step can give."""
        for step in self._moving(origins):
            if any(map(self.staging.is_operation, self.steps.own_nodes(step))):
                self._early(step, as_block=True)
                self._bind(step)
        for read in self.staging.tensor_reads(key):
            self.described.update(
                made.node for made in self._definitions(read) if made.node in self.functions.passed
            )
            for step in self._moving(self._definitions(read)):
                self._early(step)
                self._bind(step)

    # Steps that run early

    def _early(self, step: Step, as_block: bool = False) -> None:
        if step in self._seen and (step in self.of or not as_block):
            return
        self._seen.add(step)
        if step in self._described_steps:
            self._symbolic.add(step)
            return
        if any(map(self.staging.differentiates, self.steps.own_nodes(step))):
            raise _NeedsDescription(step)
        if self.steps.summarized(step) and not as_block and self.steps.must_be_a_block(step):
            self.of[step] = Block([step])
            self._symbolic.add(step)
            return
        is_symbolic = self.steps.takes_an_element(step)
        for part in step.parts:
            self._early(part)
            is_symbolic |= part in self._symbolic
        for read in self.steps.reads(step):
            found = self._definitions(read)
            for parameter in (made for made in found if made.statement is None):
                if parameter.node in self.functions.passed:
                    self.described.add(parameter.node)
                    is_symbolic = True
                elif (
                    self.staging.is_per_step(read)
                    and self.steps.origins.handed_on(self._units(read)[0], parameter)
                    and any(
                        self.staging.is_per_step(value)
                        for _, value in self.steps.origins.handed_on(self._units(read)[0], parameter)
                    )
                ):
                    raise Refusal(
                        read, f"`{ast.unparse(read)}` is a tensor that a caller gives: pass a placeholder"
                    )
            makers = [maker for maker in self._moving(found) if maker is not step]
            for maker in makers:
                self._early(maker)
            is_symbolic |= Kind.SPEC in self.program.flow.deep(read) or not self._symbolic.isdisjoint(makers)
        own = self.steps.own_nodes(step)
        computes = any(map(self.staging.is_operation, own))
        if self.steps.keras_tensors(step):
            raise Refusal(
                step.node,
                "variables or summaries are made from this Keras tensor, which only a run has: "
                "make them from a placeholder, and feed that",
            )
        if {*map(self.staging.collection_read_by, own)} - {None, UPDATES, REGULARIZERS, SUMMARIES}:
            raise Refusal(
                step.node,
                "this also runs once while the program builds, when the collection that it reads is empty: "
                "keep those tensors in a list",
            )
        is_effect = any(map(self.staging.is_effect, self.steps.calls_of(step)))
        if as_block or self.steps.must_be_a_block(step) or (computes and is_symbolic) or is_effect:
            self.staying.discard(step)
            self.of[step] = Block([step])
        elif not step.is_expression:
            self.staying.add(step)
            for read in self.steps.reads(step):
                for maker in self._moving(self._definitions(read)):
                    self._bind(maker)
        if is_symbolic or step in self.of:
            self._symbolic.add(step)

    def _bind(self, step: Step) -> None:
        if step in self.of:
            self.of[step].is_bound = True

    def maker_of(self, read: ast.expr) -> Block | None:
        """The block whose whole output a read is. Without one, the read's name holds the spec."""
        found = self._definitions(read)
        makers = self._moving(found)
        if len(found) == 1 and makers and makers[0] in self.of and not self.of[makers[0]].is_bound:
            statement = makers[0].node
            is_whole = isinstance(statement, ast.Assign) and statement.targets == [found[0].node]
            if is_whole and self.definitions.scope_of(read) is self.definitions.scope_of(statement):
                return self.of[makers[0]]
        for maker in makers:
            self._bind(maker)
        return None

    # Chains

    def _merge(self) -> None:
        """A step whose results only the next block reads becomes the start of that block."""
        for step in reversed(self.steps.moving):
            following = self._next(step)
            if (
                step in self.of
                and following in self.of
                and following
                and self._can_join(step, self.of[following])
            ):
                self.of[following].steps.insert(0, step)
                self.of[step] = self.of[following]
        for block in dict.fromkeys(self.of.values()):
            for read in [] if self.steps.summarized(block.steps[-1]) else self.inputs_of(block):
                self.maker_of(read)
                self._check_input(read)

    def _next(self, step: Step) -> Step | None:
        module = self.program.module_of(step.node)
        siblings = module.block_of(step.statement)
        following = siblings[siblings.index(step.statement) + 1 :][:1]
        if not following or "tfshim:" in "\n".join(module.lines[step.statement.lineno : following[0].lineno]):
            return None
        return self.steps.step(following[0])

    def _can_join(self, step: Step, block: Block) -> bool:
        steps, last = self.steps, block.steps[-1]
        if steps.summarized(last) or steps.summarized(step) or steps.takes_an_element(step):
            return False
        if (
            self.of[step].is_bound
            or step.parts
            or last.parts
            or not isinstance(last.node, ast.Assign | ast.AugAssign)
        ):
            return False
        if (
            self.staging.produced_by(step.node)
            or self.staging.has_effect(step.node)
            or steps.static_targets(step)
        ):
            return False
        if steps.once_only(step):  # What the later steps copy or draw would be evaluated before it.
            return False
        if any(isinstance(target, ast.Subscript) for target in targets_of(last.statement)):
            return False
        inside = {node for member in (step, *block.steps) for node in steps.own_nodes(member)}
        written = [node for inner in statements_in(step.statement) for node in self._written(inner)]
        readers = {reader for node in written for reader in self.readers[node]}
        return bool(readers - set(walk(step.node))) and readers <= inside

    def _written(self, statement: ast.stmt) -> list[ast.expr]:
        loop = list(walk(statement.target)) if isinstance(statement, ast.For) else []
        return [*targets_of(statement), *self.staging.mutated(statement), *loop]  # type: ignore[list-item]

    def inputs_of(self, block: Block) -> list[ast.expr]:
        """The reads of tensors that come from outside a block, the first of each."""
        inside = {
            inner for step in block.steps if not step.is_expression for inner in statements_in(step.statement)
        }
        found: dict[str, ast.expr] = {}
        for step in block.steps:
            value = self.value_of(block)
            within = set(walk(value or step.node))
            for read in self.steps.reads(step):
                made = self._definitions(read)
                is_again = not isinstance(step.node, COMPOUND) and any(
                    d.statement is step.statement for d in made
                )
                if read in within and (not made or is_again or any(d.statement not in inside for d in made)):
                    found.setdefault(ast.unparse(read), read)
        return list(found.values())

    def outputs_of(self, block: Block) -> list[ast.expr]:
        """What a block of statements assigns or fills, for the code after it."""
        inside = {node for step in block.steps for node in walk(step.node)}
        last = block.steps[-1].statement
        written = [node for inner in statements_in(last) for node in self._written(inner)]
        found = {
            ast.unparse(node): node
            for node in written
            if self.definitions.place_of(node)
            and (self.readers[node] - inside or not isinstance(last, COMPOUND))
            and (isinstance(getattr(node, "ctx", None), ast.Store) or self.staging.is_per_step(node))
        }
        return list(found.values())

    def value_of(self, block: Block) -> ast.expr | None:
        """The one expression that a block is, if it is no more."""
        node = block.steps[0].node
        if len(block.steps) > 1 or isinstance(node, ast.expr):
            return node if isinstance(node, ast.expr) else None
        return node.value if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr) else None

    def _check_input(self, read: ast.expr) -> None:
        """An object such as a distribution has no spec."""
        if self.staging.tensor_objects & self.program.flow.deep(read):
            raise NeedsInlining(read, f"a block would take `{ast.unparse(read)}`, which is no tensor")
        for step in self._moving(self._definitions(read)):
            value = getattr(step.node, "value", None)
            is_object = value is not None and any(
                _makes_an_object(name) for name in self.program.libraries(value)
            )
            if isinstance(step.node, ast.FunctionDef) or (is_object and step in self._symbolic):
                raise NeedsInlining(read, f"a block would take `{ast.unparse(read)}`, which is no tensor")


def _makes_an_object(dotted: str) -> bool:
    return (
        "distributions." in dotted
        and dotted.rpartition(".")[2][0].isupper()
        or dotted.endswith("TensorArray")
    )


def _made_at(found: list[Definition]) -> str:
    return f" (from line {found[0].node.lineno})" if found else ""  # type: ignore[attr-defined]
