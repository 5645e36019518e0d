"""Refuses code that relied on a session keeping the values of variables apart from the variables."""

import ast
from collections.abc import Iterator

from codemods.analysis.syntax import last_name, walk
from codemods.lift.nodes import is_inside
from codemods.lift.refusal import Refusal
from codemods.lift.sessions.runs import Run
from codemods.lift.values.catalogue import KERAS_HOST_METHODS, Role
from codemods.lift.values.kinds import Kind
from codemods.lift.values.program import Program


def probes_for_initialization(program: Program, runs: list[Run]) -> Iterator[Refusal]:
    """A run that failed told that its variables had no values yet. Eager ones always have them."""
    running = {call for run in runs for call in program.calls_leading_to(run.call)}
    for _, attempt in program.nodes(ast.Try):
        kinds = (node for handler in attempt.handlers if handler.type for node in walk(handler.type))
        for kind in kinds:
            if last_name(kind) == "FailedPreconditionError" and any(
                is_inside(call, statement) for call in running for statement in attempt.body
            ):
                yield Refusal(kind, "an eager variable is never without a value: keep a flag of your own")


def keras_in_another_session(program: Program, runs: list[Run]) -> Iterator[Refusal]:
    """Keras opened a session of its own, with other weights, unless it got one or found a default."""
    opened = program.calls_with(Role.SESSION)
    is_shared = (
        program.calls_with(Role.SET_SESSION, Role.DEFAULT_SESSION)
        or any(node.attr == "as_default" for _, node in program.nodes(ast.Attribute))
        or any(
            isinstance(module.parent(call), ast.withitem) or program.name(call) == "InteractiveSession"
            for module, call in opened
        )
    )
    flow = program.flow
    is_in_the_graph = any(Kind.KERAS_TENSOR in flow.deep(run.fetch) for run in runs) or any(
        Kind.KERAS in flow.of(call.func) and Kind.TENSOR in flow.of(call)
        for _, call in program.nodes(ast.Call)
    )
    if is_shared or not opened or not is_in_the_graph:
        return
    for _, call in program.nodes(ast.Call):
        match call.func:
            case ast.Attribute(model, method) if method != "compile" and KERAS_HOST_METHODS.fullmatch(method):
                if flow.of(model) - {Kind.DATA} == {Kind.KERAS}:
                    yield Refusal(
                        call,
                        f"`{method}` ran in Keras's own session, on other weights than the program's: "
                        "call `set_session` with the program's session",
                    )
