"""What a run fetches, and the form in which its caller gets that."""

from __future__ import annotations

import ast

from codemods.lift.plain.model import Body, Code, Decline, Fetch, Stage, Symbol, symbols_of
from codemods.lift.plain.source import path_of
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.values import Kind, Value, display, is_tuple

_FETCHABLE = (Kind.TENSOR, Kind.OPERATION, Kind.VARIABLE, Kind.VARIABLES, Kind.CONTAINER, Kind.SCHEDULE)


def fetch_of(
    b: Builder, call: ast.Call, node: ast.expr, value: Value
) -> tuple[Fetch, tuple[ast.expr, ...] | None]:
    leaves: list[tuple[Symbol, Value]] = []
    whole = _result(b, node, value, leaves)
    parent = b.source.parent(call)
    members = value.items if value.kind is Kind.CONTAINER and value.keys is None and value.is_traced else None
    kept_targets = None
    if isinstance(parent, ast.Expr) and value.effect:
        whole = ()
    elif members and (targets := _targets(b, parent, len(members))):
        wanted = [
            (t, m) for t, m in zip(targets, members, strict=True) if not (m.effect and path_of(t) == "_")
        ]
        if len(wanted) < len(members) and all(
            member.symbol and member.kind is Kind.TENSOR for _, member in wanted
        ):
            codes = [member.code for _, member in wanted]
            whole = codes[0] if len(codes) == 1 else display(codes, is_tuple=True)[1:-1]
            kept_targets = tuple(target for target, _ in wanted)
    spelled = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    names = _names(spelled, members if len(spelled) > 1 and members else [value], leaves)
    return Fetch(whole, tuple(symbol for symbol, _ in leaves), names, value.effect), kept_targets


def _names(
    nodes: list[ast.expr], values: list[Value] | tuple[Value, ...], leaves: list[tuple[Symbol, Value]]
) -> tuple[str, ...]:
    """What the user calls the fetches, effects first."""
    if len(nodes) == len(values) and all(isinstance(node, ast.Name | ast.Attribute) for node in nodes):
        named = [
            (getattr(node, "attr", None) or getattr(node, "id", ""), value)
            for node, value in zip(nodes, values, strict=True)
        ]
    else:
        named = [(symbol.hint.removeprefix("self."), value) for symbol, value in leaves]
    return tuple(dict.fromkeys(name for name, _ in sorted(named, key=lambda pair: not pair[1].effect)))


def _targets(b: Builder, statement: ast.AST | None, count: int) -> list[ast.expr] | None:
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=targets)]) if len(targets) == count:
            read = b.source.reads("_")
            return None if read or any(isinstance(target, ast.Starred) for target in targets) else targets
    return None


def _result(b: Builder, node: ast.expr, value: Value, leaves: list[tuple[Symbol, Value]]) -> Code:
    if value.kind is Kind.CONTAINER and not value.symbol:
        return display(
            [_result(b, node, item, leaves) for item in value.items or ()], value.keys, is_tuple(value)
        )
    if value.kind is Kind.SYMBOLIC:
        value = b.operand(value)
    if value.kind not in _FETCHABLE:
        raise Decline("something other than a tensor or an operation is fetched", node)
    if value.partial:
        raise Decline("optimizer slots are fetched", node)
    if value.kind is Kind.SCHEDULE:
        value = b.operand(value)
    if not value.symbol:
        value = _made_in_the_run(b, node, value)
    assert value.symbol
    leaves.append((value.symbol, value))
    return ("None",) if value.kind is Kind.OPERATION else value.code


def _made_in_the_run(b: Builder, node: ast.expr, value: Value) -> Value:
    """An op that is made in the call joins the body whose tensors it uses."""
    used = [
        symbol for symbol in symbols_of(value.code) if symbol.stage in (Stage.BUILD, Stage.FEED, Stage.TRACE)
    ]
    home: Body = (max(used, key=lambda symbol: symbol.time).body if used else None) or b.at.body
    settings = [
        s for s in symbols_of(value.code) if s.stage is Stage.PYTHON and s.hint not in b.imported_names
    ]
    in_expression = any(
        isinstance(each, ast.Lambda | ast.comprehension) for each in ast.walk(b.source.statement_of(node))
    )
    if value.drawn is not None or (settings and (home is not b.at.body or in_expression)):
        raise Decline("an op is made from values that change between runs", node)
    hint = getattr(getattr(node, "func", None), "attr", "value")
    with b.moved(body=home, after=frozenset()):
        made = b.define(value, hint, Stage.TRACE)
    if home is not b.at.body and made.symbol:
        b.program.steps[-1].time = made.symbol.time = max(symbol.time for symbol in used)
    return made
