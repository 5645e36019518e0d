"""What a run feeds: a dict that is written out or zipped, in the call or under a name."""

from __future__ import annotations

import ast

from codemods.lift.plain.model import Decline, Stage, Symbol
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.sites import evaluate_in_run, fetch_and_feed
from codemods.lift.syntax import user_of

Pairs = list[tuple[ast.expr, ast.expr]]


def feeds_of(
    b: Builder, call: ast.Call, node: ast.expr | None, receivers: set[str]
) -> tuple[dict[Symbol, ast.expr], ast.expr | None]:
    """What each placeholder is fed, and the dict if it stays as a whole."""
    if node is None or (isinstance(node, ast.Constant) and node.value is None):
        return {}, None
    if isinstance(node, ast.Name):
        assignment = _reaching_assignment(b, node)
        pairs, written = (_pairs(b, assignment.value) or []) + _added(b, assignment, node), assignment.value
    elif (found := _pairs(b, node)) is not None:
        assignment, pairs, written = None, found, node
    else:
        raise Decline("the feed is not a dict that is written out", node)
    feeds = _by_placeholder(b, pairs, receivers)
    if isinstance(written, ast.Dict) and len(written.keys) == len(pairs):
        if assignment is None:
            return feeds, None
        if isinstance(node, ast.Name) and _is_only_for(b, assignment, node, call):
            b.program.replaced.add(assignment)
            b.program.consumed.update([*assignment.targets, written])
            return feeds, None
    b.program.feed_keys |= {key: feed for (key, _), feed in zip(pairs, feeds, strict=True)}
    return feeds, node


def _pairs(b: Builder, node: ast.expr) -> Pairs | None:
    """Each key, with the expression that its value comes from."""
    match node:
        case ast.Dict(keys=keys, values=values) if all(keys):
            return [(key, value) for key, value in zip(keys, values, strict=True) if key]
        case ast.Call(
            outer, [ast.Call(inner, [ast.List(elts=listed) | ast.Tuple(elts=listed), fed], [])], []
        ):
            if (b.module.resolve(outer), b.module.resolve(inner)) == ("builtins.dict", "builtins.zip"):
                return [(key, fed) for key in listed]
    return None


def _by_placeholder(b: Builder, pairs: Pairs, receivers: set[str]) -> dict[Symbol, ast.expr]:
    feeds = {}
    for key, fed in pairs:
        symbol = evaluate_in_run(b, key, receivers).symbol
        if symbol is None or symbol.stage is not Stage.FEED or symbol in feeds:
            raise Decline("something other than a placeholder is fed", key)
        b.program.consume(key)
        feeds[symbol] = fed
    return feeds


def _is_only_for(b: Builder, assignment: ast.Assign, use: ast.Name, call: ast.Call) -> bool:
    statement = b.source.statement_of(call)
    block = b.module.block_of(statement)
    follows = assignment in block and block.index(statement) == block.index(assignment) + 1
    others = [
        each for each in _uses(b, use) if each is not use and _reaching_assignment(b, each) is assignment
    ]
    return follows and not others and getattr(statement, "value", None) is call


def _uses(b: Builder, name: ast.Name) -> list[ast.Name]:
    found = b.source.occurrences[b.source.home(name), name.id]
    return [each for each in found if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)]


def _item(b: Builder, use: ast.Name) -> tuple[ast.expr, ast.expr] | None:
    """The key and the value of `feed[key] = value`."""
    match b.source.statement_of(use):
        case ast.Assign(targets=[ast.Subscript(value=name, slice=key)], value=value) if name is use:
            return key, value
    return None


def _added(b: Builder, assignment: ast.Assign, fed: ast.Name) -> Pairs:
    """The items that are added to a dict, all of them for certain and before it is fed."""
    pairs = []
    for use in _uses(b, fed):
        if (item := _item(b, use)) and _reaching_assignment(b, use) is assignment:
            if b.source.statement_of(use) not in b.module.block_of(assignment) or use.lineno >= fed.lineno:
                raise Decline("what is fed depends on the running program", use)
            pairs.append(item)
    return pairs


def prepared(b: Builder, statement: ast.stmt) -> Pairs | None:
    """What a statement puts into a dict that is used for nothing but feeding."""
    match statement:
        case ast.Assign(targets=[ast.Name() as name], value=value):
            pairs = _pairs(b, value)
        case ast.Assign(targets=[ast.Subscript(value=ast.Name() as name, slice=key)], value=value):
            pairs = [(key, value)]
        case _:
            return None
    fed = [use for use in _uses(b, name) if not _item(b, use)] if pairs is not None else []
    return pairs if fed and all(_is_fed(b, use) for use in fed) else None


def _is_fed(b: Builder, use: ast.Name) -> bool:
    call = user_of(b.module, use)
    if not isinstance(call, ast.Call) or getattr(call.func, "attr", "") not in ("run", "eval"):
        return False
    return fetch_and_feed(b, call)[1] is use


def _reaching_assignment(b: Builder, use: ast.Name) -> ast.Assign:
    stores = [b.source.statement_of(store) for store in b.source.stores((b.source.home(use), use.id))]
    if len(stores) != len(b.module.bindings(use)) or any(prepared(b, store) is None for store in stores):
        raise Decline("the feed is built in a way that is not followed", use)
    if len(stores) > 1:
        statement = b.source.statement_of(use)
        block = b.module.block_of(statement)
        earlier = [s for s in block[: block.index(statement)] if not set(stores).isdisjoint(b.source.walk(s))]
        stores = earlier[-1:] if earlier[-1:] and earlier[-1] in stores else []
    if (
        not stores
        or not isinstance(stores[0], ast.Assign)
        or b.source.function_of(stores[0]) is not b.source.function_of(use)
    ):
        raise Decline("the feed may come from several places", use)
    return stores[0]
