"""Tells the functions that build a graph from those that need real values, and from those that RLlib runs."""

import ast
import re
from collections.abc import Callable, Iterable

from codemods.analysis.syntax import walk
from codemods.engine import Project
from codemods.lift.nodes import position
from codemods.lift.sessions.runs import Run
from codemods.lift.values.catalogue import KERAS_HOST_METHODS, Role
from codemods.lift.values.kinds import Instance, Kind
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


def run_by_rllib(program: Program) -> set[ast.AST]:
    """The models and losses that RLlib traces itself. They are part of no session's graph."""
    if not any("ray" in module.packages for module in program.modules):
        return set()
    return {function for find in _FINDERS for function in find(program.modules[0].project)}


class Roles:
    def __init__(self, program: Program, runs: list[Run]) -> None:
        self.program = program
        flow = program.flow
        self.in_fetches = {node for run in runs for node in walk(run.fetch) if isinstance(node, ast.expr)}
        self._operations = (flow.operations | set(flow.traced)) - {run.call for run in runs}
        self._computing = {run.call for run in runs} | {
            c for _, c in program.nodes(ast.Call) if self._computes(c)
        }
        self._declaring = {call for _, call in program.calls_with(Role.PLACEHOLDER)}
        self.computing_functions = program.functions_reaching(self._computing)
        self.building_functions = program.functions_reaching(self._operations)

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
            and any(isinstance(receiver, Instance) for receiver in receivers)
        )
        return (
            (is_keras and bool(KERAS_HOST_METHODS.fullmatch(method)))
            or (Kind.SAVER in receivers and method in ("save", "restore"))
            or (Kind.GRAPH in receivers and method == "as_default")
            or (Kind.VARIABLE in receivers and method == "load")
            or bool(_COMPUTING_CALLS.fullmatch(self.program.name(call) or ""))
        )

    def computes(self, nodes: Iterable[ast.AST]) -> bool:
        return any(n in self._computing or self.program.callees(n) & self.computing_functions for n in nodes)

    def keras_operations_in_steps(self) -> set[ast.AST]:
        """The operations on Keras tensors that stand beside a graph, and are no part of a model."""
        program, flow = self.program, self.program.flow
        found: set[ast.AST] = set()
        graph_scopes = {
            program.owner(node) for node in (*flow.operations, *self._declaring, *self.in_fetches)
        }
        models = [
            call for _, call in program.calls_with(Role.KERAS) if (program.name(call) or "").endswith("Model")
        ]
        for node in flow.keras_operations:
            scope = program.owner(node)
            is_layer = any(
                program.owner(model) is scope and position(model) > position(node) for model in models
            )
            if scope in graph_scopes and not is_layer:
                found.add(node)
        return found
