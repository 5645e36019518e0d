"""What a call gives and does, for the flow of values: the project's functions, and those of libraries."""

from __future__ import annotations

import ast
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from codemods.graph.store import flow as analysis
from codemods.graph.store.catalogue import EFFECT_METHODS, Role, role_of, short_name
from codemods.graph.store.heap import ANY_ATTRIBUTE, EVERY_ATTRIBUTE, boxes, lineage, union
from codemods.graph.store.syntax import argument, parameters
from codemods.graph.store.values import (
    DATA,
    INPUTS,
    NOTHING,
    SYMBOLIC,
    TENSOR,
    Box,
    Class,
    Function,
    FunctionNode,
    Instance,
    Kind,
    Library,
    Session,
    Value,
    Values,
)

if TYPE_CHECKING:
    from codemods.graph.store.flow import Flow

_COPIES = {"list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "filter", "deque", "chain"}
_DICTS = {"dict", "OrderedDict", "defaultdict", "SimpleNamespace"}
_PLAIN_LIBRARIES = {*sys.stdlib_module_names, "numpy", "matplotlib", "scipy", "six"}
_KINDS = {
    Role.PLACEHOLDER: Kind.SPEC,
    Role.INITIALIZER: Kind.INITIALIZER,
    Role.GRAPH: Kind.GRAPH,
    Role.BUILDER: Kind.BUILDER,
    Role.KERAS_INPUT: Kind.KERAS_TENSOR,
    Role.SAVER: Kind.SAVER,
    Role.WRITER: Kind.WRITER,
    Role.GLOBAL_STEP: Kind.VARIABLE,
    Role.VARIABLE: Kind.VARIABLE,
    Role.EFFECT: Kind.EFFECT,
}


@dataclass(frozen=True)
class Arguments:
    positional: list[ast.expr]
    keywords: list[ast.keyword]

    @property
    def nodes(self) -> list[ast.expr]:
        return [*self.positional, *(keyword.value for keyword in self.keywords)]


def decorated(node: FunctionNode, *decorators: str) -> bool:
    written = getattr(node, "decorator_list", ())
    return any((getattr(each, "id", None) or getattr(each, "attr", None)) in decorators for each in written)


def is_plain_library(dotted: str) -> bool:
    return dotted.partition(".")[0] in _PLAIN_LIBRARIES


def evaluate(flow: Flow, call: ast.Call) -> Values:
    arguments = Arguments(call.args, call.keywords)
    for node in arguments.nodes:
        flow.evaluate(node)
    func = call.func
    if isinstance(func, ast.Attribute) and _is_super(func.value):
        return _super_call(flow, call, func.attr)
    callees = flow.evaluate(func)
    if isinstance(func, ast.Call) and flow.module.resolve(func.func) == "builtins.type":
        # `type(outputs)(...)` makes a container like the one that it was given.
        return flow.heap.put(Box(call), flow.heap.iterated(union(map(flow.of, call.args))))
    found = NOTHING
    if isinstance(func, ast.Attribute) and func.attr == "run" and flow.of(func.value) <= DATA:
        return DATA
    if isinstance(func, ast.Attribute):
        receivers = {_as_library_object(flow, each, func.attr) for each in flow.of(func.value)}
        results = [_method(flow, call, receiver, func.attr) for receiver in receivers]
        found = union(result for result in results if result is not None)
        if any(result is not None for result in results):
            callees = frozenset(each for each in callees if not isinstance(each, Kind))
    elif not callees and flow.is_settled:
        callees = DATA
    if (
        not callees
        and not found
        and flow.is_settled
        and not any(boxes(flow.of(getattr(func, "value", None))))
    ):
        callees = DATA
    given = _given(flow, arguments)
    is_known = any(isinstance(each, Function | Class | Instance | Library) for each in callees)
    if given & SYMBOLIC and (is_known or not flow.is_settled):
        # A default of None is no callee, and until the flow has settled the real one may yet arrive.
        callees -= DATA
    if flow.module.resolve(func) is None and not given & (SYMBOLIC | INPUTS):
        # A dict of settings mixes `tf.tanh` up with its other values. With no tensor, this is one of those.
        ops = {
            each for each in callees if isinstance(each, Library) and role_of(each.dotted) is Role.OPERATION
        }
        callees -= ops if callees != ops or not flow.is_settled else set()
    if any(isinstance(each, Function) for each in callees):
        callees -= {each for each in callees if isinstance(each, Library) and not role_of(each.dotted)}
    return found | union(_call(flow, call, callee, arguments) for callee in callees)


def _is_super(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) == "super"


def _super_call(flow: Flow, call: ast.Call, name: str) -> Values:
    owner = flow.module.enclosing(call, ast.ClassDef)
    method = flow.module.enclosing(call, ast.FunctionDef)
    if not owner or not method or not parameters(method):
        return DATA
    bases = lineage(Class(flow.module, owner))[1:]
    selves = [
        each for each in flow.heap.read((method, parameters(method)[0].arg)) if isinstance(each, Instance)
    ]
    callees = union(flow.member(call, bases, name, instance) for instance in selves)
    arguments = Arguments(call.args, call.keywords)
    return union(_call(flow, call, each, arguments) for each in callees or (DATA if flow.is_settled else ()))


def _as_library_object(flow: Flow, value: Value, name: str) -> Value:
    """An object whose method comes from a TensorFlow base class acts as that class's objects do."""
    if isinstance(value, Instance) and (base := analysis.library_base(value.of)):
        is_own = any(
            name in cls.module.index.bindings and cls.node in cls.module.index.bindings[name]
            for cls in lineage(value.of)
        )
        return value if is_own or flow.heap.read((value, name)) else base
    return value


def _given(flow: Flow, arguments: Arguments) -> Values:
    return flow.heap.deep(union(map(flow.of, arguments.nodes)))


def _call(flow: Flow, call: ast.Call, callee: Value, arguments: Arguments) -> Values:
    match callee:
        case Function():
            return _enter(flow, call, callee, arguments)
        case Class():
            for init in flow.member(call, lineage(callee), "__init__", Instance(callee)):
                _call(flow, call, init, arguments)
            return frozenset([Instance(callee)])
        case Instance(cls):
            if own := flow.member(call, lineage(cls), "__call__", callee):
                return union(_call(flow, call, each, arguments) for each in own)
            for method in flow.member(call, lineage(cls), "call", callee):
                if isinstance(method, Function):
                    flow.callees[call].add(method)
            return _call(flow, call, analysis.library_base(cls) or Kind.DATA, arguments)
        case Library(dotted):
            role = role_of(dotted)
            return _tensorflow(flow, call, dotted, role) if role else _library(flow, call, dotted, arguments)
        case Kind.BUILDER:
            return _operation(flow, call)
        case Kind.KERAS if not _given(flow, arguments) & SYMBOLIC:
            return (
                frozenset([Kind.KERAS_TENSOR])
                if flow.is_settled or _given(flow, arguments) & INPUTS
                else NOTHING
            )
    return _operation(flow, call) if _given(flow, arguments) & SYMBOLIC else DATA


def _operation(flow: Flow, node: ast.AST, kind: Kind = Kind.TENSOR) -> Values:
    flow.operations.add(node)
    return frozenset([kind])


def _enter(flow: Flow, call: ast.Call, callee: Function, arguments: Arguments) -> Values:
    """Hand the arguments to a function of the project, and take its result."""
    flow.callees[call].add(callee)
    heap, signature = flow.heap, callee.node.args
    remaining = [*signature.posonlyargs, *signature.args][callee.is_bound :]
    by_name = {each.arg: each for each in parameters(callee.node)}

    def give(node: ast.expr, values: Values, parameter: ast.arg | None) -> None:
        if parameter is None:
            return
        if call in flow.traced and Kind.SPEC in heap.deep(values):
            values = _as_tensors(flow, node, values)
        flow.parameters_given[node].add(parameter)
        if parameter in (signature.vararg, signature.kwarg):
            heap.put(Box(parameter, is_dict=parameter is signature.kwarg), values)
        else:
            heap.add((callee.node, parameter.arg), values)

    for node in arguments.positional:
        if isinstance(node, ast.Starred):
            for parameter in (*remaining, signature.vararg):
                give(node, flow.of(node), parameter)
        else:
            give(node, flow.of(node), remaining.pop(0) if remaining else signature.vararg)
    for keyword in arguments.keywords:
        values = flow.of(keyword.value)
        if keyword.arg:
            give(keyword.value, values, by_name.get(keyword.arg, signature.kwarg))
        else:
            for parameter in (*remaining, *signature.kwonlyargs, signature.kwarg):
                give(keyword.value, heap.items(values, parameter and parameter.arg), parameter)
    return heap.read(callee.node)


def _as_tensors(flow: Flow, node: ast.AST, values: Values) -> Values:
    with_specs = frozenset(box for box in boxes(values) if Kind.SPEC in flow.heap.deep(frozenset([box])))
    found = values - with_specs - {Kind.SPEC} | (TENSOR if Kind.SPEC in values else NOTHING)
    for box in boxes(with_specs):
        copy = Box(node, box.is_dict, level=-1)
        found |= flow.heap.put(copy, flow.heap.items(with_specs) - {Kind.SPEC} | TENSOR)
    return found


def _tensorflow(flow: Flow, call: ast.Call, dotted: str, role: Role) -> Values:
    given = _given(flow, Arguments(call.args, call.keywords))
    _note_collections(flow, call, dotted, given)
    match role:
        case Role.SESSION | Role.DEFAULT_SESSION:
            return frozenset([Session(call if role is Role.SESSION else None)])
        case Role.HOST if short_name(dotted) == "nest.flatten":
            return flow.heap.put(Box(call), frozenset(each for each in given if not isinstance(each, Box)))
        case Role.HOST if short_name(dotted) == "make_template":
            return flow.of(argument(call, 1, "func_"))
        case Role.PLACEHOLDER if ("default" in dotted and given & SYMBOLIC) or _is_operand(flow, call):
            flow.inline_placeholders.add(call)
            return _operation(flow, call)
        case Role.PLACEHOLDER if (
            "default" in dotted and not flow.is_settled and not all(map(flow.of, call.args[:1]))
        ):
            return NOTHING
        case Role.KERAS_FUNCTION:
            return _operation(flow, call, Kind.DATA)
        case Role.HOST | Role.SET_SESSION:
            return DATA
        case Role.VARIABLES | Role.COLLECTION:
            key = ast.unparse(argument(call, 0, "key") or call).upper()
            is_variables = role is Role.VARIABLES or "VARIABLES" in key
            held = (
                frozenset([Kind.VARIABLE])
                if is_variables
                else flow.heap.read((Role.COLLECTION, key)) | TENSOR
            )
            return flow.heap.put(Box(call), held)
        case Role.KERAS:
            is_function = dotted.rpartition(".")[2].islower() and ".layers." in dotted
            return (
                _call(flow, call, Kind.KERAS, Arguments(call.args, []))
                if is_function
                else frozenset([Kind.KERAS])
            )
        case Role.EFFECT if Kind.INITIALIZER in given:
            return flow.heap.put(Box(call), given)
        case Role.VARIABLE | Role.EFFECT:
            return _operation(flow, call, _KINDS[role])
        case Role.OPERATION if (
            Kind.KERAS_TENSOR in given and not given & SYMBOLIC and call not in flow.traced
        ):
            flow.keras_operations.add(call)
            return frozenset([Kind.KERAS_TENSOR])
        case Role.OPERATION if flow.is_settled or all(flow.of(each) for each in call.args):
            return _operation(flow, call)
    return frozenset([_KINDS[role]]) if role in _KINDS else NOTHING


def _note_collections(flow: Flow, call: ast.Call, dotted: str, given: Values) -> None:
    """A collection of the project's own holds tensors, unless we see variables go into it."""
    keys = [
        key for each in call.keywords if each.arg == "collections" for key in getattr(each.value, "elts", ())
    ]
    if dotted.endswith(".add_to_collection") and Kind.VARIABLE in given:
        keys += call.args[:1]
    for key in keys:
        flow.heap.add((Role.COLLECTION, ast.unparse(key).upper()), [Kind.VARIABLE])


def _is_operand(flow: Flow, call: ast.Call) -> bool:
    user = flow.module.parent(call)
    user = flow.module.parent(user) if isinstance(user, ast.keyword) else user
    if isinstance(user, ast.Call):
        return role_of(flow.module.resolve(user.func)) in (Role.OPERATION, Role.EFFECT)
    return isinstance(user, ast.BinOp | ast.UnaryOp | ast.Subscript)


def _library(flow: Flow, call: ast.Call, dotted: str, arguments: Arguments) -> Values:
    heap, name = flow.heap, dotted.rpartition(".")[2]
    given = [flow.of(node) for node in arguments.positional]
    every, first = union(given), next(iter(given), NOTHING)
    if not is_plain_library(dotted):
        return _operation(flow, call) if _given(flow, arguments) & SYMBOLIC else DATA
    if dotted.startswith(("numpy.", "matplotlib.", "scipy.")):
        return DATA
    if name in _COPIES:
        return heap.put(Box(call), heap.iterated(every))
    if name in _DICTS:
        box, pairs = Box(call, is_dict=True), heap.items(frozenset(b for b in boxes(first) if not b.is_dict))
        for keyword in arguments.keywords:
            values = flow.of(keyword.value)
            heap.put(box, *((values, keyword.arg) if keyword.arg else (heap.items(values),)))
        heap.put_keys(box, heap.keys(first) | heap.items(pairs, 0))
        copied = heap.items(frozenset(each for each in boxes(first) if each.is_dict))
        return heap.put(box, copied | heap.items(pairs, 1))
    if name in ("zip", "enumerate"):
        is_exact = not any(isinstance(node, ast.Starred) for node in arguments.positional)
        for index, column in enumerate([DATA, first] if name == "enumerate" else given):
            heap.put(Box(call, level=1), heap.iterated(column), *([index] if is_exact else []))
        return heap.put(Box(call), frozenset([Box(call, level=1)]))
    if name in ("map", "reduce") and arguments.positional:
        items = [ast.Starred(node, ast.Load()) for node in arguments.positional[1:]]
        flow.values.update((item, heap.iterated(flow.of(item.value))) for item in items)
        results = union(_call(flow, call, callee, Arguments([*items], [])) for callee in first)
        return heap.put(Box(call), results) if name == "map" else results | heap.iterated(every - first)
    if name in ("Thread", "Process", "Timer"):
        return _start_thread(flow, call)
    if name == "partial" and arguments.positional:
        for callee in first:
            if isinstance(callee, Function):
                _enter(flow, call, callee, Arguments(arguments.positional[1:], arguments.keywords))
        return first
    if name in ("sum", "abs", "pow") and (heap.iterated(first) | first) & SYMBOLIC:
        return _operation(flow, call)
    if name in ("next", "max", "min"):
        return heap.iterated(first) | DATA
    if name in ("copy", "deepcopy"):
        return first
    if name == "getattr" and isinstance(key := argument(call, 1, ""), ast.Constant):
        return union(flow.attribute(call, owner, str(key.value)) for owner in first) | DATA
    if name == "getattr":
        return union(heap.read((owner, EVERY_ATTRIBUTE)) for owner in first) | DATA
    if name == "setattr" and len(given) == 3:
        for owner in first if heap.deep(given[2]) & SYMBOLIC else ():
            heap.add((owner, ANY_ATTRIBUTE), given[2])
            heap.add((owner, EVERY_ATTRIBUTE), given[2])
    if name == "isinstance" and Kind.SPEC in first and "Tensor" in ast.unparse(call):
        return _operation(flow, call, Kind.DATA)
    if name in ("namedtuple", "NamedTuple"):
        return frozenset([Library("collections.record")])
    if name == "record":
        return heap.put(Box(call), union(flow.of(node) for node in arguments.nodes))
    return DATA


def _start_thread(flow: Flow, call: ast.Call) -> Values:
    packed = argument(call, 3, "args")
    positional = packed.elts if isinstance(packed, ast.Tuple | ast.List) else []
    for target in flow.of(argument(call, 1, "target")):
        if isinstance(target, Function):
            flow.thread_targets.add(target.node)
            _enter(flow, call, target, Arguments(positional, []))
    return DATA


def _method(flow: Flow, call: ast.Call, receiver: Value, name: str) -> Values | None:
    """The result of a library object's method. None if the receiver is no such object."""
    match receiver:
        case Box():
            return _container_method(flow, call, receiver, name)
        case Kind.GRAPH if name == "get_tensor_by_name":
            return TENSOR
        case Kind.GRAPH if name.startswith("get_collection"):
            return _tensorflow(flow, call, name, Role.COLLECTION)
        case Session() | Kind.GRAPH:
            return frozenset([receiver]) if name == "as_default" else DATA
        case Kind.SAVER | Kind.WRITER | Kind.INITIALIZER | Kind.KERAS_TENSOR:
            return DATA
        case Kind.TENSOR | Kind.EFFECT | Kind.VARIABLE | Kind.SPEC if name in (
            "eval",
            "run",
            "load",
            "get_shape",
        ):
            return DATA
        case Kind.TENSOR | Kind.EFFECT | Kind.VARIABLE | Kind.SPEC if hasattr(dict, name) or hasattr(
            list, name
        ):
            # The same parameter takes a tensor in one call and a container in another.
            return NOTHING
        case Kind.BUILDER if name in ("average", "get_slot"):
            return frozenset([Kind.VARIABLE])
        case Kind.BUILDER if name == "variables":
            return flow.heap.put(Box(call), frozenset([Kind.VARIABLE]))
        case Kind.BUILDER if name == "compute_gradients":
            flow.operations.add(call)
            flow.heap.put(Box(call, level=1), TENSOR, 0)
            return flow.heap.put(Box(call), flow.heap.put(Box(call, level=1), frozenset([Kind.VARIABLE]), 1))
        case Kind.TENSOR | Kind.EFFECT | Kind.VARIABLE | Kind.SPEC | Kind.BUILDER:
            return _operation(flow, call, Kind.EFFECT if EFFECT_METHODS.fullmatch(name) else Kind.TENSOR)
        case Kind.KERAS if name in ("get_updates", "apply_gradients"):
            return _operation(flow, call, Kind.EFFECT)
        case Kind.KERAS if name == "get_layer":
            return frozenset([Kind.KERAS])
    return None


def _container_method(flow: Flow, call: ast.Call, box: Box, name: str) -> Values | None:
    heap, own = flow.heap, frozenset([box])
    last = flow.of(call.args[-1]) if call.args else NOTHING
    if name in (
        "append",
        "add",
        "insert",
        "setdefault",
        "extend",
        "update",
        "pop",
        "remove",
        "clear",
        "sort",
        "reverse",
    ):
        heap.mutations[box].add(call)
    match name:
        case "append" | "add" | "insert":
            heap.put(box, last)
        case "extend" | "update":
            heap.put(box, union([heap.items(last), *(flow.of(each.value) for each in call.keywords)]))
            heap.put_keys(box, heap.keys(last))
        case "setdefault":
            heap.put(box, last)
            return heap.items(own)
        case "get" | "pop":
            return heap.items(own) | (last if len(call.args) > 1 else NOTHING)
        case "copy":
            return own
        case "values":
            return heap.put(Box(call), heap.items(own))
        case "keys":
            return heap.put(Box(call), heap.keys(own))
        case "items":
            heap.put(Box(call, level=1), heap.keys(own), 0)
            return heap.put(Box(call), heap.put(Box(call, level=1), heap.items(own), 1))
    return DATA
