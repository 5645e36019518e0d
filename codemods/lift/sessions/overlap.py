"""Each TF1 session had its own copy of the variables, and a store has one. So sessions have to take turns."""

import ast
import functools
import itertools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from codemods.analysis.scopes import COMPREHENSIONS
from codemods.analysis.syntax import argument, children, walk
from codemods.lift.nodes import LOOPS, end_position, is_inside, parameters, path_of, position, targets_of
from codemods.lift.refusal import Refusal
from codemods.lift.sessions.frequency import is_called_often, is_kept_often, is_repeated
from codemods.lift.sessions.openings import (
    Opening,
    class_of,
    family_of,
    graph_of,
    has_own_graph,
    is_kept,
    is_under_a_graph,
    shared_between_calls,
    sites_of,
)
from codemods.lift.sessions.roles import Roles
from codemods.lift.sessions.runs import Run, initializes_a_list
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import Function, Instance, Kind
from codemods.lift.values.program import Program, grouped, sessions_in

_AT_ONCE = "two sessions are open at once, each with its own values of the same variables"
_MAY_HOLD_VARIABLES = (Kind.TENSOR, Kind.VARIABLE, Kind.KERAS)
_SCOPE_OF_A_READER = {
    "get_collection": 1,
    "losses.get_losses": 0,
    "losses.get_regularization_loss": 0,
    "losses.get_regularization_losses": 0,
    "losses.get_total_loss": 2,
}
_NEW_GRAPHS = ("Graph", "reset_default_graph")


def check_sessions_take_turns(program: Program, roles: Roles, openings: list[Opening]) -> None:
    """Two sessions of one graph are fine if the first is finished with when the second is made."""
    threads = grouped(_threads(program), lambda thread: thread.function)
    for opening in openings:
        _check_objects(program, roles, opening)
        in_threads = [
            thread for function in program.functions_reaching([opening.call]) for thread in threads[function]
        ]
        has_peers = _is_one_of_a_list(program, opening) or _is_beside_threads(
            program, opening, in_threads, len(openings) > 1
        )
        if has_peers and not has_own_graph(program, opening):
            raise Refusal(opening.call, _AT_ONCE)
    _check_scopes(program, roles)


def _calls(program: Program, nodes: Iterable[ast.AST], *names: str) -> bool:
    return any(program.name(node) in names for node in nodes)


def _sets_variables(program: Program, nodes: list[ast.AST]) -> bool:
    return any(_is_restore(program, node) or Kind.INITIALIZER in program.flow.of(node) for node in nodes)


def _is_restore(program: Program, node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Attribute)
        and node.attr == "restore"
        and Kind.SAVER in program.flow.of(node.value)
    )


# Many sessions from one place


def _is_one_of_a_list(program: Program, opening: Opening) -> bool:
    module = program.module_of(opening.call)
    statement = module.statement_of(opening.call)
    is_item = any(isinstance(target, ast.Subscript) for target in targets_of(statement))
    is_in_loop = module.enclosing(statement, *LOOPS) is not None
    return isinstance(module.parent(opening.call), COMPREHENSIONS) or (is_item and is_in_loop)


@dataclass(frozen=True)
class _Thread:
    function: ast.AST
    is_started_often: bool


def _threads(program: Program) -> Iterator[_Thread]:
    for _, call in program.nodes(ast.Call):
        if "threading.Thread" in program.libraries(call):
            for target in program.flow.of(argument(call, 1, "target")):
                if isinstance(target, Function):
                    yield _Thread(target.node, is_repeated(program, call))
    for module, cls in program.nodes(ast.ClassDef):
        methods = {
            statement.name: statement for statement in cls.body if isinstance(statement, ast.FunctionDef)
        }
        if "run" in methods and "threading.Thread" in module.bases(cls):
            yield _Thread(
                methods["run"], "__init__" not in methods or is_called_often(program, methods["__init__"])
            )


def _is_beside_threads(program: Program, opening: Opening, threads: list[_Thread], has_others: bool) -> bool:
    """Whether threads open a session for a block, while another may be open on the same graph."""
    is_for_a_block = isinstance(program.module_of(opening.call).parent(opening.call), ast.withitem)
    return is_for_a_block and any(
        not _calls(program, program.run_by([thread.function]), *_NEW_GRAPHS)
        for thread in threads
        if thread.is_started_often or has_others or len(threads) > 1
    )


def _check_objects(program: Program, roles: Roles, opening: Opening) -> None:
    """Objects that keep a session each must also have variables of their own."""
    call, maker = opening.call, program.owner(opening.call)
    if not is_kept(program, call) or not is_called_often(program, maker) or is_under_a_graph(program, call):
        return
    family = family_of(program, call)
    inside = program.run_by(family)
    if not roles.building_functions.intersection(family) or not _may_own_variables(program, maker, inside):
        if _sets_variables(program, inside) and not _calls(program, inside, "Graph"):
            raise Refusal(call, _AT_ONCE)
    elif not graph_of(opening.site) and not _calls(program, inside, "reset_default_graph"):
        savers = [node for node in inside if isinstance(node, ast.Call) and program.role(node) is Role.SAVER]
        of_all = [saver for saver in savers if not argument(saver, 0, "var_list")]
        if of_all and is_kept_often(program, maker):
            raise Refusal(
                of_all[0],
                "each object has a session of its own, and this would save or restore the variables of all",
            )
        listings = [
            node for node in inside if isinstance(node, ast.Call) and program.role(node) is Role.VARIABLES
        ]
        of_all = [
            listing
            for listing in listings
            if not listing.args and not listing.keywords and _is_kept_whole(program, listing)
        ]
        of_all += [
            node for node in inside if isinstance(node, ast.Call) and _collects_from_all(program, node)
        ]
        if of_all and is_kept_often(program, maker):
            raise Refusal(
                of_all[0],
                "each object has a session of its own, and this lists the variables of all: "
                "build each under its own `tf.Graph()`",
            )
        if crossing := _run_on_another(program, inside):
            raise Refusal(
                crossing, "each object has a session of its own, and this runs one's tensor in another's"
            )
        if reuse := shared_between_calls(program, inside):
            raise Refusal(reuse, "each object has a session of its own, and all would share these variables")


def _run_on_another(program: Program, inside: list[ast.AST]) -> ast.Call | None:
    """A call such as `b.sess.run(a.weights)`, which saw b's own copy of a's variables."""
    methods = set(inside)
    for _, call in program.nodes(ast.Call):
        match call:
            case ast.Call(ast.Attribute(ast.Attribute(owner) as session, "run"), [fetch, *_]):
                keepers = {value for value in program.flow.of(owner) if isinstance(value, Instance)}
                is_theirs = any(not methods.isdisjoint(keeper.of.node.body) for keeper in keepers)
                others = [node.value for node in walk(fetch) if isinstance(node, ast.Attribute)]
                peers = {ast.dump(other) for other in others if keepers & program.flow.of(other)}
                if is_theirs and sessions_in(program.flow.of(session)) and peers - {ast.dump(owner)}:
                    return call
    return None


def _collects_from_all(program: Program, call: ast.Call) -> bool:
    """Whether a call reads a collection, and names no scope."""
    place = _SCOPE_OF_A_READER.get(program.name(call) or "")
    return place is not None and not argument(call, place, "scope")


def _is_kept_whole(program: Program, listing: ast.Call) -> bool:
    return isinstance(program.module_of(listing).parent(listing), ast.Assign | ast.Return)


def _may_own_variables(program: Program, constructor: ast.AST, inside: list[ast.AST]) -> bool:
    """Whether an object makes variables, or is given anything that may hold some."""
    taken = parameters(constructor)[1:] if isinstance(constructor, ast.FunctionDef) else []
    given = program.flow.given(taken)
    return program.makes_variables(inside) or any(
        value in _MAY_HOLD_VARIABLES or isinstance(value, Instance) for value in given
    )


# Two sessions that one scope opens


def _check_scopes(program: Program, roles: Roles) -> None:
    # For each call, the sessions that it opens, itself or through the functions that it calls.
    opened: dict[ast.AST, list[ast.Call]] = {}
    for _, site in program.calls_with(Role.SESSION):
        for call in program.calls_leading_to(site):
            opened.setdefault(call, []).append(site)
    for calls in grouped(sorted(opened, key=position), program.owner).values():
        for first, second in itertools.combinations(calls, 2):
            is_next = sessions_in(program.flow.of(first)) and position(second) > position(first)
            if is_next and _outlives(program, first, second):
                older = opened[first][0]
                if any(_shares_variables(program, roles, older, site, second) for site in opened[second]):
                    raise Refusal(second, _AT_ONCE)


def _outlives(program: Program, first: ast.AST, second: ast.AST) -> bool:
    """Whether the session that one call gives is still used after a later call."""
    module = program.module_of(first)
    statement = module.statement_of(first)
    loops = [
        outer
        for outer in module.ancestors(second)
        if isinstance(outer, LOOPS) and not is_inside(first, outer)
    ]
    if isinstance(statement, ast.With):
        return is_inside(second, statement) and (bool(loops) or not is_inside(second, statement.body[-1]))
    holders = {path_of(target) for target in targets_of(statement)} - {None}
    named = sorted(
        (node for node in module.nodes(ast.Name, ast.Attribute) if path_of(node) in holders), key=position
    )
    for node in named:
        if position(node) < end_position(statement) or program.owner(node) is not program.owner(first):
            continue
        if isinstance(getattr(node, "ctx", None), ast.Store):
            holders.discard(path_of(node))
            continue
        is_later = position(node) > end_position(second) or any(is_inside(node, loop) for loop in loops)
        if is_later and path_of(node) in holders and getattr(module.parent(node), "attr", "") != "close":
            return True
    return False


def _shares_variables(program: Program, roles: Roles, older: ast.Call, site: ast.Call, call: ast.AST) -> bool:
    """Whether the session that `call` opens at `site` would work on the variables of an older one."""
    graph, old_graph = graph_of(site), graph_of(older)
    if call is site and graph:
        text = ast.unparse(graph)
        return old_graph is not None and text == ast.unparse(old_graph) and "(" not in text
    if graph or old_graph or any(is_under_a_graph(program, node) for node in (site, call)):
        return False
    if call is site or sessions_in(program.flow.of(call)):
        return True
    if class_of(program, site) and roles.building_functions.intersection(family_of(program, site)):
        return False
    inside = program.run_by([call])
    return _sets_variables(program, inside) and not _calls(program, inside, "reset_default_graph")


# A session that starts while another waits, wherever the two were opened


def check_starts_disturb_no_one(program: Program, runs: list[Run], harmless: Collection[Run]) -> None:
    """Refuse an initialization or a restore in one session, if another goes on from where it was."""
    calls = (call for _, call in program.nodes(ast.Call))
    if len(program.calls_with(Role.SESSION)) < 2 or _calls(program, calls, *_NEW_GRAPHS):
        return
    used: dict[ast.AST, set[ast.Call]] = {run.call: sites_of(program, run) for run in runs}
    starts = dict(_starts(program, [run for run in runs if run not in harmless]))

    @functools.cache
    def reached_by(code: ast.AST) -> list[ast.AST]:
        return [node for node in program.run_by([code]) if node in used or node in starts]

    for start, own in starts.items():
        for call in program.calls_leading_to(start) if own else ():
            later = set().union(*map(reached_by, _code_after(program, call)))
            renewed = later.union(*filter(None, map(starts.get, later)))
            waiting = filter(None, map(used.get, later))
            if any(sites.isdisjoint(own) and sites.isdisjoint(renewed) for sites in waiting):
                raise Refusal(start, _AT_ONCE)


def _starts(program: Program, runs: list[Run]) -> Iterator[tuple[ast.AST, set[ast.Call]]]:
    """The calls that may set every variable, each with where its session was made."""
    for run in runs:
        if Kind.INITIALIZER in program.flow.deep(run.fetch) and not initializes_a_list(run):
            yield run.call, sites_of(program, run)
    for _, call in program.nodes(ast.Call):
        if _is_restore(program, call.func):
            sessions = sessions_in(program.flow.of(argument(call, 0, "sess")))
            # An object that keeps its session has a Saver for its own variables, or is refused for that.
            yield (
                call,
                {session.site for session in sessions if session.site and not is_kept(program, session.site)},
            )


def _code_after(program: Program, node: ast.AST) -> Iterator[ast.AST]:
    """The statements and expressions of its scope that may run after a node."""
    module, scope = program.module_of(node), program.owner(node)
    for outer in module.ancestors(node):
        if outer is scope:
            return
        if isinstance(outer, LOOPS):
            yield outer
        if isinstance(outer, ast.stmt):
            block = module.block_of(outer)
            yield from block[block.index(outer) + 1 :]
        else:
            yield from (inner for inner in children(outer) if position(inner) >= end_position(node))
