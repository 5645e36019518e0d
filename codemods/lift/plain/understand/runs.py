"""Records the runs of a statement, and takes the session out of a Saver's calls."""

from __future__ import annotations

import ast

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline, Point, Run, symbols_of
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.changes import root_of
from codemods.lift.plain.understand.feeds import feeds_of
from codemods.lift.plain.understand.fetches import fetch_of
from codemods.lift.plain.understand.initializations import drop_initialization, is_initialization
from codemods.lift.plain.understand.sites import (
    evaluate_in_run,
    fetch_and_feed,
    graph_part,
    run_calls,
)
from codemods.lift.plain.understand.values import Kind, Value
from codemods.lift.syntax import value_of


def follow(b: Builder, statement: ast.stmt) -> None:
    """Record each run of a statement that otherwise stays as it is."""
    first = len(b.program.steps)
    branches = [*statement.body[:1], *statement.orelse[:1]] if isinstance(statement, ast.If) else []
    for each in branches:
        if is_initialization(b, each):
            drop_initialization(b, each)
    for call in run_calls(b, statement):
        if getattr(call.func, "attr", "") in vocabulary.SAVING:
            _saving(b, call, statement)
        else:
            _run(b, call)
    compound = hasattr(statement, "body")
    if compound:
        b.at.body.changes.append((b.now(), b.changes.of(statement)))
    if any(step.body is b.at.body for step in b.program.steps[first:]):
        b.at.body.points.append(Point(statement, b.now(), before=True))


def _run(b: Builder, call: ast.Call) -> None:
    fetch_node, feed_node = fetch_and_feed(b, call)
    receivers: set[str] = set()
    value = evaluate_in_run(b, fetch_node, receivers)
    feeds, whole_feed = feeds_of(b, call, feed_node, receivers)
    if len(receivers) > 1:
        raise Decline("a run joins the graphs of several objects", call)
    kept = {node for fed in feeds.values() for node in ast.walk(fed)}
    b.program.consumed.update(node for node in ast.walk(call) if node not in kept)
    fetch, kept_targets = fetch_of(b, call, fetch_node, value)
    b.program.runs.append(
        Run(call, fetch, feeds, receivers.pop() if receivers else "", b.now(), whole_feed, kept_targets)
    )


def _saving(b: Builder, call: ast.Call, statement: ast.stmt) -> None:
    assert isinstance(call.func, ast.Attribute)
    node = call.func.value
    made_here = isinstance(node, ast.Call) and not hasattr(statement, "body")
    saver = b.evaluate(b, node) if made_here else evaluate_in_run(b, node, set())
    if saver.kind is not Kind.SAVER or not (made_here or _keep_spelling(b, node, saver)):
        raise Decline("a session is handed to something other than a Saver", call)
    if made_here:
        b.program.consume(node)
        b.program.patches.append(b.source.replacing(node, *saver.code))
    listed = b.source.arguments(call)
    for argument in listed:
        node = value_of(argument)
        if b.sessions.holds(node):
            b.sessions.drop_arguments(listed, [argument])
        elif graph_part(b, node) is node:
            step = evaluate_in_run(b, node, set())
            if step.kind is not Kind.VARIABLE or not _keep_spelling(b, node, step):
                raise Decline("a checkpoint is numbered by a tensor", node)


def _keep_spelling(b: Builder, node: ast.expr, value: Value) -> bool:
    """Let `node` stay in the output, if it spells a built object by the name that it will have."""
    symbols = set(symbols_of(value.code))
    named = f"self.{node.attr}" if isinstance(node, ast.Attribute) else root_of(node)
    if value.is_traced or len(symbols) != 1 or (symbol := symbols.pop()).hint != named:
        return False
    if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant):
        return False
    symbol.pinned = True
    b.program.pinned.append(symbol)
    b.program.consume(node)
    return True
