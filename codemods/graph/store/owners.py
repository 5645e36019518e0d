"""Each TF1 session had its own copy of the variables, and a store has one. Checks that this does not matter."""

import ast

from codemods.graph.store.catalogue import Role
from codemods.graph.store.program import Program, sessions_in
from codemods.graph.store.roles import Roles
from codemods.graph.store.runs import Run
from codemods.graph.store.syntax import LOOPS, argument, end_position, is_inside, position
from codemods.graph.store.values import Kind, Refusal


def check_sessions_take_turns(program: Program) -> None:
    """Two sessions of one graph are fine if the first is finished with when the second is made."""
    made = [
        (module, call) for module, call in program.calls_with(Role.SESSION) if not argument(call, 1, "graph")
    ]
    for module, later in made:
        earlier = {
            c
            for m, c in made
            if m is module and program.owner(c) is program.owner(later) and position(c) < position(later)
        }
        for name in module.nodes(ast.Name, ast.Attribute) if earlier else []:
            sites = {each.site for each in sessions_in(program.flow.of(name))}
            is_closing = getattr(module.parent(name), "attr", "") == "close"
            is_later = (
                position(name) > end_position(later) and isinstance(name.ctx, ast.Load) and not is_closing
            )
            if is_later and sites & earlier and later not in sites and not _has_own_graph(program, later):
                raise Refusal(
                    later, "two sessions are open at once, each with its own values of the same variables"
                )


def _has_own_graph(program: Program, call: ast.Call) -> bool:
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
        family = (
            [each for each in cls.body if isinstance(each, ast.FunctionDef)]
            if isinstance(cls, ast.ClassDef)
            else [maker]
        )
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
