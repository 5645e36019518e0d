"""What a run feeds: a dict that is written out, in the call or under a name."""

from __future__ import annotations

import ast

from codemods.graph.plain.model import (
    Decline,
    Stage,
    Symbol,
)
from codemods.graph.plain.understand.builder import Builder
from codemods.graph.plain.understand.sites import evaluate_in_run, fetch_and_feed


def feeds_of(
    b: Builder, call: ast.Call, node: ast.expr | None, receivers: set[str]
) -> tuple[dict[Symbol, ast.expr], str | None]:
    if node is None or (isinstance(node, ast.Constant) and node.value is None):
        return {}, None
    if isinstance(node, ast.Dict):
        return _keys(b, node, receivers), None
    if not isinstance(node, ast.Name):
        raise Decline("the feed is not a dict that is written out", node)
    assignment = _reaching_assignment(b, node)
    assert isinstance(assignment.value, ast.Dict)
    feeds = _keys(b, assignment.value, receivers)
    statement = b.source.statement_of(call)
    block = b.module.block_of(statement)
    follows = assignment in block and block.index(statement) == block.index(assignment) + 1
    others = [use for use in _uses(b, node) if use is not node and _reaching_assignment(b, use) is assignment]
    if follows and not others and getattr(statement, "value", None) is call:
        b.program.replaced.add(assignment)
        b.program.consumed.update([*assignment.targets, assignment.value])
        return feeds, None
    b.program.feed_keys |= {key: feed for key, feed in zip(assignment.value.keys, feeds, strict=True) if key}
    return feeds, node.id


def _keys(b: Builder, node: ast.Dict, receivers: set[str]) -> dict[Symbol, ast.expr]:
    feeds = {}
    for key, fed in zip(node.keys, node.values, strict=True):
        symbol = evaluate_in_run(b, key, receivers).symbol if key else None
        if key is None or symbol is None or symbol.stage is not Stage.FEED or symbol in feeds:
            raise Decline("something other than a placeholder is fed", node)
        b.program.consume(key)
        feeds[symbol] = fed
    return feeds


def _uses(b: Builder, name: ast.Name) -> list[ast.Name]:
    found = b.source.occurrences[b.source.home(name), name.id]
    return [each for each in found if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)]


def assigned_feed(b: Builder, statement: ast.stmt) -> ast.Dict | None:
    """The dict that a statement assigns, if it is used for nothing but feeding."""
    match statement:
        case ast.Assign(targets=[ast.Name() as name], value=ast.Dict() as feed):
            uses = _uses(b, name)
            return feed if uses and all(_is_fed(b, use) for use in uses) else None
    return None


def _is_fed(b: Builder, use: ast.Name) -> bool:
    parent = b.source.parent(use)
    call = b.source.parent(parent) if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call) or getattr(call.func, "attr", "") not in ("run", "eval"):
        return False
    return fetch_and_feed(b, call)[1] is use


def _reaching_assignment(b: Builder, use: ast.Name) -> ast.Assign:
    stores = [b.source.statement_of(store) for store in b.source.stores((b.source.home(use), use.id))]
    if len(stores) != len(b.module.bindings(use)) or not all(assigned_feed(b, store) for store in stores):
        raise Decline("the feed is built in a way that is not followed", use)
    if len(stores) > 1:
        statement = b.source.statement_of(use)
        block = b.module.block_of(statement)
        earlier = [
            s for s in block[: block.index(statement)] if any(store in ast.walk(s) for store in stores)
        ]
        stores = earlier[-1:] if earlier[-1:] and earlier[-1] in stores else []
    if (
        not stores
        or not isinstance(stores[0], ast.Assign)
        or b.source.function_of(stores[0]) is not b.source.function_of(use)
    ):
        raise Decline("the feed may come from several places", use)
    return stores[0]
