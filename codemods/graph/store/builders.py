"""Wraps each stretch of building code in a function of its inputs."""

import ast
import itertools
from collections.abc import Iterable, Iterator

from codemods.graph.store.catalogue import Role
from codemods.graph.store.draft import Builder, Draft
from codemods.graph.store.functions import Definition
from codemods.graph.store.heap import boxes
from codemods.graph.store.inputs import take_inputs, traced_expression
from codemods.graph.store.locals import settle_locals
from codemods.graph.store.naming import name_builders
from codemods.graph.store.program import Program, sessions_in
from codemods.graph.store.roles import Roles
from codemods.graph.store.syntax import (
    Path,
    blocks_of,
    header_of,
    is_elif,
    is_inside,
    names_spelled,
    position,
    targets_of,
    walk_scope,
    words_of,
)
from codemods.graph.store.values import INPUTS, Kind, Refusal

# Plain Python between two building statements stays with them, unless there is more of it than this.
_LONGEST_GAP = 6
_MIXED = "this statement both builds part of the graph and runs it, or leaves its block"
_BOUND_TO_THEIR_SCOPE = (
    ast.Return, ast.Yield, ast.YieldFrom, ast.Await, ast.Global, ast.Nonlocal, ast.Delete,
    ast.Import, ast.ImportFrom, ast.ClassDef, ast.NamedExpr,
)  # fmt: skip


def wrap_building_code(program: Program, roles: Roles, draft: Draft, definitions: list[Definition]) -> None:
    wrapper = _Wrapper(program, roles, draft, definitions)
    module = draft.module
    functions: list[ast.FunctionDef | ast.AsyncFunctionDef] = module.nodes(
        ast.FunctionDef, ast.AsyncFunctionDef
    )
    wrapper.scope(module.tree.body)
    for function in functions:
        if function in roles.building_functions and function not in roles.helpers:
            wrapper.scope(function.body)
    for definition in wrapper.definitions:
        wrapper.place(definition)
    for node in module.nodes(ast.Lambda):
        wrapper.lambda_(node)
    for cls in module.nodes(ast.ClassDef):
        for statement in cls.body:
            if roles.builds(walk_scope(statement)):
                raise Refusal(statement, "this builds part of the graph in the body of a class")


class _Wrapper:
    def __init__(self, program: Program, roles: Roles, draft: Draft, definitions: list[Definition]) -> None:
        self.program = program
        self.roles = roles
        self.draft = draft
        self.module = draft.module
        self.parameters: dict[Builder, dict[Path, str]] = {}
        self.definitions = [each for each in definitions if each.home.module is draft.module]

    def scope(self, body: list[ast.stmt]) -> None:
        found = [each for stretch in self._stretches(body) if (each := self._wrap(stretch))]
        name_builders(self.program, self.module, found)

    def place(self, definition: Definition) -> None:
        """Functions stand together after the building code, where that means the same."""
        draft, anchor = self.draft, definition.home.anchor
        builder = draft.builder_of(anchor)
        if builder is None:
            draft.after[anchor].append(definition.code(draft, anchor, {}))
        elif not builder.always_runs(self.module, anchor):
            draft.after[anchor].append(definition.code(draft, anchor, self.parameters[builder]))
        elif definition.home.owner:
            builder.sequel.append(definition.code(draft, builder.statements[0], {}))
        else:
            last = builder.statements[-1]
            draft.after[last].append(definition.code(draft, last, self.parameters[builder]))

    def lambda_(self, node: ast.Lambda) -> None:
        if not self.roles.builds(walk_scope(node.body)):
            return
        if self.roles.computes(walk_scope(node.body)):
            raise Refusal(node, "this lambda both builds part of the graph and runs it")
        if self.draft.builder_of(node) or self.draft.traced.intersection(self.module.ancestors(node)):
            return
        reads_specs = any(self.program.flow.deep(each) & INPUTS for each in ast.walk(node.body))
        if reads_specs or node not in self.roles.helpers:
            self._trace(node.body)

    def _trace(self, expression: ast.expr) -> None:
        self.draft.replace(expression, traced_expression(self.program, self.draft, expression))

    def _trace_parts(self, statement: ast.stmt) -> None:
        """Trace by themselves the expressions that build, in a statement that also runs the graph."""
        pending: list[ast.AST] = [
            each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr | ast.withitem)
        ]
        for node in pending:
            if not self.roles.builds(walk_scope(node)):
                continue
            if not self.roles.is_operation(node) and not isinstance(node, ast.withitem):
                pending += ast.iter_child_nodes(node)
            elif (
                isinstance(node, ast.expr)
                and not self.roles.computes(walk_scope(node))
                and not any(
                    isinstance(each, _BOUND_TO_THEIR_SCOPE)
                    or isinstance(getattr(each, "ctx", None), ast.Store)
                    and each is node
                    for each in walk_scope(node)
                )
            ):
                self._trace(node)
            else:
                raise Refusal(statement, _MIXED)

    # Finding the stretches

    def _builds(self, statement: ast.stmt) -> bool:
        return statement not in self.draft.deleted and self.roles.builds(walk_scope(statement))

    def _stretches(self, block: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
        stretch: list[ast.stmt] = []

        def closed() -> Iterator[list[ast.stmt]]:
            while stretch and not self._builds(stretch[-1]):
                stretch.pop()
            if stretch:
                yield stretch[:]
            stretch.clear()

        for statement in block:
            builds = self._builds(statement)
            if stretch and (self._starts_cell(stretch[-1], statement) or self._is_long_gap(stretch)):
                yield from closed()
            if stretch and not self._can_join(statement, stretch):
                yield from closed()
            if not builds and not stretch:
                continue
            if self._can_join(statement, stretch):
                stretch.append(statement)
                if any(self._hands_out_specs(each) for each in _statements_in(statement)):
                    yield from closed()
            elif isinstance(statement, ast.Return) and not self.roles.computes(walk_scope(statement)):
                yield [statement]
            else:
                if isinstance(statement, ast.AugAssign) and self.roles.is_operation(statement):
                    raise Refusal(statement, _MIXED)
                self._trace_parts(statement)
                for inner in blocks_of(statement):
                    yield from self._stretches(inner)
        yield from closed()

    def _starts_cell(self, previous: ast.stmt, statement: ast.stmt) -> bool:
        between = self.module.text[self.module.span(previous)[1] : self.module.span(statement)[0]]
        return "# tfshim:cell" in between

    def _is_long_gap(self, stretch: list[ast.stmt]) -> bool:
        tail = stretch[-_LONGEST_GAP - 1 :]
        return not any(self._builds(each) or self.roles.declares(each) for each in tail)

    def _can_join(self, statement: ast.stmt, stretch: list[ast.stmt]) -> bool:
        """Whether a statement means the same inside a builder that starts with the stretch."""
        nodes = list(walk_scope(statement))
        if isinstance(statement, ast.Return) and stretch:
            nodes.remove(statement)
        if (
            is_elif(self.module, statement)
            or self.roles.computes(nodes)
            or "tfshim:magic" in self.module.lines[statement.lineno - 1]
        ):
            return False
        if isinstance(statement, ast.FunctionDef):
            return self._is_private_to_building(statement)
        if any(self._is_bound_to_its_place(node, statement) for node in nodes):
            return False
        inner = _statements_in(statement)
        if any(
            self.roles.handles_keras_tensors(each)
            for each in inner
            if each is not statement or not self._builds(each)
        ):
            return False
        declaring = [each for each in inner if self.roles.declares(each) and not self._hands_out_specs(each)]
        declaring = [each for each in declaring if self._is_declaration(each)]
        if any(self._hands_out_specs(each) for each in inner[1:]):
            return False
        return all(self._can_hoist(each, [*stretch, statement]) for each in declaring)

    def _is_bound_to_its_place(self, node: ast.AST, statement: ast.stmt) -> bool:
        if isinstance(node, ast.Break | ast.Continue):
            loop = self.module.enclosing(node, ast.For, ast.While)
            return not (loop and is_inside(loop, statement))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in (
            "locals",
            "vars",
            "globals",
            "eval",
            "exec",
        ):
            return True
        values = self.program.flow.of(node)
        is_feed = any(box.is_dict for box in boxes(values)) and self.program.flow.heap.keys(values) & INPUTS
        return (
            isinstance(node, _BOUND_TO_THEIR_SCOPE)
            or bool(is_feed)
            or (bool(sessions_in(values)) and isinstance(node, ast.Call))
        )

    def _is_private_to_building(self, function: ast.FunctionDef) -> bool:
        """A function that only the code around it calls to build may move into the builder with that code."""
        module, block = self.module, self.module.block_of(function)
        later = itertools.takewhile(
            lambda each: not self.roles.computes(walk_scope(each)), block[block.index(function) :]
        )
        nearby = {node for statement in later for node in ast.walk(statement)}
        uses = set(names_spelled(module, function.name))
        is_exported = module.parent(function) is module.tree and module.project.is_taken_from(
            module, function.name
        )
        return (
            bool(uses)
            and uses <= nearby
            and function not in self.roles.computing_functions
            and not is_exported
        )

    def _is_declaration(self, statement: ast.stmt) -> bool:
        return any(self.program.role(each) is Role.PLACEHOLDER for each in header_of(statement))

    def _hands_out_specs(self, statement: ast.stmt) -> bool:
        """Whether a call gives back new specs. They are for the next builder to take as its inputs."""
        targets = targets_of(statement)
        is_direct = self._is_declaration(statement)
        return (
            not is_direct
            and self.roles.declares(statement)
            and any(Kind.SPEC in self.program.flow.deep(t) for t in targets)
        )

    def _can_hoist(self, declaration: ast.stmt, stretch: list[ast.stmt]) -> bool:
        """Whether a spec can be declared before the builder, so that the building code stays in one piece."""
        if self.roles.builds(header_of(declaration)):
            raise Refusal(declaration, "this statement both makes a placeholder and computes with it")
        value = declaration.value if isinstance(declaration, ast.Assign | ast.AnnAssign) else None
        if value is None or self.program.role(value) is not Role.PLACEHOLDER:
            return False
        around = [each for each in self.module.ancestors(declaration) if isinstance(each, ast.stmt)]
        if any(is_inside(each, stretch[-1]) and not isinstance(each, ast.With) for each in around):
            return False
        calls = [each for each in ast.walk(value) if isinstance(each, ast.Call)]
        if any(getattr(each.func, "id", "") not in ("len", "int", "list", "tuple") for each in calls[1:]):
            return False
        return not self._depends_on_order(declaration, value, stretch)

    def _depends_on_order(self, declaration: ast.stmt, value: ast.expr, stretch: list[ast.stmt]) -> bool:
        """Whether the code before a declaration assigns what it reads, or uses what it assigns."""
        earlier = [
            each
            for outer in stretch
            for each in _statements_in(outer)
            if position(each) < position(declaration)
        ]
        passed = self.program.run_by(
            node
            for each in earlier
            for node in ([*list(header_of(each))[:1], *targets_of(each)] if blocks_of(each) else [each])
        )
        targets, scope = targets_of(declaration), self.program.owner(declaration)
        changed = _last_words(each for each in passed if isinstance(getattr(each, "ctx", None), ast.Store))
        used = _last_words(
            each for each in passed if type(each) is type(targets[0]) and self.program.owner(each) is scope
        )
        return bool(changed & _last_words(ast.walk(value)) or used & _last_words(targets))

    # Wrapping one

    def _wrap(self, stretch: list[ast.stmt]) -> Builder | None:
        program, draft = self.program, self.draft
        only = stretch[0] if len(stretch) == 1 else None
        if (
            isinstance(only, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return)
            and only.value
            and not self._is_declaration(only)
            and not any(map(self.roles.holds_operation, targets_of(only)))
        ):
            self._trace(only.value)
            return None
        hoisted = [
            each for statement in stretch for each in _statements_in(statement) if self._is_declaration(each)
        ]
        builder = Builder(stretch, hoisted)
        inputs = take_inputs(program, draft, stretch, hoisted)
        builder.inputs = {name: "".join(path) for path, name in inputs.items()}
        self.parameters[builder] = inputs
        settle_locals(program, draft, builder, self.definitions)
        draft.builders.append(builder)
        return builder


def _last_words(nodes: Iterable[ast.AST]) -> set[str]:
    return {word for node in nodes for word in words_of(node)[-1:]}


def _statements_in(statement: ast.stmt) -> list[ast.stmt]:
    return [each for each in walk_scope(statement) if isinstance(each, ast.stmt)]
