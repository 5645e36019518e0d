"""Tells where code touches the graph, and which calls are runs."""

from __future__ import annotations

import ast
from collections.abc import Container

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline
from codemods.lift.plain.source import own_nodes, path_of
from codemods.lift.plain.understand import helpers
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.values import Kind, Value
from codemods.lift.plain.vocabulary import SAVING
from codemods.lift.syntax import value_of


def graph_part(b: Builder, node: ast.AST, but: Container[ast.AST] = ()) -> ast.AST | None:
    """A node under `node` that belongs to the graph and has not been dealt with."""
    for each in own_nodes(node):
        if each in b.program.consumed or each in but:
            continue
        if isinstance(each, ast.Call) and helpers.builds_for(b, each):
            return each
        if not isinstance(each, ast.Name | ast.Attribute) or not isinstance(each.ctx, ast.Load):
            continue
        if (
            _is_the_graphs(b, each)
            or b.sessions.holds(each)
            or ((known := b.known(each)) and not known.is_plain)
        ):
            return each
        if isinstance(each, ast.Attribute) and is_of_an_instance(b, each):
            return each
    return None


def _is_the_graphs(b: Builder, node: ast.expr) -> bool:
    """An op that is only passed on, as an activation is, is plain Python."""
    name = b.tensorflow_names.get(node)
    return name is not None and (not vocabulary.is_op(name) or b.source.is_called(node))


def is_of_an_instance(b: Builder, node: ast.Attribute) -> bool:
    if path_of(node) or all(value.is_plain for value in helpers.attributes_named(b, node.attr)):
        return False
    return not b.module.resolve(node) and not helpers.is_foreign(b, node.value)


def run_calls(b: Builder, statement: ast.stmt) -> list[ast.Call]:
    calls = [node for node in own_nodes(statement) if isinstance(node, ast.Call) and b.calls.is_run(node)]
    return [call for call in calls if graph_part(b, call.func) or getattr(call.func, "attr", "") in SAVING]


def fetch_and_feed(b: Builder, call: ast.Call) -> tuple[ast.expr, ast.expr | None]:
    assert isinstance(call.func, ast.Attribute)
    on_session = b.sessions.holds(call.func.value)
    nodes = (
        Call(call, call.func.attr, {}).bind("fetches feed_dict" if on_session else "feed_dict session").nodes
    )
    given = {name: value_of(node) for name, node in nodes.items()}
    if (on_session and "fetches" not in given) or (
        "session" in given and not b.sessions.holds(given["session"])
    ):
        raise Decline("this run is not understood", call)
    return given["fetches"] if on_session else call.func.value, given.get("feed_dict")


def graph_side(b: Builder, call: ast.Call) -> list[ast.expr]:
    """The parts of a run that name the graph's side: the fetches and the keys of the feed."""
    if getattr(call.func, "attr", "") in SAVING:
        return [call]
    fetch, feed = fetch_and_feed(b, call)
    return [fetch, *filter(None, getattr(feed, "keys", ()))]


def evaluate_in_run(b: Builder, node: ast.expr, receivers: set[str]) -> Value:
    receivers.update(
        "self"
        for each in ast.walk(node)
        if isinstance(each, ast.Attribute) and path_of(each) and not _is_receiver(b, each)
    )
    with b.moved(guarded=True, receivers=receivers, after=frozenset()):
        value = b.evaluate(b, node)
    return b.operand(value) if value.kind is Kind.SYMBOLIC else value


def _is_receiver(b: Builder, node: ast.Attribute) -> bool:
    parent = b.source.parent(node)
    return isinstance(parent, ast.Attribute) and is_of_an_instance(b, parent)
