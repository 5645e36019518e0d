"""Finds the calls whose tensors cannot be sliced from outside the function that they call."""

from __future__ import annotations

import ast

from codemods.analysis.syntax import is_stored, walk
from codemods.lift.separate.steps import Steps
from codemods.lift.values.program import Program


def calls_to_inline(steps: Steps) -> list[ast.Call]:
    """The calls of functions that are no helpers, and yet take tensors, give tensors or collect them."""
    staging, program, definitions = steps.staging, steps.program, steps.definitions
    wanted = []
    for _, function in program.nodes(ast.FunctionDef):
        if function in staging.helpers or function.name == "__init__" or staging.is_in_helper(function):
            continue
        builds = function in staging.building_functions
        runs = not staging.running_functions.isdisjoint(walk(function))
        takes = staging.takes_tensors(function) and not receives_tensors(steps, function)
        shares = (staging.returns_tensors(function) and builds) or (takes and (builds or runs))
        collects = builds and not definitions.is_method(function) and _collects_for_others(steps, function)
        shares = shares or (builds and _builds_into_globals(steps, function))
        if (shares or collects or _is_repeated(steps, function)) and not steps.is_closure(function):
            wanted.append(function)
    calls = [call for function in wanted for call in program.call_sites.get(function, ())]
    module_of = program.module_of
    outermost = [call for call in calls if set(wanted).isdisjoint(module_of(call).ancestors(call))]
    return sorted(dict.fromkeys(outermost), key=lambda call: (call.lineno, call.col_offset))  # type: ignore[arg-type]


def receives_tensors(steps: Steps, function: ast.AST) -> bool:
    """Whether a method builds on its object with tensors that others give it. It gets functions instead."""
    definitions, staging = steps.definitions, steps.staging
    if (
        not definitions.is_method(function)
        or function in staging.helpers
        or staging.returns_tensors(function)
    ):
        return False
    callers = {definitions.scope_of(call) for call in steps.program.call_sites.get(function, ())}
    is_own = any(caller in unit.entry for caller in callers for unit in definitions.units_of(function))
    keeps = any(
        isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) for node in walk(function)
    )
    return getattr(function, "name", "") == "__init__" or (
        keeps and not is_own and function not in staging.running_functions
    )


def is_called_among_its_globals(program: Program, call: ast.AST, function: ast.FunctionDef) -> bool:
    """Whether the function's body means the same at the call without its `global` statements."""
    declarations = (node for node in walk(function) if isinstance(node, ast.Global))
    is_at_the_top = all(node in function.body for node in declarations)
    return is_at_the_top and program.owner(call) is program.module_of(function).tree


def _builds_into_globals(steps: Steps, function: ast.FunctionDef) -> bool:
    program, module = steps.program, steps.program.module_of(function)
    stores = (node for node in walk(function) if isinstance(node, ast.Name) and is_stored(node))
    return all(
        is_called_among_its_globals(program, call, function) for call in program.call_sites.get(function, ())
    ) and any(
        module.bindings(name)[0].scope is module.tree for name in filter(steps.staging.is_in_graph, stores)
    )


def _collects_for_others(steps: Steps, function: ast.FunctionDef) -> bool:
    staging = steps.staging
    nodes = staging.reached_by(function)
    added = set(filter(None, map(staging.collection_added_to_by, nodes))) & staging.collections_read
    return (
        bool(added - set(map(staging.collection_read_by, nodes)))
        and function not in staging.running_functions
    )


def _is_repeated(steps: Steps, function: ast.FunctionDef) -> bool:
    """Whether a constructor calls a method twice, or in a loop, that builds tensors on the object."""
    if not steps.definitions.is_method(function) or function in steps.staging.running_functions:
        return False
    units = steps.definitions.units_of(function)
    calls = [unit.called_at[function] for unit in units if function in unit.called_at]
    is_looped = any(steps.program.module_of(call).enclosing(call, ast.For, ast.While) for call in calls)
    has_steps = any(steps.definitions.scope_of(step.node) is function for step in steps.moving)
    return has_steps and (is_looped or any(function in unit.repeated for unit in units))
