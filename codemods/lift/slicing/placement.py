"""Where a function is made: after all that it needs, or else just before the run."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from codemods.analysis.scopes import COMPREHENSIONS
from codemods.analysis.syntax import walk
from codemods.lift.nodes import LOOPS, is_elif, is_inside
from codemods.lift.refusal import Refusal
from codemods.lift.separate.definitions import Guard, Unit
from codemods.lift.separate.steps import Step
from codemods.lift.slicing.feeds import Fed, Feeds
from codemods.lift.slicing.slices import Slice
from codemods.lift.values.kinds import Kind


class Position(NamedTuple):
    """After `anchor`, or before it. A method is defined in the class of that statement."""

    anchor: ast.stmt
    is_before: bool = False
    is_method: bool = False
    # The tests that have to hold for the function to be made, and do not stand around the anchor.
    conditions: Sequence[Guard] = ()


class Placement:
    def __init__(self, feeds: Feeds) -> None:
        self.feeds = feeds
        self.steps = feeds.steps
        self.staging = self.steps.staging
        self.definitions = self.steps.definitions
        self.program = self.steps.program

    def of_a_run(self, made: Slice, parameters: list[Fed], run: ast.expr, is_in_place: bool) -> Position:
        module = self.program.module_of(run)
        site, last = module.statement_of(run), self._last_statement(made, parameters)
        is_foreign = bool(made.receiver) and site not in made.unit.order
        is_movable = bool(made.receiver) and self.can_move(made.roots, made.receiver)
        if is_in_place or last is None or self._must_wait(made, site, is_movable):
            if is_foreign:
                raise Refusal(run, "the function for this run has no place in its object: run it in a method")
            self.check_it_can_precede(run, made)
            return Position(self._before_the_site(made, site, None if is_in_place else last), is_before=True)
        anchor, conditions = self._after(made, last, site)
        if made.is_of_a_module:
            return Position(anchor, conditions=conditions)
        scope = self.definitions.scope_of(anchor)
        is_around = scope is self.definitions.scope_of(site) or scope in module.ancestors(site)
        is_method = is_foreign or not is_around
        has_no_object = is_method and not (is_movable and self.definitions.is_method(scope))
        if has_no_object and (is_foreign or not made.unit.is_class):
            raise Refusal(run, "what is fetched here is built in another module: run it in a function there")
        if has_no_object or site in set(walk(anchor)):
            self.check_it_can_precede(run, made)
            return Position(site, is_before=True)
        return Position(anchor, False, is_method, conditions)

    def can_move(self, roots: list[Step], receiver: str) -> bool:
        """Whether what is fetched means the same in a method of the object that it is fetched from."""
        for step in (part for root in roots for part in (root, *root.parts)):
            if self.steps.hoisted(step) or self.steps.keras_tensors(step) or self.steps.must_be_a_block(step):
                return False
            for read in self.steps.static_reads(step):
                is_own = ast.unparse(read).startswith(f"{receiver}.") and self._is_settled(read)
                if not is_own and not self.staging.is_library(read):
                    return False
        return True

    def _is_settled(self, read: ast.expr) -> bool:
        is_variable = Kind.VARIABLE in self.program.flow.deep(read)
        return is_variable or not self.definitions.stores_of(read)

    def _last_statement(self, made: Slice, parameters: list[Fed]) -> ast.stmt | None:
        """The latest of the statements that the function needs to have run."""
        roots = {root.statement for root in made.roots if root.is_expression}
        found = {step.statement: unit for step, unit in made.steps.items() if step.statement not in roots}
        found |= made.prerequisites
        reads = [fed.key for fed in parameters]
        reads += [
            read
            for root in made.roots
            for part in (root, *root.parts)
            for read in self.steps.static_reads(part)
        ]
        reads += made.receivers
        for read in reads:
            found.update(self._makers(made, read))
        entries = {made.unit.entry.get(self.definitions.scope_of(statement)) for statement in found}
        late = {entry for entry in entries if getattr(entry, "name", "__init__") != "__init__"}
        if made.unit.is_class and len(late - {self.definitions.scope_of(made.roots[0].node)}) > 1:
            raise Refusal(
                made.roots[0].node,
                "this is built by several methods whose order is not known: call them from one method",
            )

        def time(statement: ast.stmt) -> tuple[bool, int, int]:
            unit = found[statement]
            return unit is made.unit, getattr(unit.node, "col_offset", -1), unit.order[statement]

        return max(found, key=time, default=None)

    def _makers(self, made: Slice, path: ast.expr) -> Iterator[tuple[ast.stmt, Unit]]:
        """The statements of a slice's own unit, or of those around it, that assign a path or its root."""
        scope = self.definitions.scope_of(made.roots[0].node)
        is_foreign = bool(made.receiver) and scope not in made.unit.entry
        for node in walk(path):
            if not isinstance(node, ast.Name | ast.Attribute) or self.staging.is_library(node):
                continue
            if isinstance(node, ast.Attribute) and made.unit in self.definitions.units_held_by(node.value):
                where, definitions = made.unit, list(made.unit.attribute(node.attr))
            elif (
                self.definitions.place_of(node)
                and not is_foreign
                and self.definitions.scope_of(node) is scope
            ):
                where, definitions = self.definitions.reaching(made.unit, node)
            else:
                continue
            for definition in definitions:
                statement = definition.statement
                is_possible = statement and not any(
                    g.negated() in made.assumed for g in where.guards[statement]
                )
                if statement and is_possible:
                    yield statement, where

    def _must_wait(self, made: Slice, site: ast.stmt, is_movable: bool) -> bool:
        """Whether the function can only be made when the run is about to happen."""
        for calls in made.calls.values():
            for call in calls:
                entries = {call.unit.entry.get(self.definitions.scope_of(step.node)) for step in call.steps}
                if any(getattr(entry, "name", "__init__") != "__init__" for entry in entries):
                    return True
        for receiver in made.receivers:
            if len({self.definitions.scope_of(store) for store in self.definitions.stores_of(receiver)}) > 1:
                return True
        if made.calls and not made.unit.is_class:
            roots = [node for receiver in made.receivers for node in walk(receiver)]
            scopes = {
                (self.definitions.place_of(node) or [None])[0] for node in roots if isinstance(node, ast.Name)
            }
            if any(isinstance(scope, ast.FunctionDef) for scope in scopes):
                return True
        if is_movable:
            return False
        parts = [part for root in made.roots for part in (root, *root.parts)]
        reads = [read for part in parts for read in self.steps.static_reads(part)]
        is_here = any(self.steps.hoisted(part) or self.steps.must_be_a_block(part) for part in parts)
        is_parameter = any(self._is_a_parameter(node) for read in reads for node in walk(read))
        return is_here or is_parameter or not all(map(self._is_settled, reads))

    def _is_a_parameter(self, node: ast.AST) -> bool:
        bindings = self.program.module_of(node).bindings(node) if isinstance(node, ast.Name) else []
        return any(
            isinstance(binding.node, ast.arg) for binding in bindings
        ) and not self.definitions.is_self(node)

    def check_it_can_precede(self, site: ast.expr, made: Slice) -> None:
        module = self.program.module_of(site)
        statement = module.statement_of(site)
        names = [node for root in made.roots for node in walk(root.node) if isinstance(node, ast.Name)]
        for name in names:
            scope = (self.definitions.place_of(name) or [None])[0]
            if isinstance(scope, (*COMPREHENSIONS, ast.Lambda)) and is_inside(site, scope):
                raise Refusal(
                    name, f"what is fetched depends on `{name.id}`: make this run in a `for` statement"
                )
        if is_elif(module, statement):
            raise Refusal(site, "this run needs a function before it: make it in a statement of its own")

    def _before_the_site(self, made: Slice, site: ast.stmt, last: ast.stmt | None) -> ast.stmt:
        """The site's statement, or the loop around it if the function is the same in every turn."""
        module = self.program.module_of(site)
        parts = [part for root in made.roots for part in (root, *root.parts)]
        if any(self.steps.hoisted(part) or self.steps.must_be_a_block(part) for part in parts):
            return site
        paths = [read for part in parts for read in self.steps.static_reads(part)]
        paths += made.receivers
        stores = [store for path in paths for store in self.definitions.stores_of(path)]
        anchor = site
        for outer in module.ancestors(site):
            inside = set(walk(outer))
            is_conditional = (
                isinstance(outer, ast.If | ast.Try) and made.calls and not self._is_in_a_loop(outer)
            )
            if isinstance(outer, ast.FunctionDef | ast.Module) or last in inside or is_conditional:
                break
            if inside.intersection(stores) or any(
                self.definitions.scope_of(store) is not self.definitions.scope_of(site) for store in stores
            ):
                break
            anchor = outer if isinstance(outer, LOOPS) else anchor
        return anchor

    def _is_in_a_loop(self, node: ast.AST) -> bool:
        return isinstance(self.program.module_of(node).enclosing(node, *LOOPS, ast.FunctionDef), LOOPS)

    def _after(self, made: Slice, last: ast.stmt, site: ast.stmt) -> tuple[ast.stmt, list[Guard]]:
        """Leave the branches that may not be taken, and make sure of the settings that the slice assumes."""
        unit = made.unit if last in made.unit.order else self.feeds.unit_of(last)
        anchor = last
        is_beside = self.definitions.scope_of(last) is self.definitions.scope_of(site)
        certain = {*made.assumed, *(unit.guards.get(site, ()) if is_beside else ())}
        if open_tests := [guard for guard in unit.guards[last] if guard not in certain]:
            anchor = open_tests[0].branch
            if not self._encloses(unit, anchor, last):
                raise Refusal(
                    last, "this is built only if the function has not returned: use `else` for the rest"
                )
        while is_elif(self.program.module_of(anchor), anchor):
            anchor = cast(ast.If, self.program.module_of(anchor).parent(anchor))
        loop = self.program.module_of(anchor).enclosing(anchor, *LOOPS, ast.FunctionDef)
        if isinstance(loop, LOOPS) and not self.staging.runs(loop):
            anchor = loop
        conditions = [
            guard for guard in made.assumed - set(unit.guards[anchor]) if guard.branch in unit.order
        ]
        return anchor, sorted(conditions, key=lambda guard: unit.order[guard.branch])

    def _encloses(self, unit: Unit, outer: ast.stmt, inner: ast.stmt | None) -> bool:
        inside = set(walk(outer))
        while inner is not None and inner not in inside:
            inner = unit.called_at.get(self.definitions.scope_of(inner))
        return inner is not None
