"""Each TF1 session had its own copy of the variables, and a store has one. Checks that this is the same."""

import ast
from collections import defaultdict

from codemods.graph.store.catalogue import Role
from codemods.graph.store.program import Program, sessions_in
from codemods.graph.store.roles import Roles
from codemods.graph.store.runs import Run
from codemods.graph.store.syntax import (
    COMPREHENSIONS,
    LOOPS,
    argument,
    end_position,
    is_inside,
    is_none,
    path_of,
    position,
    targets_of,
)
from codemods.graph.store.values import Kind, Refusal

_AT_ONCE = "two sessions are open at once, each with its own values of the same variables"


def check_sessions_take_turns(program: Program, roles: Roles) -> None:
    """Two sessions of one graph are fine if the first is finished with when the second is made."""
    sites = [call for _, call in program.calls_with(Role.SESSION)]
    # For each call, the sessions that it opens, itself or through the functions that it calls.
    opened: dict[ast.AST, list[ast.Call]] = defaultdict(list)
    for site in sites:
        callers = [each for f in program.functions_reaching([site]) for each in program.call_sites.get(f, ())]
        for call in (site, *callers):
            opened[call].append(site)
        _check_objects(program, roles, site)
    for first in sorted((each for each in opened if sessions_in(program.flow.of(each))), key=position):
        for second in sorted(opened, key=position):
            is_next = program.owner(second) is program.owner(first) and position(second) > position(first)
            if (
                is_next
                and _outlives(program, first, second)
                and any(
                    _shares_variables(program, roles, opened[first][0], each, second)
                    for each in opened[second]
                )
            ):
                raise Refusal(second, _AT_ONCE)


def _check_objects(program: Program, roles: Roles, site: ast.Call) -> None:
    """Objects that keep a session each must also have variables of their own."""
    module, maker = program.module_of(site), program.owner(site)
    is_kept = any(isinstance(each, ast.Attribute) for each in targets_of(module.statement_of(site)))
    if not is_kept or not _is_made_often(program, maker) or _has_own_graph(program, site):
        return
    family = _family(program, site)
    inside = program.run_by(family)
    if not roles.building_functions.intersection(family):
        if _sets_variables(program, inside) and not any(program.name(each) == "Graph" for each in inside):
            raise Refusal(site, _AT_ONCE)
    elif not _graph_of(site) and not any(program.name(each) == "reset_default_graph" for each in inside):
        savers = [each for each in inside if isinstance(each, ast.Call) and program.role(each) is Role.SAVER]
        of_all = [each for each in savers if not argument(each, 0, "var_list")]
        if of_all and _restores(program, inside) and _is_kept_often(program, maker):
            raise Refusal(
                of_all[0], "each object has a session of its own, and this would restore the variables of all"
            )


def _is_kept_often(program: Program, constructor: ast.AST) -> bool:
    """Whether one scope holds several of the objects at once."""
    sites = program.call_sites.get(constructor, ())
    blocks = [
        id(module.block_of(module.statement_of(each)))
        for each in sites
        for module in [program.module_of(each)]
    ]
    return len(set(blocks)) < len(blocks) or any(
        program.module_of(each).enclosing(each, *COMPREHENSIONS) for each in sites
    )


def _outlives(program: Program, first: ast.AST, second: ast.AST) -> bool:
    """Whether the session that one call gives is still used after a later call."""
    module = program.module_of(first)
    statement = module.statement_of(first)
    loops = [
        each for each in module.ancestors(second) if isinstance(each, LOOPS) and not is_inside(first, each)
    ]
    if isinstance(statement, ast.With):
        return is_inside(second, statement) and (bool(loops) or not is_inside(second, statement.body[-1]))
    holders = {path_of(each) for each in targets_of(statement)} - {None}
    named = sorted(
        (each for each in module.nodes(ast.Name, ast.Attribute) if path_of(each) in holders), key=position
    )
    for node in named:
        if position(node) < end_position(statement) or program.owner(node) is not program.owner(first):
            continue
        if isinstance(getattr(node, "ctx", None), ast.Store):
            holders.discard(path_of(node))
            continue
        is_later = position(node) > end_position(second) or any(is_inside(node, each) for each in loops)
        if is_later and path_of(node) in holders and getattr(module.parent(node), "attr", "") != "close":
            return True
    return False


def _shares_variables(program: Program, roles: Roles, older: ast.Call, site: ast.Call, call: ast.AST) -> bool:
    """Whether the session that `call` opens at `site` would work on the variables of an older one."""
    if call is site and _graph_of(site):
        return _graph_of(site) == _graph_of(older) and "(" not in _graph_of(site)
    if _graph_of(site) or _graph_of(older) or any(_has_own_graph(program, each) for each in (site, call)):
        return False
    if call is site or sessions_in(program.flow.of(call)):
        return True
    inside = program.run_by([call])
    is_object = isinstance(program.module_of(site).parent(program.owner(site)), ast.ClassDef)
    is_apart = is_object and bool(roles.building_functions.intersection(_family(program, site)))
    return (
        not is_apart
        and _sets_variables(program, inside)
        and not any(program.name(each) == "reset_default_graph" for each in inside)
    )


def _sets_variables(program: Program, nodes: list[ast.AST]) -> bool:
    return _restores(program, nodes) or any(Kind.INITIALIZER in program.flow.of(each) for each in nodes)


def _restores(program: Program, nodes: list[ast.AST]) -> bool:
    return any(
        isinstance(each, ast.Attribute)
        and each.attr == "restore"
        and Kind.SAVER in program.flow.of(each.value)
        for each in nodes
    )


def _graph_of(site: ast.Call) -> str:
    graph = argument(site, 1, "graph")
    return "" if graph is None or is_none(graph) else ast.unparse(graph)


def _family(program: Program, site: ast.Call) -> list[ast.AST]:
    """The function that opens a session, with the other methods of its class."""
    maker = program.owner(site)
    cls = program.module_of(site).parent(maker)
    return (
        [each for each in cls.body if isinstance(each, ast.FunctionDef)]
        if isinstance(cls, ast.ClassDef)
        else [maker]
    )


def _has_own_graph(program: Program, call: ast.AST) -> bool:
    blocks = [each for each in program.module_of(call).ancestors(call) if isinstance(each, ast.With)]
    return any(Kind.GRAPH in program.flow.of(item.context_expr) for each in blocks for item in each.items)


def first_initializations(program: Program, roles: Roles, runs: list[Run]) -> set[Run]:
    """The runs that start up a session which lives on beside others: they must not touch older variables."""
    found: set[Run] = set()
    for module, call in program.calls_with(Role.SESSION):
        maker = program.owner(call)
        cls = module.parent(maker)
        if (
            maker is module.tree
            or isinstance(module.parent(call), ast.withitem)
            or argument(call, 1, "graph")
        ):
            continue
        family = _family(program, call)
        if not roles.building_functions.intersection(family) or _has_own_graph(program, call):
            continue
        own = [
            run
            for run in runs
            if Kind.INITIALIZER in program.flow.deep(run.fetch)
            and (
                run.session is None
                or call in {each.site for each in sessions_in(program.flow.of(run.session))}
            )
            and program.owner(run.call) in family
        ]
        first = [run for run in own if _follows_once(program, run.call, call)][:1]
        if not first and own and isinstance(cls, ast.ClassDef) and _is_made_often(program, maker):
            raise Refusal(
                own[0].call, "each object has a session of its own, and this would reset the variables of all"
            )
        found.update(first)
    return found


def _follows_once(program: Program, node: ast.AST, call: ast.Call) -> bool:
    """Whether a node runs once for each session that the call makes."""
    module, maker = program.module_of(node), program.owner(call)
    if any(isinstance(each, LOOPS) and not is_inside(call, each) for each in module.ancestors(node)):
        return False
    owner = program.owner(node)
    sites = program.call_sites.get(owner, ())
    return owner is maker or (
        len(sites) == 1 and program.owner(sites[0]) is not owner and _follows_once(program, sites[0], call)
    )


def _is_made_often(program: Program, function: ast.AST) -> bool:
    sites = program.call_sites.get(function, ())
    return len(sites) > 1 or any(
        program.module_of(each).enclosing(each, *LOOPS, ast.ListComp)
        or _is_made_often(program, program.owner(each))
        for each in sites
        if program.owner(each) is not function
    )
