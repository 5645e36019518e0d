"""Keeps the meaning of the names that a builder assigns: they are its own, its results, or shared."""

import ast

from codemods.graph.store.draft import Builder, Draft
from codemods.graph.store.functions import Definition
from codemods.graph.store.program import Program
from codemods.graph.store.syntax import (
    LOOPS,
    bound_before,
    end_position,
    is_inside,
    owner_of,
    position,
    surely_bound,
)
from codemods.graph.store.values import Refusal


def settle_locals(program: Program, draft: Draft, builder: Builder, definitions: list[Definition]) -> None:
    names = _Names(program, draft, builder, definitions)
    for name in names.assigned():
        names.settle(name)
    for definition in names.definitions:
        if not definition.home.owner and names.holds(definition.home.anchor):
            names.settle_function(definition)


class _Names:
    def __init__(
        self, program: Program, draft: Draft, builder: Builder, definitions: list[Definition]
    ) -> None:
        self.draft = draft
        self.module = module = draft.module
        self.builder = builder
        self.first, self.last = builder.statements[0], builder.statements[-1]
        self.scope = owner_of(module, self.first)
        self.definitions = definitions
        self.executed = set(program.run_by(builder.statements))
        self.loop = next(
            (
                each
                for each in module.ancestors(self.first)
                if isinstance(each, LOOPS) and owner_of(module, each) is self.scope
            ),
            None,
        )
        self.surely_assigned = surely_bound(builder.statements)
        self.bound_at_start = bound_before(module, self.first)

    def holds(self, node: ast.AST) -> bool:
        is_hoisted = not isinstance(node, ast.stmt) and any(
            is_inside(node, each) for each in self.builder.hoisted
        )
        return (
            position(self.first) <= position(node)
            and end_position(node) <= end_position(self.last)
            and not is_hoisted
        )

    def assigned(self) -> list[str]:
        bindings = [
            each
            for by_scope in self.module.index.bindings.values()
            for some in by_scope.values()
            for each in some
        ]
        own = [
            each
            for each in bindings
            if self.holds(each.node) and self.module.scope_of(each.node) is self.scope
        ]
        return list(dict.fromkeys(each.name for each in sorted(own, key=lambda each: position(each.node))))

    def settle(self, name: str) -> None:
        module, builder = self.module, self.builder
        bindings = module.index.lookup(name, self.first)
        others = [each for each in bindings if not self.holds(each.node)]
        uses = [
            each
            for each in module.nodes(ast.Name)
            if each.id == name
            and self._is_read(each)
            and module.bindings(each) == bindings
            and not self.draft.is_gone(each)
        ]
        outside = [each for each in uses if not self.holds(each)]
        is_declared = (self.scope, name) in module.index.declared
        is_read_meanwhile = any(each in self.executed for each in outside)
        has_closure = any(self.holds(each) and owner_of(module, each) is not self.scope for each in uses)
        is_needed = (
            any(map(self._may_see_result, outside))
            or self._is_needed_by_a_function(name)
            or self._is_exported(name)
        )
        reads_old_value = (bool(others) or self.loop is not None) and any(
            self.holds(each)
            and owner_of(module, each) is self.scope
            and name not in bound_before(module, module.statement_of(each), since=position(self.first))
            for each in uses
        )
        is_bound = (
            name in self.bound_at_start
            or name in builder.inputs
            or any(isinstance(each.node, ast.arg) for each in others)
        )
        needs_old_value = reads_old_value or (is_needed and name not in self.surely_assigned)
        can_return = not isinstance(self.last, ast.Return)
        is_rebound_later = any(position(each.node) > position(self.first) for each in others)
        is_mentioned = any(each == name and self.holds(at) for each, at in self.draft.mentions)
        is_plainly_assigned = any(
            isinstance(module.parent(b.node), ast.Assign | ast.withitem)
            for b in bindings
            if self.holds(b.node)
        )
        if (
            is_plainly_assigned
            and not is_mentioned
            and not any(map(self.holds, uses))
            and (self.scope is module.tree or outside)
        ):
            # As an unused local it would trip a linter that had nothing to say before.
            is_needed = True
            needs_old_value = needs_old_value or name not in self.surely_assigned
        if (
            is_declared
            or is_read_meanwhile
            or (has_closure and is_rebound_later)
            or (needs_old_value and not is_bound)
            or (
                is_needed
                and not can_return
                and any(owner_of(module, each) is not self.scope for each in outside)
            )
        ):
            self._share(name, is_bound_outside=bool(others))
            return
        if needs_old_value:
            builder.inputs.setdefault(name, name)
        if can_return and (is_needed or (reads_old_value and self.loop)):
            builder.results.append(name)

    def settle_function(self, definition: Definition) -> None:
        if self.builder.always_runs(self.module, definition.home.anchor):
            self.builder.results.append(definition.name)
        else:
            self._share(definition.name, is_bound_outside=False)

    def _is_read(self, name: ast.Name) -> bool:
        return not isinstance(name.ctx, ast.Store) or isinstance(self.module.parent(name), ast.AugAssign)

    def _may_see_result(self, use: ast.Name) -> bool:
        if owner_of(self.module, use) is not self.scope:
            return True
        if position(use) < position(self.first):
            return any(
                isinstance(each, LOOPS) and is_inside(use, each) for each in self.module.ancestors(self.first)
            )
        return use.id not in bound_before(
            self.module, self.module.statement_of(use), since=end_position(self.last)
        )

    def _is_needed_by_a_function(self, name: str) -> bool:
        bindings = self.module.index.lookup(name, self.first)
        spelled = [each for each in self.draft.mentions if each[0] == name]
        return any(
            not self.holds(at)
            and self.module.index.lookup(name, at) == bindings
            and (
                position(at) > position(self.first)
                or owner_of(self.module, at) is not self.scope
                or self.loop
            )
            for _, at in spelled
        )

    def _is_exported(self, name: str) -> bool:
        return self.scope is self.module.tree and self.module.project.is_taken_from(self.module, name)

    def _share(self, name: str, is_bound_outside: bool) -> None:
        if name in self.builder.inputs:
            raise Refusal(
                self.first, f"`{name}` is a placeholder here, and is assigned again while other code uses it"
            )
        bindings = self.module.index.lookup(name, self.first)
        if any(
            self.holds(b.node) and isinstance(self.module.parent(b.node), ast.AnnAssign) for b in bindings
        ):
            raise Refusal(
                self.first, f"`{name}` has an annotation, so a function cannot assign it for other code"
            )
        is_global = (
            self.scope is self.module.tree or self.module.index.declared.get((self.scope, name)) is ast.Global
        )
        self.builder.shared.setdefault("global" if is_global else "nonlocal", []).append(name)
        if not is_global and not is_bound_outside and (self.scope, name) not in self.module.index.declared:
            self.builder.unbound.append(name)
