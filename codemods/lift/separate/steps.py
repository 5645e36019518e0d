"""The steps: the statements of the building code that run at every call, and what each reads and does."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from codemods.analysis.containers import is_rest
from codemods.analysis.flow import reads_reached
from codemods.analysis.refs import Ref
from codemods.analysis.scopes import COMPREHENSIONS, SCOPES
from codemods.analysis.syntax import argument, children, last_name, walk
from codemods.lift.nodes import (
    LOOPS,
    argument_values,
    blocks_of,
    end_position,
    is_inside,
    position,
    prefixes,
    statements_in,
    targets_of,
    walk_scope,
)
from codemods.lift.refusal import Refusal
from codemods.lift.separate.changes import Access, Changes
from codemods.lift.separate.definitions import COLLECTION, Definition, Definitions, Unit
from codemods.lift.separate.optimizers import Optimizers
from codemods.lift.separate.origins import Origins, is_path
from codemods.lift.separate.scoped_collections import adds_under_another_scope
from codemods.lift.separate.staging import LOSSES, REGULARIZERS, SUMMARIES, Staging
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import VARIABLE, Kind

FETCH = "fetch"
RESERVE = "tfshim.eager.store.reserve_name"
# The statements that are one step with all that is inside them.
COMPOUND = (*LOOPS, ast.With)
_TAKE_CONSTANTS = (Role.VARIABLE, Role.BUILDER, Role.PLACEHOLDER, Role.KERAS)
_DEPEND_ON_THEIR_PLACE = (Role.VARIABLES, Role.COLLECTION, Role.PLACEHOLDER)
_PAIRING = {"builtins.zip", "builtins.enumerate"}
_DEFERRED = (*COMPREHENSIONS, ast.Lambda, ast.IfExp, ast.BoolOp)


@dataclass(eq=False)
class Step:
    """A statement that runs at every step, or an expression that is taken out of one and given a name."""

    node: ast.stmt | ast.expr
    statement: ast.stmt
    hint: str = ""
    # The expressions inside it that are steps of their own.
    parts: list[Step] = field(default_factory=list)

    @property
    def is_expression(self) -> bool:
        return isinstance(self.node, ast.expr)

    def __repr__(self) -> str:
        return f"<line {self.node.lineno}: {ast.unparse(self.node)[:60]}>"


class Steps:
    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.staging: Staging = definitions.staging
        self.program = definitions.program
        self.flow = self.program.flow
        self.changes = Changes(definitions)
        self.origins = Origins(definitions)
        self.optimizers = Optimizers(definitions)
        self._steps: dict[ast.AST, Step] = {}
        self._own: dict[Step, list[ast.AST]] = {}
        # Statements that an earlier stage has dealt with.
        self.settled: set[ast.AST] = set()

    # Which statements

    @cached_property
    def moving(self) -> list[Step]:
        """Every statement outside the helpers that computes tensors or hands them on."""
        return [step for module in self.program.modules for step in self._moving_in(module.tree.body)]

    def _moving_in(self, block: list[ast.stmt]) -> Iterator[Step]:
        for statement in block:
            if statement in self.staging.helpers or statement in self.settled:
                continue
            if self._moves(statement):
                yield self.step(statement)
            else:
                for inner in blocks_of(statement):
                    yield from self._moving_in(inner)

    def _moves(self, statement: ast.stmt) -> bool:
        staging = self.staging
        if isinstance(statement, ast.FunctionDef):
            return self.is_closure(statement)
        if isinstance(statement, LOOPS) or self.sets_arguments(statement):
            inner = [
                part for part in statements_in(statement)[1:] if not isinstance(part, (*LOOPS, ast.With))
            ]
            return not staging.runs(statement) and any(map(self._moves, inner))
        if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
            return False
        if statement.value is None or staging.runs(statement) or self._is_feed(statement):
            return False
        if any(self.program.role(node) is Role.KERAS_FUNCTION for node in walk_scope(statement)):
            return False
        if isinstance(statement, ast.Expr):
            bases = staging.mutated(statement)
            is_set_shape = getattr(getattr(statement.value, "func", None), "attr", "") == "set_shape"
            adds = any(map(staging.is_per_step, bases)) or (is_set_shape and bool(bases))
            return adds or staging.is_operation(statement.value) or staging.is_per_step(statement.value)
        is_picked = isinstance(statement.value, ast.Subscript) and staging.is_operation(statement.value.value)
        return is_picked or any(map(staging.is_per_step, (statement.value, *targets_of(statement))))

    def sets_arguments(self, statement: ast.stmt) -> bool:
        """Under slim's `arg_scope` a call has other defaults, so the whole block is one step."""
        contexts = [item.context_expr for item in getattr(statement, "items", ())]
        return any((self.program.name(context) or "").endswith(".arg_scope") for context in contexts)

    def _is_feed(self, statement: ast.stmt) -> bool:
        nodes = [getattr(statement, "value", None), *self.staging.mutated(statement)]
        return any(self.flow.keys(self.flow.of(node)) & {Kind.SPEC, Kind.TENSOR} for node in nodes)

    def is_closure(self, function: ast.FunctionDef) -> bool:
        """A function of the tensors around it, as for `tf.cond`. It moves into the step with them."""
        module = self.program.module_of(function)
        if isinstance(module.parent(function), ast.ClassDef) or function in self.staging.helpers:
            return False
        if self.program.call_sites.get(function) or function not in self.staging.building_functions:
            return False
        uses = [name for name in module.nodes(ast.Name) if name.id == function.name]
        is_handed_on = any(
            self.staging.is_operation(outer) for use in uses for outer in module.ancestors(use)
        )
        return is_handed_on and not self.staging.why_no_helper(function, closures=True)

    def step_of(self, definition: Definition) -> Step:
        """The step that a definition belongs to: its statement, or the loop around that."""
        assert definition.statement
        around = [
            definition.statement,
            *self.program.module_of(definition.node).ancestors(definition.statement),
        ]
        return next((self._steps[node] for node in around if node in self._moving), None) or self.step(
            definition.statement
        )

    @cached_property
    def _moving(self) -> set[ast.AST]:
        return {step.node for step in self.moving}

    def is_moving(self, step: Step) -> bool:
        return step.node in self._moving

    def step(self, node: ast.stmt | ast.expr, hint: str = "") -> Step:
        if node not in self._steps:
            statement = self.program.module_of(node).statement_of(node)
            self._steps[node] = step = Step(node, statement, hint)
            step.parts = [self.step(part, name) for part, name in self._parts(step)]
        return self._steps[node]

    def _parts(self, step: Step) -> Iterator[tuple[ast.expr, str]]:
        """What is differentiated has to be computed under the tape, and a block has to stand alone."""
        staging = self.staging
        is_display = step.hint == FETCH and elements_of(step.node) != [step.node]
        for call in () if is_display else self.gradients_in(step.node):
            if self.is_deferred(call, step.node):
                continue
            loss = differentiated(self.staging, call)
            if any(map(staging.is_operation, walk_scope(loss))):
                yield loss, "loss"
        for element in elements_of(step.node) if is_display else ():
            if any(map(staging.is_operation, walk_scope(element))):
                yield element, "result"
        if isinstance(step.node, ast.Expr) and staging.mutated(step.node):
            for value in getattr(step.node.value, "args", ()):
                if any(map(staging.is_operation, walk_scope(value))):
                    yield value, "item"
        summarized = self.summarized(step)
        if (
            summarized
            and not isinstance(summarized, ast.Name | ast.Attribute)
            and not self._has_no_scope(summarized)
        ) and self.staging.is_per_step(summarized):
            yield summarized, "value"
        merge = step.node if isinstance(step.node, ast.expr) else getattr(step.node, "value", None)
        if isinstance(merge, ast.Call) and self.program.name(merge) == "summary.merge" and merge.args:
            for element in elements_of(merge.args[0]):
                if self.staging.collection_added_to_by(element) == SUMMARIES and not self._has_no_scope(
                    element
                ):
                    yield element, "summary"

    def gradients_in(self, node: ast.AST) -> list[ast.Call]:
        return [
            call for call in walk(node) if isinstance(call, ast.Call) and self.staging.differentiates(call)
        ]

    def is_deferred(self, node: ast.AST, root: ast.AST) -> bool:
        """Whether a part of a step may be skipped or repeated when the step runs."""
        for outer in self.program.module_of(node).ancestors(node) if node is not root else ():
            is_evaluated_first = isinstance(outer, ast.For | ast.comprehension) and node in walk(outer.iter)
            if isinstance(outer, (*_DEFERRED, *LOOPS, ast.If, ast.FunctionDef)) and not is_evaluated_first:
                is_first_source = isinstance(outer, COMPREHENSIONS) and node in walk(outer.generators[0].iter)
                if not is_first_source:
                    return True
            if outer is root:
                break
        return False

    def own_nodes(self, step: Step) -> list[ast.AST]:
        """All of a step but its parts, and what is evaluated where the step stood."""
        if step not in self._own:
            apart = [*(part.node for part in step.parts), *self.hoisted(step), *self.keras_tensors(step)]
            inside = {node for root in apart for node in walk(root)}
            self._own[step] = [node for node in walk(step.node) if node not in inside]
        return self._own[step]

    def keras_tensors(self, step: Step) -> list[ast.expr]:
        """The inputs and outputs of Keras models that a step computes with."""
        found: list[ast.expr] = []
        parts = {part.node for part in step.parts}
        pending: list[ast.AST] = [step.node]
        for node in pending:
            if isinstance(node, ast.expr) and self.is_keras_tensor(node):
                found.append(node)
            elif node not in parts:
                pending += children(node)
        return [node for node in found if not self.is_described(node)]

    def is_keras_tensor(self, node: ast.expr) -> bool:
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return is_read and Kind.KERAS_TENSOR in self.flow.of(node) and not self.staging.is_in_graph(node)

    # What a step reads and does

    def reads(self, step: Step) -> list[ast.expr]:
        """The tensors, placeholders and closures that a step takes from other statements."""
        own = set(self.own_nodes(step))
        found = [read for read in self.staging.tensor_reads(step.node) if read in own]
        return found + [read for read in self.static_reads(step, own) if self._names_a_closure(read)]

    def static_reads(self, step: Step, own: set[ast.AST] | None = None) -> list[ast.expr]:
        own = own or set(self.own_nodes(step))
        return [read for read in self.staging.static_reads(step.node) if read in own]

    def _names_a_closure(self, node: ast.expr) -> bool:
        bindings = self.program.module_of(node).bindings(node) if isinstance(node, ast.Name) else []
        return any(binding.node in self._moving for binding in bindings)

    def waits_for(self, step: Step) -> list[ast.expr]:
        """The arguments of the `control_dependencies` blocks around a step."""
        module = self.program.module_of(step.node)
        around = [outer for outer in module.ancestors(step.statement) if isinstance(outer, ast.With)]
        calls = [item.context_expr for outer in around for item in outer.items]
        waits = [argument(call, 0, "control_inputs") for call in calls if self.is_wait(call)]  # type: ignore[arg-type]
        return [
            wait
            for wait in waits
            if wait and wait is not step.node and wait not in module.ancestors(step.node)
        ]

    def is_wait(self, node: ast.AST) -> bool:
        return self.program.name(node) == "control_dependencies"

    def collected(self, unit: Unit, step: Step, is_never_merged: Callable[[Step], bool]) -> list[Definition]:
        """The statements that have added to the collections which a step reads."""
        keys = set(filter(None, map(self.staging.collection_read_by, self.own_nodes(step))))
        keys |= {REGULARIZERS} if LOSSES in keys else set()
        environment = unit.before.get(step.statement, unit.final)
        found = [definition for key in sorted(keys) for definition in environment.get((COLLECTION, key), ())]
        readers = [node for node in self.own_nodes(step) if self.staging.collection_read_by(node)]
        found = [one for one in found if not adds_under_another_scope(self.staging, one.node, readers)]
        for other in self.moving if keys else ():
            is_apart = other.statement not in unit.order
            if is_apart and (shared := self.staging.produced_by(other.node) & keys):
                if shared == {SUMMARIES} and is_never_merged(other):
                    continue
                raise Refusal(
                    step.node,
                    f"this reads the collection `{min(shared)}`, to which line {other.node.lineno} of "
                    f"{self.program.module_of(other.node).path.name} adds from another function: "
                    "return those tensors from there, and list them here",
                )
        return found

    def must_be_a_block(self, step: Step) -> bool:
        """Whether a step depends on where it stands: on the open scopes, or on what has been made so far."""
        staging = self.staging
        for node in self.calls_of(step):
            added = staging.collection_added_to_by(node)
            if (added == SUMMARIES or added in staging.collections_read) and not self._has_no_scope(node):
                return True
            if added == SUMMARIES and _has_the_name_of_an_operation(node):
                return True
            if staging.collection_read_by(node) not in (None, REGULARIZERS):
                continue
            if staging.collection_read_by(node) == REGULARIZERS:
                return True
            if staging.makes_variables(node) or self.program.role(node) in _DEPEND_ON_THEIR_PLACE:
                return True
            if RESERVE in self.program.libraries(node):
                return True
        return bool(self.once_only(step) or self.static_targets(step)) or self._carries_state(step)

    def _has_no_scope(self, call: ast.expr) -> bool:
        """Whether a call is surely made outside all name scopes, so that it need not remember one."""
        around = list(self.program.module_of(call).ancestors(call))
        if any(self._opened_names[name] > 1 for name in map(self._name_opened_by, (call, *around)) if name):
            return False
        return not any(isinstance(outer, ast.With | ast.FunctionDef | ast.Lambda) for outer in around)

    def _name_opened_by(self, node: ast.AST) -> object:
        """The literal name that a scope or a summary takes. The second to take it gets a number."""
        name = self.program.name(node) or ""
        takes_one = (
            name.endswith("_scope") or name.startswith("summary.") or RESERVE in self.program.libraries(node)
        )
        if isinstance(node, ast.Call) and takes_one:
            return getattr(argument(node, 0, "name"), "value", None)
        return None

    @cached_property
    def _opened_names(self) -> Counter[object]:
        return Counter(self._name_opened_by(call) for _, call in self.program.nodes(ast.Call))

    def summarized(self, step: Step) -> ast.expr | None:
        """The value of a step that is nothing but one summary. Its block needs to know nothing about that."""
        call = step.node if isinstance(step.node, ast.expr) else getattr(step.node, "value", None)
        if not isinstance(call, ast.Call) or self.program.name(call) not in (
            "summary.scalar",
            "summary.histogram",
        ):
            return None
        value = argument(call, 1, "tensor") or argument(call, 1, "values")
        others = [read for read in self.staging.tensor_reads(call) if value and read not in walk(value)]
        return None if others else value

    def static_targets(self, step: Step) -> list[ast.expr]:
        """What a statement assigns beside its tensors, as in `out, weights = layer(x)`."""
        targets = targets_of(step.statement) if self.is_moving(step) else []
        return [
            target
            for target in targets
            if not self.staging.is_in_graph(target) and getattr(target, "id", "") != "_"
            if len(targets) > 1 or not self.staging.is_per_step(getattr(step.node, "value", step.node))
        ]

    def takes_an_element(self, step: Step) -> bool:
        return any(self.staging.method_of(call, Kind.ITERATOR) == "get_next" for call in self.calls_of(step))

    def callees_of(self, node: ast.AST) -> frozenset[ast.AST]:
        """The functions that a node calls, or names so that another may call them."""
        named = self.program.functions_run(node) - (called := self.program.callees(node))
        if not named or isinstance(self.program.module_of(node).parent(node), ast.Attribute):
            return called
        return called.union(function for function in named if function in self.staging.helpers)

    def _carries_state(self, step: Step) -> bool:
        """Whether a loop assigns Python values that outlive one turn."""
        if not isinstance(step.node, COMPOUND):
            return False
        unit = self.definitions.units_of(self.definitions.scope_of(step.node))[0]
        inside = set(statements_in(step.node))
        for read in self.static_reads(step):
            while isinstance(read, ast.Attribute) and not self.definitions.place_of(read):
                read = read.value
            reaching = {found.statement in inside for found in self.definitions.reaching(unit, read)[1]}
            if len(reaching) > 1:
                return True
        stored = [target for statement in inside for target in targets_of(statement)]
        return any(
            isinstance(target, ast.Attribute) and not self.staging.is_per_step(target) for target in stored
        )

    def hoisted(self, step: Step) -> list[ast.expr]:
        """The largest expressions in a step that have to be evaluated once, where the step stood."""
        found: list[ast.expr] = []
        parts = {part.node for part in step.parts}
        pending: list[ast.AST] = [] if blocks_of(step.node) else [step.node]
        pending += [step.node.iter] if isinstance(step.node, ast.For) else []
        while pending:
            node = pending.pop()
            if node in parts or (isinstance(node, ast.expr) and self.is_keras_tensor(node)):
                continue
            is_property = isinstance(node, ast.Attribute) and bool(self.program.callees(node))
            if (
                isinstance(node, ast.expr)
                and (is_property or isinstance(node, ast.Call))
                and self._is_static(node)
            ):
                is_lazy = self.staging.is_an_iterator(node) and not self._reads_the_program(node)
                is_once = is_property or self.has_state(node) or self._reads_the_program(node)
                if is_once and not is_lazy and not self._follows_a_layer(step, node):
                    found.append(node)
                else:
                    pending += reversed(children(node))
            elif isinstance(node, COMPREHENSIONS):
                lists_variables = any(map(self._gives_only_variables, self.staging.tensor_reads(node)))
                is_whole = self._is_static(node) and (lists_variables or self.has_state(node))
                if is_whole and not isinstance(node, ast.GeneratorExp):
                    found.append(node)
                else:
                    pending.append(node.generators[0].iter)
            elif not isinstance(node, _DEFERRED):
                pending += reversed(children(node))
        return found

    def _follows_a_layer(self, step: Step, node: ast.expr) -> bool:
        """A variable that is made after those of a layer stays in the block, to keep their order."""
        if self.program.name(node) not in ("get_variable", "Variable"):
            return False
        calls = (call for call in walk(step.node) if isinstance(call, ast.Call))
        earlier = (
            call for call in calls if end_position(call) <= position(node) and not self._is_static(call)
        )
        return any(
            self.staging.makes_variables(inner) for call in earlier for inner in self.staging.reached_by(call)
        )

    def _reads_the_program(self, call: ast.expr) -> bool:
        """A function of the project may give something else later, and so is called where it was."""
        return bool(self.program.callees(call))

    def _is_static(self, node: ast.expr) -> bool:
        if self.staging.is_in_graph(node) or self.staging.is_operation(node):
            return False
        return all(map(self.is_described, self.staging.tensor_reads(node))) or self._takes_a_rate(node)

    def _takes_a_rate(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and self.optimizers.rate_of(node) is not None

    def has_state(self, node: ast.AST) -> bool:
        """Whether evaluating this again would give something else, or do something twice."""
        calls = (inner for inner in self.staging.reached_by(node) if isinstance(inner, ast.Call))
        return any(not self.staging.is_repeatable(call) for call in calls)

    def once_only(self, step: Step) -> list[ast.Call]:
        """The calls in a step and in its helpers that cannot be hoisted, and must not be made again."""
        return [call for call in self.calls_of(step) if self._happens_once(call)]

    def calls_of(self, step: Step) -> list[ast.Call]:
        """The calls that are made whenever a step runs, in its helpers too."""
        reached = dict.fromkeys([*self.own_nodes(step), *self.helper_nodes(step)])
        return [call for call in reached if isinstance(call, ast.Call)]

    def helper_nodes(self, *steps: Step) -> list[ast.AST]:
        """All of the functions that run whenever one of these steps does."""
        own = (node for step in steps for node in self.own_nodes(step))
        called = dict.fromkeys(callee for node in own for callee in self.callees_of(node))
        return list(dict.fromkeys(node for callee in called for node in self.staging.reached_by(callee)))

    def _happens_once(self, call: ast.Call) -> bool:
        staging, module = self.staging, self.program.module_of(call)
        if (
            staging.is_repeatable(call)
            or staging.makes_variables(call)
            or self.program.role(call) is Role.BUILDER
        ):
            return False
        if (
            self.program.role(call) in _DEPEND_ON_THEIR_PLACE
            or RESERVE in self.program.libraries(call)
            or self.program.name(call) in _IN_A_BLOCK
        ):
            return False
        statement = module.statement_of(call)
        if isinstance(statement, ast.Raise) or isinstance(module.parent(call), ast.withitem):
            return False
        if change := self.changes.in_place.get(call):
            return not self.is_fresh(change) or "shuffle" in last_name(call.func)
        changed = staging.mutated(statement) if getattr(statement, "value", None) is call else []
        return not changed or not all(map(staging.is_per_step, changed))

    @cached_property
    def repeated(self) -> set[ast.AST]:
        """The code that runs at every step."""
        own = (node for step in self.moving for node in self.own_nodes(step))
        return {*own, *self.helper_nodes(*self.moving), *self.program.run_by(self.staging.helpers)}

    def is_fresh(self, access: Access) -> bool:
        """Whether the variable or the object is made anew at every step."""
        if isinstance(access.owner, SCOPES) and not access.is_of_an_item:
            return access.owner in self.repeated
        root = prefixes(cast(ast.expr, access.owner))[0]
        if self.definitions.is_self(root) and self.staging.is_of_a_tensor_object(root):
            return True
        return all(map(self._is_made_at_every_step, self.changes.origins(access.owner)))

    def _is_made_at_every_step(self, origin: Ref) -> bool:
        module, node = origin
        if node not in self.repeated or isinstance(module.parent(node), ast.arguments):
            return is_rest(origin) and node in self.repeated
        if isinstance(node, ast.Call):
            return self.staging.is_repeatable(node)
        return not isinstance(node, ast.Name | ast.Attribute)

    def is_an_initial_value(self, node: ast.AST) -> bool:
        """Whether an expression is given to something that is made once, such as a variable or a dataset."""
        for outer in self.program.module_of(node).ancestors(node):
            if (
                isinstance(outer, ast.Call)
                and not self.optimizers.rate_of(outer)
                and (self.program.role(outer) in _TAKE_CONSTANTS or Kind.DATASET in self.flow.of(outer))
            ):
                return True
        return False

    def is_described(self, read: ast.expr) -> bool:
        """Whether code only asks a tensor for what is known before it has a value: its shape or type."""
        if self._gives_only_variables(read):
            return True
        module = self.program.module_of(read)
        parent = module.parent(read)
        while isinstance(parent, ast.Subscript) and parent.value is read:
            read, parent = parent, module.parent(parent)
        is_an_object = bool(self.staging.tensor_objects & self.flow.of(read))
        if (
            is_an_object
            and isinstance(parent, ast.Attribute)
            and not self.program.callees(module.parent(parent) or parent)
        ):
            return not self.staging.is_in_graph(parent) or self.is_described(parent)
        match parent:
            case (
                ast.Attribute(attr="shape" | "get_shape" | "dtype")
                | ast.Compare(ops=[ast.Is() | ast.IsNot()])
            ):
                return True
            case ast.Call(func=callee):
                dotted = module.resolve(callee) or ""
                return dotted in ("builtins.len", "builtins.print") or dotted.endswith(".int_shape")
        return False

    def _gives_only_variables(self, pairs: ast.expr) -> bool:
        """Whether a loop goes over gradients and their variables, and computes with none of the gradients."""
        module = self.program.module_of(pairs)
        around = (
            node for node in module.ancestors(pairs) if _PAIRING.isdisjoint(self.program.libraries(node))
        )
        loop = next(around, None)
        if not isinstance(loop, ast.For | ast.comprehension) or not is_inside(pairs, loop.iter):
            return False
        if self.flow.items(self.flow.items(self.flow.of(pairs)), 1) != VARIABLE:
            return False
        tensors = (node for node in walk(loop.target) if isinstance(node, ast.Name))
        uses = [
            use.node
            for name in filter(self.staging.is_in_graph, tensors)
            for use in reads_reached(Ref(module, name))
        ]
        picks = (pick for pick in map(module.parent, uses) if isinstance(pick, ast.Subscript))
        harmless = {pick.value for pick in picks if self.flow.of(pick) == VARIABLE}
        return all(use in harmless or self.is_described(cast(ast.expr, use)) for use in uses)

    # Optimizers and cells

    @cached_property
    def cell_inputs(self) -> list[ast.expr]:
        """The placeholders that dropout wrappers keep. The wrapper finds each among a step's arguments."""
        calls = [call for _, call in self.program.calls_with(Role.BUILDER)]
        wrappers = [call for call in calls if (self.program.name(call) or "").endswith("DropoutWrapper")]
        return [
            value
            for call in wrappers
            if not self.staging.is_in_helper(call)
            and self._moving.isdisjoint(self.program.module_of(call).ancestors(call))
            for value in argument_values(call)
            if is_path(value) and self.flow.of(value) - {Kind.DATA} == {Kind.SPEC}
        ]

    def uses_a_cell(self, step: Step) -> bool:
        nodes = (*self.own_nodes(step), *self.helper_nodes(step))
        has_one = any(Kind.BUILDER in self.staging.kinds_of(node) for node in nodes)
        return has_one and any(map(self.staging.makes_variables, self.calls_of(step)))

    def updates_in(self, step: Step) -> list[ast.Call]:
        """The calls that make an optimizer change variables."""
        calls = (node for node in self.own_nodes(step) if isinstance(node, ast.Call))
        kinds = Kind.BUILDER, Kind.KERAS
        return [
            call for call in calls if self.staging.method_of(call, *kinds) in ("minimize", "apply_gradients")
        ]

    def rates_for(self, unit: Unit, step: Step) -> list[Step]:
        """The steps that tell a step's optimizers their learning rates."""
        found: list[Step] = []
        for update in self.updates_in(step) if self.optimizers.rates else ():
            optimizers = self.optimizers.behind(unit, update)
            if not optimizers or any(self.program.callees(call) for call in optimizers):
                raise Refusal(
                    update,
                    f"the optimizer of this update may be the one whose rate is a tensor (line "
                    f"{self.optimizers.rates[0].lineno}): make it beside the update, "
                    "or keep its rate in a variable",
                )
            found += [
                self.step(rate, "rate") for rate in filter(None, map(self.optimizers.rate_of, optimizers))
            ]
        return found


_IN_A_BLOCK = ("add_to_collection", "add_to_collections", "make_template")


def differentiated(staging: Staging, call: ast.Call) -> ast.expr:
    """The loss of a call that takes gradients."""
    is_early_keras = (
        getattr(call.func, "attr", "") == "get_updates" and len(call.args) + len(call.keywords) == 3
    )
    name = "ys" if staging.program.name(call) == "gradients" else "loss"
    loss = argument(call, 2 if is_early_keras else 0, name)
    if loss is None or isinstance(loss, ast.Starred):
        raise Refusal(call, "the loss of this call is among unpacked arguments: pass it by itself")
    return loss


def elements_of(fetch: ast.AST) -> list[ast.expr]:
    """The leaves of nested lists, tuples and dicts."""
    match fetch:
        case ast.List(parts) | ast.Tuple(parts) | ast.Dict(_, parts):
            return [leaf for part in parts for leaf in elements_of(part)]
        case ast.Starred(inner):
            return elements_of(inner)
    return [fetch] if isinstance(fetch, ast.expr) else []


def _has_the_name_of_an_operation(summary: ast.Call) -> bool:
    """As in `histogram(w.op.name, w)`. That name is taken, so the tag gets a number where it stands."""
    tag = argument(summary, 0, "name")
    return tag is not None and ast.unparse(tag).endswith(".op.name")
