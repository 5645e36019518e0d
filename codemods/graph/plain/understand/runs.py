"""Records the runs of a statement. What only reads, assigns or saves variables needs no function."""

from __future__ import annotations

import ast

from codemods.graph.plain import vocabulary
from codemods.graph.plain.model import (
    Decline,
    Point,
    Run,
    symbols_of,
)
from codemods.graph.plain.understand.builder import Builder
from codemods.graph.plain.understand.changes import root_of
from codemods.graph.plain.understand.feeds import feeds_of
from codemods.graph.plain.understand.fetches import fetch_of
from codemods.graph.plain.understand.initializations import drop_initialization, is_initialization
from codemods.graph.plain.understand.sites import (
    SAVING,
    evaluate_in_run,
    fetch_and_feed,
    graph_part,
    run_calls,
)
from codemods.graph.plain.understand.values import Kind, Value


def follow(b: Builder, statement: ast.stmt) -> None:
    """Record each run of a statement that otherwise stays as it is."""
    first = len(b.program.steps)
    branches = [*statement.body[:1], *statement.orelse[:1]] if isinstance(statement, ast.If) else []
    for each in branches:
        if is_initialization(b, each):
            drop_initialization(b, each)
    for call in run_calls(b, statement):
        if getattr(call.func, "attr", "") in SAVING:
            _saving(b, call)
        else:
            _run(b, call)
    compound = hasattr(statement, "body")
    if compound:
        b.at.body.changes.append((b.now(), b.changes.of(statement)))
    if any(step.body is b.at.body for step in b.program.steps[first:]):
        b.at.body.points.append(Point(statement, b.now(), before=True))


def _run(b: Builder, call: ast.Call) -> None:
    fetch_node, feed_node = fetch_and_feed(b, call)
    if not feed_node and _assign_now(b, call, fetch_node):
        return
    receivers: set[str] = set()
    value = evaluate_in_run(b, fetch_node, receivers)
    feeds, feed_name = feeds_of(b, call, feed_node, receivers)
    if len(receivers) > 1:
        raise Decline("a run joins the graphs of several objects", call)
    kept = {node for fed in feeds.values() for node in ast.walk(fed)}
    b.program.consumed.update(node for node in ast.walk(call) if node not in kept)
    if value.kind is Kind.VARIABLE and not feeds and _keep_spelling(b, fetch_node, value):
        b.program.patches.append(b.source.replacing(call, b.source.span(fetch_node), ".numpy()"))
        return
    fetch, kept_targets = fetch_of(b, call, fetch_node, value)
    b.program.runs.append(
        Run(call, fetch, feeds, receivers.pop() if receivers else "", b.now(), feed_name, kept_targets)
    )


def _assign_now(b: Builder, call: ast.Call, fetch: ast.expr) -> bool:
    """`sess.run(rate.assign(0.1))` needs no function: outside a graph the assignment just happens."""
    if not isinstance(fetch, ast.Call) or fetch.keywords or not isinstance(b.source.parent(call), ast.Expr):
        return False
    method = vocabulary.tf_name(b.module, fetch.func)
    operands = fetch.args
    if method is None and isinstance(fetch.func, ast.Attribute):
        method, operands = fetch.func.attr, [fetch.func.value, *operands]
    if method not in vocabulary.ASSIGNS or len(operands) != 2 or graph_part(b, operands[1]):
        return False
    variable = evaluate_in_run(b, operands[0], set())
    if variable.kind is not Kind.VARIABLE or not _keep_spelling(b, operands[0], variable):
        return False
    b.program.consumed.update(set(ast.walk(call)) - set(ast.walk(operands[1])))
    spans = [b.source.span(operand) for operand in operands]
    b.program.patches.append(b.source.replacing(call, spans[0], f".{method}(", spans[1], ")"))
    return True


def _saving(b: Builder, call: ast.Call) -> None:
    assert isinstance(call.func, ast.Attribute)
    saver = evaluate_in_run(b, call.func.value, set())
    if saver.kind is not Kind.SAVER or not _keep_spelling(b, call.func.value, saver):
        raise Decline("a session is handed to something other than a Saver", call)
    listed = b.source.arguments(call)
    for argument in listed:
        node = argument.value if isinstance(argument, ast.keyword) else argument
        if b.sessions.holds(node):
            b.sessions.drop_argument(listed, argument)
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
