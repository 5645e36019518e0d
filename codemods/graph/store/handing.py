"""Removes the parameters that only carried a session, and the arguments that filled them."""

import ast
from collections.abc import Collection

from codemods.engine import Module
from codemods.graph.store.draft import Draft
from codemods.graph.store.program import Program, sessions_in
from codemods.graph.store.syntax import has_stars
from codemods.graph.store.values import Class, Function
from codemods.graph.syntax import argument_values, defaults_of


def drop_parameters(program: Program, drafts: dict[Module, Draft], idle: Collection[ast.arg]) -> set[ast.arg]:
    """Remove those of the `idle` parameters whose callers can all be changed, and say which."""
    unneeded = {
        each for each in idle if _is_only_called(program, drafts, program.module_of(each).scope_of(each))
    }
    while True:
        # An argument goes only if every function that may get it loses the parameter.
        shared = {
            p for given in program.flow.parameters_given.values() if not given <= unneeded for p in given
        }
        if not unneeded & shared:
            break
        unneeded -= shared
    for module, function in program.nodes(ast.FunctionDef):
        signature = function.args
        if unneeded.intersection(signature.args):
            defaults = defaults_of(signature)
            items = [(each, defaults.get(each, each)) for each in signature.args]
            drafts[module].drop_items(items, unneeded.__contains__)
    return unneeded


def drop_arguments(
    program: Program, drafts: dict[Module, Draft], idle: set[ast.arg], dropped: set[ast.arg]
) -> None:
    """A parameter that is idle but had to stay is given None."""
    given = program.flow.parameters_given
    for module, call in program.nodes(ast.Call):
        draft, values = drafts[module], argument_values(call)
        packed = [each for value in values if isinstance(value, ast.Tuple | ast.List) for each in value.elts]
        carriers = [each for each in (*values, *packed) if given.get(each) and given[each] <= idle]
        if not carriers or draft.is_gone(call):
            continue
        unwanted = {each for each in carriers if each in values and given[each] <= dropped}
        draft.drop_arguments(call, unwanted.__contains__)
        for node in carriers:
            if node not in unwanted and sessions_in(program.flow.of(node)):
                draft.dropped.add(node)
                draft.replace(node, "None")


def _is_only_called(program: Program, drafts: dict[Module, Draft], function: ast.AST) -> bool:
    """Whether every use of a function is a call that we can see and change."""
    if not isinstance(function, ast.FunctionDef) or function in program.flow.thread_targets:
        return False
    signature = function.args
    is_alone = len(signature.args) == 1 and (signature.vararg or signature.kwarg)
    if function.decorator_list or signature.posonlyargs or signature.kwonlyargs or is_alone:
        return False
    sites = program.call_sites.get(function, [])
    is_plain = [
        isinstance(each, ast.Call) and not has_stars(each) and not program.libraries(each) for each in sites
    ]
    if not sites or not all(is_plain):
        return False
    callee = program.module_of(function).parent(function) if function.name == "__init__" else function
    return not any(
        _may_call_unseen(program, drafts[module], call, function.name) or _hands_away(program, call, callee)
        for module, call in program.nodes(ast.Call)
    )


def _may_call_unseen(program: Program, draft: Draft, call: ast.Call, name: str) -> bool:
    """Whether a method of that name, on an object that we lost track of, is given a session."""
    if getattr(call.func, "attr", None) != name or name == "__init__":
        return False
    is_unknown = not program.callees(call) and not program.libraries(call)
    return is_unknown and any(
        sessions_in(program.flow.of(each)) and not draft.is_gone(each) for each in argument_values(call)
    )


def _hands_away(program: Program, call: ast.Call, callee: ast.AST | None) -> bool:
    """Whether a call gives the function or class to a library."""
    flow = program.flow
    return getattr(call.func, "id", "") not in ("super", "isinstance") and any(
        isinstance(value, Function | Class) and value.node is callee
        for node in argument_values(call)
        if node not in flow.parameters_given
        for value in flow.of(node)
    )
