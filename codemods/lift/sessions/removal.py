"""Takes the sessions out, with the variables, attributes and parameters that only carried them.

Where a program really looks at its session (`if sess is None`), the store stands in for it.
"""

import ast
from collections import defaultdict
from collections.abc import Hashable

from codemods.analysis.syntax import argument, has_stars, walk
from codemods.edit import edits
from codemods.edit.edits import Piece
from codemods.engine import Module
from codemods.lift.draft import Draft
from codemods.lift.nodes import argument_values, owner_of, prefixes, targets_of, user_of
from codemods.lift.refusal import Refusal
from codemods.lift.sessions import parameters
from codemods.lift.sessions.openings import graph_of, is_kept, is_under_a_graph
from codemods.lift.values.calls import is_plain_library
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import Kind, Session, Values
from codemods.lift.values.program import Program, sessions_in

_MAKERS = (Role.SESSION, Role.DEFAULT_SESSION)
_LIVE = object()


def remove_sessions(program: Program, drafts: dict[Module, Draft]) -> None:
    """The runs, and the calls of savers and writers, have dropped their sessions by now."""
    remover = _Remover(program, drafts)
    remover.find_what_is_needed()
    remover.remove_the_rest()


class _Remover:
    def __init__(self, program: Program, drafts: dict[Module, Draft]) -> None:
        self.program = program
        self.flow = program.flow
        self.drafts = drafts
        self.has_graphs = any(program.name(call) == "Graph" for _, call in program.calls_with(Role.GRAPH))
        # A graph that is kept stays apart from the one that `reset_default_graph` starts.
        self.has_graphs |= any(is_kept(program, call) for _, call in program.calls_with(Role.GRAPH)) and any(
            program.name(call) == "reset_default_graph" for _, call in program.nodes(ast.Call)
        )
        kinds = (ast.Name, ast.Attribute, ast.Call, ast.Subscript)
        self.uses = [(m, node) for m, node in program.nodes(*kinds) if sessions_in(self.flow.of(node))]
        self.live: set[Hashable] = {_LIVE}
        self.entered: list[tuple[Draft, ast.expr]] = []

    def _carrier(self, module: Module, node: ast.AST) -> list[Hashable]:
        """The variables, attributes or function results that an expression reads or writes."""
        if any(not isinstance(value, Session) and value is not Kind.DATA for value in self.flow.of(node)):
            return [_LIVE]
        if isinstance(node, ast.Name):
            bindings = module.bindings(node)
            is_shared = (
                bindings
                and bindings[0].scope is module.tree
                and module.project.is_taken_from(module, node.id)
            )
            return [(bindings[0].scope, node.id)] if bindings and not is_shared else [_LIVE]
        if isinstance(node, ast.Attribute):
            return [node.attr]
        return [*self.program.callees(node)] if isinstance(node, ast.Call) else [_LIVE]

    def _parameter(self, parameter: ast.arg) -> Hashable:
        function = self.program.module_of(parameter).scope_of(parameter)
        is_rest = isinstance(function, ast.FunctionDef | ast.Lambda) and parameter in (
            function.args.vararg,
            function.args.kwarg,
        )
        return _LIVE if is_rest else (function, parameter.arg)

    def _destinations(self, module: Module, node: ast.AST) -> list[Hashable]:
        """Where a session goes from here. Nowhere, if only something that is being removed wanted it."""
        parent, statement = module.parent(node), module.statement_of(node)
        if self.drafts[module].is_gone(node):
            return []
        if self._is_handover(statement):
            return [carrier for target in targets_of(statement) for carrier in self._carrier(module, target)]
        if given := self.flow.parameters_given.get(node):
            return [self._parameter(value) for value in given]
        match parent:
            case ast.Attribute(attr="__enter__") if self._enters_graph(node):
                raise Refusal(
                    parent, "this session makes its own graph the default for the rest of the program"
                )
            case ast.Expr() | ast.Attribute(attr="close" | "as_default" | "__enter__"):
                return []
            case ast.Attribute(attr="graph"):
                return [_LIVE] * self.has_graphs
            case ast.Attribute(attr=name):
                raise Refusal(parent, f"a session's `{name}` has no counterpart without a session")
            case ast.withitem(_, target):
                return (
                    [_LIVE] if self._enters_graph(node) else self._carrier(module, target) if target else []
                )
            case ast.Return():
                return [owner_of(module, node)]
            case ast.BoolOp() | ast.IfExp() if getattr(parent, "test", None) is not node:
                return self._destinations(module, parent)
        call = user_of(module, node)
        if isinstance(call, ast.Call):
            if self.program.role(call) is Role.SET_SESSION:
                return []
            if self.program.name(call) == "saved_model.simple_save":
                return [_LIVE]
            if not any(map(is_plain_library, self.program.libraries(call))) and not self.program.callees(
                call
            ):
                raise Refusal(node, "the session is handed to code outside the project, which may need it")
        return [_LIVE]

    def _is_handover(self, statement: ast.stmt) -> bool:
        value = statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None
        if value is None or not sessions_in(self.flow.of(value)):
            return False
        is_simple = all(isinstance(target, ast.Name | ast.Attribute) for target in targets_of(statement))
        return is_simple and not any(self.program.callees(node) for node in walk(value))

    def _enters_graph(self, node: ast.AST) -> bool:
        """`with session:` also makes the session's graph the default."""
        is_plain = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "as_default"
        sites = [value.site for value in sessions_in(self.flow.of(node)) if value.site]
        return not is_plain and any(graph_of(site) or self._is_reentered(node, site) for site in sites)

    def _is_reentered(self, node: ast.AST, site: ast.Call) -> bool:
        """Whether a session that was made under a graph is entered somewhere else."""
        return node is not site and is_under_a_graph(self.program, site)

    def find_what_is_needed(self) -> None:
        sources: dict[Hashable, list[Hashable]] = defaultdict(list)
        for module, node in self.uses:
            parent = module.parent(node)
            if isinstance(getattr(node, "ctx", None), ast.Del):
                sources[_LIVE] += self._carrier(module, node)
            elif not isinstance(getattr(node, "ctx", None), ast.Store):
                is_assigned = isinstance(parent, ast.Assign) and not self._is_handover(parent)
                targets = (
                    [c for t in parent.targets for c in self._carrier(module, t)]
                    if isinstance(parent, ast.Assign) and is_assigned
                    else None
                )
                for destination in self._destinations(module, node) if targets is None else targets:
                    sources[destination] += self._carrier(module, node)
        pending: list[Hashable] = [_LIVE]
        while pending:
            fresh = set(sources[pending.pop()]) - self.live
            self.live |= fresh
            pending += fresh

    def _is_live(self, carriers: list[Hashable]) -> bool:
        return any(value in self.live for value in carriers)

    def remove_the_rest(self) -> None:
        idle = {
            parameter
            for module, parameter in self.program.nodes(ast.arg)
            if self._parameter(parameter) not in self.live
            and sessions_in(self.flow.of_variable(module.scope_of(parameter), parameter.arg))
        }
        dropped = parameters.drop_parameters(self.program, self.drafts, idle)
        for module, statement in self.program.nodes(ast.Assign, ast.AnnAssign, ast.Expr, ast.Return):
            if value := getattr(statement, "value", None):
                self._simple_statement(module, statement, value)
        for module, block in self.program.nodes(ast.With):
            self._with(module, block)
        parameters.drop_arguments(self.program, self.drafts, idle, dropped)
        for module, node in self.program.nodes(ast.Attribute):
            draft = self.drafts[module]
            if node.attr == "graph" and sessions_in(self.flow.of(node.value)) and not draft.is_gone(node):
                draft.replace(node, *([node.value] if self.has_graphs else [draft.store("current()", node)]))
        for module, call in self.program.calls_with(*_MAKERS):
            self._maker(self.drafts[module], call)
        for module, statement in reversed(list(self.program.nodes(ast.Assign))):
            self._settings(self.drafts[module], statement)
        for draft, context in self.entered:
            draft.replace(context, context, ".as_default()")

    def _settings(self, draft: Draft, statement: ast.Assign) -> None:
        """Remove a ConfigProto that only a session read, with the statements that fill it in."""
        module, target = draft.module, statement.targets[0]
        if self.program.name(statement.value) not in ("ConfigProto", "GPUOptions") or not isinstance(
            target, ast.Name
        ):
            return
        uses = [
            n
            for n in module.nodes(ast.Name)
            if n.id == target.id and module.bindings(n) == module.bindings(target)
        ]
        holders = [module.statement_of(use) for use in uses if not draft.is_gone(use)]
        if all(isinstance(part, ast.Assign) and prefixes(part.targets[0])[0] in uses for part in holders):
            for holder in holders:
                own_calls = [node for node in walk(holder) if self.program.callees(node)][:1]
                draft.deleted.add(holder)
                draft.before[holder] += [[call] for call in own_calls]

    def _maker(self, draft: Draft, call: ast.Call) -> None:
        graph = graph_of(call) if self.program.role(call) is Role.SESSION else None
        target = argument(call, 0, "target")
        if (
            isinstance(call.func, ast.Attribute)
            and call.func.attr.endswith("session")
            and (call.args or argument(call, 0, "graph"))
        ):
            raise Refusal(call, "this test's session has a graph of its own")
        if has_stars(call) or (target and not (isinstance(target, ast.Constant) and not target.value)):
            raise Refusal(call, "this session may run on another machine")
        if graph and self.program.name(call) == "InteractiveSession":
            raise Refusal(call, "this session makes its own graph the default for the rest of the program")
        if not draft.is_gone(call):
            draft.dropped.update(value for value in (call.func, *argument_values(call)) if value is not graph)
            draft.replace(call, graph or draft.store("current()", call))

    def _simple_statement(self, module: Module, statement: ast.stmt, value: ast.expr) -> None:
        draft = self.drafts[module]
        if isinstance(statement, ast.Expr) and isinstance(value, ast.Call):
            receiver = value.func.value if isinstance(value.func, ast.Attribute) else None
            if self.program.role(value) is Role.SET_SESSION and value.args:
                self._discard(draft, statement, value.args[0])
            elif (
                receiver
                and sessions_in(self.flow.of(receiver))
                and getattr(value.func, "attr", "") in ("close", "__enter__", "as_default")
            ):
                self._discard(draft, statement, receiver)
            elif self.program.role(value) in _MAKERS:
                self._discard(draft, statement, value)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            carriers = [carrier for target in targets for carrier in self._carrier(module, target)]
            holds_session = any(sessions_in(self._held(module, target)) for target in targets)
            if holds_session and not self._is_live(carriers):
                self._discard(draft, statement, value)
        elif isinstance(statement, ast.Return) and sessions_in(self.flow.of(value)):
            if owner_of(module, value) in self.live or self.program.callees(value):
                return
            draft.dropped.add(value)
            draft.replace(statement, "return")
            if getattr(module.parent(statement), "name", None) and len(module.block_of(statement)) > 1:
                draft.deleted.add(statement)

    def _held(self, module: Module, target: ast.AST) -> Values:
        bindings = module.bindings(target) if isinstance(target, ast.Name) else []
        return self.flow.of(target) | (
            self.flow.of_variable(bindings[0].scope, bindings[0].name) if bindings else frozenset()
        )

    def _discard(self, draft: Draft, statement: ast.stmt, value: ast.expr) -> None:
        """A function of the project may do more than make a session, so it is still called."""
        if (
            any(self.program.callees(node) for node in walk(value))
            and self.program.role(value) not in _MAKERS
        ):
            draft.replace(statement, value)
            draft.dropped.update(
                [getattr(statement.value, "func", statement)]
                if isinstance(statement, ast.Expr) and statement.value is not value
                else []
            )
        else:
            draft.deleted.add(statement)

    def _with(self, module: Module, statement: ast.With) -> None:
        draft, gone = self.drafts[module], []
        for item in statement.items:
            context, target = item.context_expr, item.optional_vars
            if self._enters_graph(context):
                self.entered.append((draft, context))
                if target and not self._is_live(self._carrier(module, target)):
                    draft.add(edits.drop_target(statement, ast.unparse(target)))
            elif sessions_in(self.flow.of(context)) or self._is_redundant_graph(item):
                gone.append(context)
                is_default = (
                    isinstance(context, ast.Call) and getattr(context.func, "attr", "") == "as_default"
                )
                value: Piece = context.func.value if is_default else context  # type: ignore[attr-defined]
                if target and self._is_live(self._carrier(module, target)):
                    draft.before[statement].append([target, " = ", value])
                elif isinstance(value, ast.AST) and self.program.callees(value):
                    draft.before[statement].append([value])
                else:
                    draft.dropped.add(context)
        draft.drop_contexts(statement, gone)

    def _is_redundant_graph(self, item: ast.withitem) -> bool:
        return (
            not self.has_graphs and not item.optional_vars and Kind.GRAPH in self.flow.of(item.context_expr)
        )
