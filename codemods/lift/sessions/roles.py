"""Sorts code into what builds the graph, what declares its inputs, and what needs real values.

A function that only builds is left as it is, and the statement that calls it is building code in turn.
One that also declares inputs or computes gets builders of its own.
"""

import ast
import re
from collections.abc import Callable, Iterable

from codemods.analysis.scopes import FUNCTIONS
from codemods.engine import Project
from codemods.lift.nodes import header_of, position, walk_scope
from codemods.lift.sessions.runs import Run
from codemods.lift.syntax import argument_values
from codemods.lift.values.catalogue import KERAS_HOST_METHODS, Role
from codemods.lift.values.kinds import INPUTS, SYMBOLIC, Instance, Kind
from codemods.lift.values.program import Program

_COMPUTING_CALLS = re.compile(
    r"K\.\w+_value|K\.clear_session|reset_default_graph|train\.global_step|saved_model\..*"
)
Finder = Callable[[Project], set[ast.AST]]
_FINDERS: list[Finder] = []


def outside_sessions(find: Finder) -> Finder:
    """Registers a search for the functions that Ray runs itself, which the rules for RLlib know."""
    _FINDERS.append(find)
    return find


class Roles:
    def __init__(self, program: Program, runs: list[Run]) -> None:
        self.program = program
        flow = program.flow
        self.in_fetches = {node for run in runs for node in ast.walk(run.fetch) if isinstance(node, ast.expr)}
        self._operations = (flow.operations | set(flow.traced)) - {run.call for run in runs}
        self._computing = {run.call for run in runs} | {
            c for _, c in program.nodes(ast.Call) if self._computes(c)
        }
        self._declaring = {call for _, call in program.calls_with(Role.PLACEHOLDER)}
        self.computing_functions = program.functions_reaching(self._computing)
        self.declaring_functions = program.functions_reaching(self._declaring)
        self.building_functions = program.functions_reaching(self._operations)
        self.helpers = self._find_helpers(self._with_builders_of_their_own(runs))

    def _with_builders_of_their_own(self, runs: list[Run]) -> set[ast.AST]:
        program = self.program
        busy = self.computing_functions | self.declaring_functions | program.flow.thread_targets
        found = {
            each
            for each in self.building_functions
            if each in busy or self._reads_inputs(each) or self._is_entry_point(each)
        }
        # RLlib traces its models and losses itself, so they get no builders unless they run a session.
        # Asking which those are takes a look at the whole project, so it comes last.
        sessionless = found - program.functions_reaching(run.call for run in runs) - self.declaring_functions
        functions = {each for each in sessionless if isinstance(each, FUNCTIONS)}
        if functions and any("ray" in module.packages for module in program.modules):
            for find in _FINDERS:
                found -= functions & find(program.modules[0].project)
        return found

    def _find_helpers(self, others: set[ast.AST]) -> set[ast.AST]:
        """The functions that only build, and are traced as a part of their callers."""
        helpers: set[ast.AST] = set()
        pending = list(self._operations - self.in_fetches)
        while pending:
            owner = self.program.owner(pending.pop())
            if (
                owner not in others
                and owner not in helpers
                and not isinstance(owner, ast.Module | ast.ClassDef)
            ):
                helpers.add(owner)
                pending += set(self.program.call_sites.get(owner, ())) - self.in_fetches
        return helpers

    def _computes(self, call: ast.Call) -> bool:
        if any(dotted.startswith("ray.") for dotted in self.program.libraries(call)):
            return call not in self.program.flow.operations
        if Kind.KERAS_FUNCTION in self.program.flow.of(call.func):
            return True
        if not isinstance(call.func, ast.Attribute):
            return False
        receivers, method = self.program.flow.of(call.func.value), call.func.attr
        is_keras = Kind.KERAS in receivers or (
            method != "compile"
            and not self.program.callees(call)
            and any(isinstance(each, Instance) for each in receivers)
        )
        return (
            (is_keras and bool(KERAS_HOST_METHODS.fullmatch(method)))
            or (Kind.SAVER in receivers and method in ("save", "restore"))
            or (Kind.GRAPH in receivers and method == "as_default")
            or (Kind.VARIABLE in receivers and method == "load")
            or bool(_COMPUTING_CALLS.fullmatch(self.program.name(call) or ""))
        )

    def _reads_inputs(self, function: ast.AST) -> bool:
        if not isinstance(function, ast.FunctionDef):
            return False
        nodes = [node for statement in function.body for node in walk_scope(statement)]
        return any(Kind.SPEC in self.program.flow.deep(node) for node in nodes) or any(
            node in self.program.flow.traced and not self.program.callees(node) for node in nodes
        )

    def _is_entry_point(self, function: ast.AST) -> bool:
        """Whether code that we cannot see calls a function to put tensors on an object of the project."""
        if not isinstance(function, ast.FunctionDef) or self.program.call_sites.get(function):
            return False
        module = self.program.module_of(function)
        cls = module.parent(function)
        if isinstance(cls, ast.ClassDef) and any(
            each.startswith(("tensorflow", "ray", "tfshim")) for each in module.bases(cls)
        ):
            return False
        stored = [
            each
            for each in ast.walk(function)
            if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)
        ]
        return any(self.program.flow.deep(each) & SYMBOLIC for each in stored)

    def is_operation(self, node: ast.AST) -> bool:
        return node in self._operations or bool(self.program.callees(node) & self.helpers)

    def holds_operation(self, node: ast.AST) -> bool:
        return any(map(self.is_operation, walk_scope(node)))

    def builds(self, nodes: Iterable[ast.AST]) -> bool:
        return any(self.is_operation(node) and node not in self.in_fetches for node in nodes)

    def computes(self, nodes: Iterable[ast.AST]) -> bool:
        return any(n in self._computing or self.program.callees(n) & self.computing_functions for n in nodes)

    def declares(self, statement: ast.stmt) -> bool:
        """Whether a statement's header makes new specs, itself or in a function that it calls."""
        nodes = header_of(statement)
        return any(n in self._declaring or self.program.callees(n) & self.declaring_functions for n in nodes)

    def is_placeholder(self, statement: ast.stmt) -> bool:
        """Whether a statement's header makes a spec itself."""
        return not self._declaring.isdisjoint(header_of(statement))

    def known_to_be_traced(self) -> set[ast.AST]:
        """Calls that hand specs to building code, and operations on Keras tensors beside a K.function."""
        program, flow = self.program, self.program.flow
        found: set[ast.AST] = set()
        for _, call in program.nodes(ast.Call):
            callees = program.callees(call)
            given = argument_values(call)
            if callees & self.building_functions and not callees & self.computing_functions:
                is_fresh = any(
                    n in self._declaring or program.callees(n) & self.declaring_functions
                    for each in given
                    for n in ast.walk(each)
                )
                if not is_fresh and any(Kind.SPEC in flow.deep(each) for each in given):
                    found.add(call)
        graph_scopes = {
            program.owner(each) for each in (*flow.operations, *self._declaring, *self.in_fetches)
        }
        models = [
            call for _, call in program.calls_with(Role.KERAS) if (program.name(call) or "").endswith("Model")
        ]
        for node in flow.keras_operations:
            scope = program.owner(node)
            is_layer = any(
                program.owner(each) is scope and position(each) > position(node) for each in models
            )
            if scope in graph_scopes and not is_layer:
                found.add(node)
        return found

    def handles_keras_tensors(self, statement: ast.stmt) -> bool:
        """Whether a statement wires up a Keras model, which is done outside any trace."""
        nodes = list(header_of(statement))
        return not self.builds(nodes) and any(self.program.flow.of(n) & (INPUTS - {Kind.SPEC}) for n in nodes)
