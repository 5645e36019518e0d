"""What Python's own functions and containers do with the values that they are given."""

from __future__ import annotations

import ast
import sys
from typing import TYPE_CHECKING

from codemods.graph.store import calls
from codemods.graph.store.heap import ANY_ATTRIBUTE, EVERY_ATTRIBUTE, boxes, union
from codemods.graph.store.syntax import argument
from codemods.graph.store.values import (
    DATA,
    NOTHING,
    SYMBOLIC,
    Box,
    Function,
    Kind,
    Library,
    Values,
)

if TYPE_CHECKING:
    from codemods.graph.store.flow import Flow


_COPIES = {"list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "filter", "deque", "chain"}
_DICTS = {"dict", "OrderedDict", "defaultdict", "SimpleNamespace"}
_ADDS_ONE = ("append", "appendleft", "add", "insert")
_REMOVES = ("pop", "popleft", "popitem", "remove", "discard", "clear")
_MUTATORS = {*_ADDS_ONE, *_REMOVES, "setdefault", "extend", "update", "sort", "reverse"}
_PLAIN_LIBRARIES = {*sys.stdlib_module_names, "numpy", "matplotlib", "scipy", "six"}


def is_plain_library(dotted: str) -> bool:
    return dotted.partition(".")[0] in _PLAIN_LIBRARIES


def function(flow: Flow, call: ast.Call, dotted: str, arguments: calls.Arguments) -> Values:
    heap, name = flow.heap, dotted.rpartition(".")[2]
    given = [flow.of(node) for node in arguments.positional]
    every, first = union(given), next(iter(given), NOTHING)
    if not is_plain_library(dotted):
        return flow.operation(call) if flow.given(arguments.nodes) & SYMBOLIC else DATA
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
        results = union(calls.call_of(flow, call, callee, calls.Arguments([*items], [])) for callee in first)
        return heap.put(Box(call), results) if name == "map" else results | heap.iterated(every - first)
    if name in ("Thread", "Process", "Timer"):
        return _start_thread(flow, call)
    if name == "partial" and arguments.positional:
        for callee in first:
            if isinstance(callee, Function):
                calls.enter(flow, call, callee, calls.Arguments(arguments.positional[1:], arguments.keywords))
        return first
    if name in ("sum", "abs", "pow") and (heap.iterated(first) | first) & SYMBOLIC:
        return flow.operation(call)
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
        return flow.operation(call, Kind.DATA)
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
            calls.enter(flow, call, target, calls.Arguments(positional, []))
    return DATA


def method(flow: Flow, call: ast.Call, box: Box, name: str) -> Values | None:
    heap, own = flow.heap, frozenset([box])
    last = flow.of(call.args[-1]) if call.args else NOTHING
    if name in _MUTATORS:
        heap.mutations[box].add(call)
    match name:
        case _ if name in _ADDS_ONE:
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
