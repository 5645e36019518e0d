"""Finds the tensors that a program hands to code which only keeps them, to fetch or export them later.

    train = function([x], loss, updates=[train_op])
    logger.export(inputs={"x": x}, outputs={"y": y})

Such code stays. Each call of it gets a traced function, and passes that function's outputs.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from codemods.analysis.syntax import argument, walk
from codemods.lift.nodes import argument_values, is_self, parameters, position, user_of
from codemods.lift.refusal import Refusal
from codemods.lift.sessions.runs import Run
from codemods.lift.values.calls import is_plain_library
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import SYMBOLIC, Kind, boxes
from codemods.lift.values.program import Program, sessions_in

SAVE, LOAD = "saved_model.simple_save", "saved_model.loader.load"
_TENSORS = {Kind.TENSOR, Kind.EFFECT}


@dataclass
class Kept:
    # For each call that hands tensors over, the arguments that hold them.
    handovers: dict[ast.Call, list[ast.expr]] = field(default_factory=dict)
    # The calls that group outputs, and those that look one up in a loaded model.
    groups: list[ast.Call] = field(default_factory=list)
    lookups: list[ast.Call] = field(default_factory=list)

    @property
    def deferred(self) -> set[ast.AST]:
        return {*self.groups, *self.lookups, *(node for nodes in self.handovers.values() for node in nodes)}


def find_kept(program: Program) -> Kept:
    kept, in_keepers = Kept(lookups=list(_lookups(program))), set[ast.AST]()
    for _, cls in program.nodes(ast.ClassDef):
        methods = [part for part in cls.body if isinstance(part, ast.FunctionDef)]
        storing = [method for method in methods if _stores_its_argument(program, method)]
        if storing and all(_only_carries(program, method) for method in methods):
            keepers = _with_forwarders(program, storing)
            sinks = list(_sinks(program, cls))
            handovers = _handovers(program, keepers)
            if len(sinks) == 1 and _needs_outputs(program, sinks[0], handovers, keepers):
                kept.handovers |= handovers
                in_keepers.update(node for function in (*methods, *keepers) for node in walk(function))
    for _, call in program.nodes(ast.Call):
        if call in in_keepers and program.name(call) == "group":
            kept.groups.append(call)
        elif (
            call not in in_keepers
            and program.name(call) == SAVE
            and (outputs := argument(call, 3, "outputs"))
        ):
            kept.handovers[call] = [outputs]
    return kept


def _lookups(program: Program) -> Iterator[ast.Call]:
    """A name that was written down beside a SavedModel is of its signature. One in the source may be any."""
    loading = {program.owner(call) for _, call in program.nodes(ast.Call) if program.name(call) == LOAD}
    for _, call in program.nodes(ast.Call) if loading else ():
        match call:
            case ast.Call(ast.Attribute(graph, "get_tensor_by_name"), [ast.Name()]):
                if Kind.GRAPH in program.flow.of(graph) and program.owner(call) in loading:
                    yield call


def _carried(program: Program, function: ast.FunctionDef) -> list[ast.arg]:
    return [own for own in parameters(function) if program.flow.deep(own) & _TENSORS]


def _stores_its_argument(program: Program, method: ast.FunctionDef) -> bool:
    return bool(_carried(program, method)) and any(
        isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and is_self(method, node.value)
        and program.flow.deep(node) & _TENSORS
        for node in walk(method)
    )


def _only_carries(program: Program, function: ast.FunctionDef) -> bool:
    """Whether a function makes no tensor but groups, and has none but those of its arguments and object."""
    flow, module = program.flow, program.module_of(function)
    for node in walk(function):
        if not flow.of(node) & _TENSORS and not (flow.deep(node) & _TENSORS and _is_a_source(node)):
            continue
        if node in flow.operations and not isinstance(node, ast.Subscript) and program.name(node) != "group":
            return False
        if isinstance(node, ast.Name) and module.bindings(node)[0].scope is module.tree:
            return False
        is_foreign = isinstance(node, ast.Attribute) and not is_self(function, node.value)
        if program.callees(node) or (is_foreign and not flow.deep(getattr(node, "value", None)) & _TENSORS):
            return False
    return True


def _is_a_source(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute | ast.Call)


def _with_forwarders(program: Program, storing: list[ast.FunctionDef]) -> list[ast.FunctionDef]:
    """The methods, and the functions that do nothing with their tensors but pass them on to those."""
    found = list(storing)
    for function in found:
        for caller in map(program.owner, program.call_sites.get(function, ())):
            if not isinstance(caller, ast.FunctionDef) or caller in found:
                continue
            if _carried(program, caller) and _only_carries(program, caller):
                found.append(caller)
    return found


def _sinks(program: Program, cls: ast.ClassDef) -> Iterator[ast.Call]:
    """The runs and exports in a class."""
    for call in walk(cls):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            receivers = program.flow.of(call.func.value)
            is_a_run = call.func.attr in ("run", "eval") and (sessions_in(receivers) or receivers & _TENSORS)
            if is_a_run or program.name(call) == SAVE:
                yield call


def _handovers(program: Program, keepers: list[ast.FunctionDef]) -> dict[ast.Call, list[ast.expr]]:
    carried = {parameter for function in keepers for parameter in _carried(program, function)}
    calls = {call for function in keepers for call in program.call_sites.get(function, ())}
    found = {}
    for call in sorted(calls, key=position):
        if isinstance(call, ast.Call) and program.owner(call) not in keepers:
            given = [node for node in argument_values(call) if program.flow.parameters_given[node] & carried]
            if nodes := [node for node in given if program.flow.deep(node) & SYMBOLIC]:
                found[call] = nodes
    return found


def _needs_outputs(
    program: Program,
    sink: ast.Call,
    handovers: dict[ast.Call, list[ast.expr]],
    keepers: list[ast.FunctionDef],
) -> bool:
    """One object that is given plain tensors can take them as blocks. Updates must all be fetched."""
    flow = program.flow
    if any(isinstance(node, ast.Starred) for nodes in handovers.values() for node in nodes):
        return False
    updates = [node for nodes in handovers.values() for node in nodes if Kind.EFFECT in flow.deep(node)]
    if program.name(sink) == SAVE:
        return not updates
    fetch = argument(sink, 0, "fetches")
    if fetch is None or not flow.deep(fetch) & _TENSORS:
        return False
    taken = {parameter for node in updates for parameter in flow.parameters_given[node]}
    are_fetched = all(_is_always_fetched(program, parameter, fetch, keepers) for parameter in taken)
    return are_fetched and (bool(updates) or len(handovers) > 1 or len(keepers) > 1)


def _is_always_fetched(
    program: Program, parameter: ast.arg, fetch: ast.expr, keepers: list[ast.FunctionDef]
) -> bool:
    """Whether all of an argument is in `fetch`, on each way that any other argument takes to it."""
    function = program.module_of(parameter).scope_of(parameter)
    assert isinstance(function, ast.FunctionDef)
    holders = _holders(program, function, parameter.arg)
    calls = [call for call in walk(function) if program.callees(call).intersection(keepers)]
    for call in calls:
        assert isinstance(call, ast.Call)
        given = [node for node in argument_values(call) if _holds_all(program, node, holders)]
        taken = [own for node in given for own in program.flow.parameters_given[node] if own is not parameter]
        if not any(_is_always_fetched(program, own, fetch, keepers) for own in taken):
            return False
    return bool(calls) or _holds_all(program, fetch, {name for name in holders if "." in name})


def _holders(program: Program, function: ast.FunctionDef, name: str) -> set[str]:
    """The variables and attributes that surely hold all that a parameter was given, and nothing else sets."""
    holders = {name}
    is_constructor = function.name == "__init__"
    scope = program.module_of(function).parent(function) if is_constructor else function
    others = [
        node
        for node in walk(scope or function)
        if isinstance(getattr(node, "ctx", None), ast.Store)
        and (isinstance(node, ast.Attribute) or program.owner(node) is function)
    ]
    for statement in function.body:
        match statement:
            case ast.Assign([ast.Name() | ast.Attribute() as target], value):
                if _holds_all(program, value, holders):
                    holders.add(ast.unparse(target))
                    others.remove(target)
    return set() if holders.intersection(map(ast.unparse, others)) else holders


def _holds_all(program: Program, node: ast.expr, holders: set[str]) -> bool:
    flow = program.flow
    if any(map(flow.changes, boxes(flow.of(node)))):
        return False
    match node:
        case ast.List(parts) | ast.Tuple(parts) | ast.Dict(_, parts):
            pass
        case ast.BinOp(left, ast.Add(), right):
            parts = [left, right]
        case ast.Starred(inner) | ast.BoolOp(ast.Or(), [inner, *_]):
            parts = [inner]
        case ast.Call(_, parts) if program.name(node) == "group" or program.libraries(node) in _COPIES:
            pass
        case _:
            return ast.unparse(node) in holders
    return any(_holds_all(program, part, holders) for part in parts)


_COPIES = (["builtins.list"], ["builtins.tuple"])


def misused_outputs(program: Program) -> Iterator[Refusal]:
    """An output can be kept, named, grouped, fetched and exported. It is no tensor."""
    flow = program.flow
    for module, node in program.nodes(ast.Name, ast.Attribute, ast.Subscript, ast.Call):
        if Kind.OUTPUT not in flow.deep(node) or isinstance(getattr(node, "ctx", None), ast.Store):
            continue
        user, is_bare = user_of(module, node), Kind.OUTPUT in flow.of(node)
        if isinstance(user, ast.Call) and user.func is not node:
            libraries = program.libraries(user)
            is_known = program.name(user) in (SAVE, "group") or all(map(is_plain_library, libraries))
            is_misused = not is_known and program.role(user) is not Role.HOST
        elif isinstance(user, ast.Attribute):
            is_misused = is_bare and user.attr not in ("name", "keys", "values", "items")
        else:
            is_computed = isinstance(user, ast.BinOp | ast.UnaryOp | ast.Subscript | ast.AugAssign)
            is_key = isinstance(user, ast.Subscript) and user.slice is node
            is_misused = is_computed and not is_key and flow.of(node) == {Kind.OUTPUT}
        if is_misused:
            yield Refusal(
                node,
                f"`{ast.unparse(node)}` is kept to be fetched or exported, and is also computed with: "
                "compute that before it is handed over",
            )


def fed_outputs(program: Program, runs: list[Run]) -> Iterator[Refusal]:
    """Only the inputs of a loaded model are both kept and fed."""
    if any(program.name(call) == LOAD for _, call in program.nodes(ast.Call)):
        return
    flow = program.flow
    for run in runs:
        if run.feed and Kind.OUTPUT in flow.within(flow.keys(flow.of(run.feed))):
            yield Refusal(
                run.feed,
                "a tensor that is no placeholder may be fed here, by a key that is only known at run time: "
                "write that run with its own `feed_dict`",
            )
