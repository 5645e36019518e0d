"""Finds the runs of a statement: what each fetches and feeds."""

from __future__ import annotations

import ast

from codemods.graph.plain import vocabulary
from codemods.graph.plain.model import (
    Body,
    Code,
    Decline,
    Fetch,
    Point,
    Run,
    Stage,
    Symbol,
    symbols_of,
)
from codemods.graph.plain.source import own_nodes, path_of
from codemods.graph.plain.understand import helpers
from codemods.graph.plain.understand.arguments import Call
from codemods.graph.plain.understand.builder import Builder
from codemods.graph.plain.understand.changes import root_of
from codemods.graph.plain.understand.values import Kind, Value, display, is_tuple


def graph_part(b: Builder, node: ast.AST) -> ast.AST | None:
    """A node under `node` that belongs to the graph and has not been dealt with."""
    for each in own_nodes(node):
        if each in b.program.consumed:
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


def sites(b: Builder, statement: ast.stmt) -> list[ast.Call]:
    calls = [node for node in own_nodes(statement) if isinstance(node, ast.Call) and helpers.is_run(b, node)]
    return [call for call in calls if graph_part(b, call.func) or getattr(call.func, "attr", "") in _SAVING]


_SAVING = ("save", "restore")


def _fetch_and_feed(b: Builder, call: ast.Call) -> tuple[ast.expr, ast.expr | None]:
    assert isinstance(call.func, ast.Attribute)
    on_session = b.sessions.holds(call.func.value)
    nodes = (
        Call(call, call.func.attr, {}).bind("fetches feed_dict" if on_session else "feed_dict session").nodes
    )
    given = {name: node.value if isinstance(node, ast.keyword) else node for name, node in nodes.items()}
    if (on_session and "fetches" not in given) or (
        "session" in given and not b.sessions.holds(given["session"])
    ):
        raise Decline("this run is not understood", call)
    return given["fetches"] if on_session else call.func.value, given.get("feed_dict")


def _evaluate(b: Builder, node: ast.expr, receivers: set[str]) -> Value:
    receivers.update(
        "self"
        for each in ast.walk(node)
        if isinstance(each, ast.Attribute) and path_of(each) and not _is_receiver(b, each)
    )
    with b.moved(guarded=True, receivers=receivers, after=frozenset()):
        return b.evaluate(b, node)


def _is_receiver(b: Builder, node: ast.Attribute) -> bool:
    parent = b.source.parent(node)
    return isinstance(parent, ast.Attribute) and is_of_an_instance(b, parent)


def is_initialization(b: Builder, statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Expr) or statement.value not in sites(b, statement):
        return False
    assert isinstance(statement.value, ast.Call)
    if getattr(statement.value.func, "attr", "") != "run":
        return False
    fetch, _ = _fetch_and_feed(b, statement.value)
    if _initialized_list(b, fetch):
        return True
    value = _evaluate(b, fetch, set())
    return all(item.kind is Kind.INITIALIZER for item in value.items or [value])


def _initialized_list(b: Builder, fetch: ast.expr) -> ast.expr | None:
    if isinstance(fetch, ast.Call) and vocabulary.tf_name(b.module, fetch.func) == "variables_initializer":
        return fetch.args[0] if fetch.args else None
    return None


def drop_initialization(b: Builder, statement: ast.stmt) -> None:
    """Eager variables start with their values. That is the same as long as nothing has run yet."""
    assert isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    fetch, feed = _fetch_and_feed(b, statement.value)
    if b.at.may_have_run or feed:
        raise Decline("variables are initialized after they may have changed", statement)
    receivers: set[str] = set()
    value = _evaluate(b, _initialized_list(b, fetch) or fetch, receivers)
    if not _initialized_list(b, fetch):
        if any(item.const for item in value.items or [value]):
            b.initialized_in.append((b.at.body, statement))
    else:
        own = all(symbol.body is b.at.body for symbol in symbols_of(value.code))
        if value.is_plain or not (own or (receivers and receivers <= b.frame(b.at.body.node).instances)):
            raise Decline("variables that were made elsewhere are initialized", statement)
    b.program.replaced.add(statement)
    b.program.consume(statement)


def follow(b: Builder, statement: ast.stmt) -> None:
    """Record each run of a statement that otherwise stays as it is."""
    first = len(b.program.steps)
    branches = (
        [block[0] for block in (statement.body, statement.orelse) if block]
        if isinstance(statement, ast.If)
        else []
    )
    for each in branches:
        if is_initialization(b, each):
            drop_initialization(b, each)
    for call in sites(b, statement):
        if getattr(call.func, "attr", "") in _SAVING:
            _saving(b, call)
        else:
            _run(b, call)
    compound = hasattr(statement, "body")
    if compound:
        b.at.body.changes.append((b.now(), b.changes.of(statement)))
    if any(step.body is b.at.body for step in b.program.steps[first:]):
        b.at.body.points.append(Point(statement, b.now(), before=True))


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


def _saving(b: Builder, call: ast.Call) -> None:
    assert isinstance(call.func, ast.Attribute)
    saver = _evaluate(b, call.func.value, set())
    if saver.kind is not Kind.SAVER or not _keep_spelling(b, call.func.value, saver):
        raise Decline("a session is handed to something other than a Saver", call)
    listed = b.source.arguments(call)
    for argument in listed:
        node = argument.value if isinstance(argument, ast.keyword) else argument
        if b.sessions.holds(node):
            b.sessions.drop_argument(listed, argument)
        elif graph_part(b, node) is node:
            step = _evaluate(b, node, set())
            if step.kind is not Kind.VARIABLE or not _keep_spelling(b, node, step):
                raise Decline("a checkpoint is numbered by a tensor", node)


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
    variable = _evaluate(b, operands[0], set())
    if variable.kind is not Kind.VARIABLE or not _keep_spelling(b, operands[0], variable):
        return False
    b.program.consumed.update(set(ast.walk(call)) - set(ast.walk(operands[1])))
    spans = [b.source.span(operand) for operand in operands]
    b.program.patches.append(b.source.replacing(call, spans[0], f".{method}(", spans[1], ")"))
    return True


def _run(b: Builder, call: ast.Call) -> None:
    fetch_node, feed_node = _fetch_and_feed(b, call)
    if not feed_node and _assign_now(b, call, fetch_node):
        return
    receivers: set[str] = set()
    value = _evaluate(b, fetch_node, receivers)
    feeds, feed_name = _feeds(b, call, feed_node, receivers)
    if len(receivers) > 1:
        raise Decline("a run joins the graphs of several objects", call)
    kept = {node for fed in feeds.values() for node in ast.walk(fed)}
    b.program.consumed.update(node for node in ast.walk(call) if node not in kept)
    if value.kind is Kind.VARIABLE and not feeds and _keep_spelling(b, fetch_node, value):
        b.program.patches.append(b.source.replacing(call, b.source.span(fetch_node), ".numpy()"))
        return
    fetch, kept_targets = _fetch(b, call, fetch_node, value)
    b.program.runs.append(
        Run(call, fetch, feeds, receivers.pop() if receivers else "", b.now(), feed_name, kept_targets)
    )


def _fetch(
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
    if value.kind not in (
        Kind.TENSOR,
        Kind.OPERATION,
        Kind.VARIABLE,
        Kind.VARIABLES,
        Kind.CONTAINER,
        Kind.SCHEDULE,
    ):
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


def _feeds(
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
        symbol = _evaluate(b, key, receivers).symbol if key else None
        if key is None or symbol is None or symbol.stage is not Stage.FEED or symbol in feeds:
            raise Decline("something other than a placeholder is fed", node)
        b.program.consume(key)
        feeds[symbol] = fed
    return feeds


def _uses(b: Builder, name: ast.Name) -> list[ast.Name]:
    found = b.source.occurrences[b.source.home(name), name.id]
    return [each for each in found if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)]


def is_feed(b: Builder, statement: ast.stmt) -> bool:
    """Whether a statement assigns a dict that is used for nothing but feeding."""
    match statement:
        case ast.Assign(targets=[ast.Name() as name], value=ast.Dict()):
            uses = _uses(b, name)
            return bool(uses) and all(_is_fed(b, use) for use in uses)
    return False


def _is_fed(b: Builder, use: ast.Name) -> bool:
    parent = b.source.parent(use)
    call = b.source.parent(parent) if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call) or getattr(call.func, "attr", "") not in ("run", "eval"):
        return False
    return _fetch_and_feed(b, call)[1] is use


def _reaching_assignment(b: Builder, use: ast.Name) -> ast.Assign:
    stores = [b.source.statement_of(store) for store in b.source.stores((b.source.home(use), use.id))]
    if len(stores) != len(b.module.bindings(use)) or not all(is_feed(b, store) for store in stores):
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
