"""Reads each body of a module from top to bottom, and sorts its statements: building, running or plain."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from dataclasses import replace

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Body, Decline, Function
from codemods.lift.plain.source import (
    DEFINITIONS,
    is_in_super,
    is_main_guard,
    own_nodes,
    parameters_of,
    path_of,
)
from codemods.lift.plain.understand import (
    feeds,
    helpers,
    hosting,
    initializations,
    instances,
    purity,
    restarts,
    runs,
    sites,
    statements,
)
from codemods.lift.plain.understand.builder import Builder, Cursor
from codemods.lift.plain.understand.changes import stored_by
from codemods.lift.plain.understand.expressions import evaluate
from codemods.lift.plain.understand.values import Kind, Value


def read_module(b: Builder) -> None:
    read_body(b, b.source.tree)
    # Callers first: they tell whether a function is a helper, and in which order constructors run.
    for function in b.calls.callers_first():
        _read_function(b, function)


def _read_function(b: Builder, function: Function) -> None:
    """A method is read after its constructor, and a closure after the function around it."""
    owner = b.source.class_of(function)
    for earlier in (
        b.source.function_of(function),
        *(b.source.methods_named("__init__", owner) if owner else ()),
    ):
        if isinstance(earlier, Function) and earlier is not function and not _is_done(b, earlier):
            _read_function(b, earlier)
    if _is_done(b, function):
        return
    if not helpers.builds(b, function) or function.name == "__init__":
        read_body(b, function)
    elif purity.is_pure(b, function):
        b.kept.add(function)
    else:
        raise Decline("a function builds a graph for a caller that is not known", function)


def _is_done(b: Builder, function: Function) -> bool:
    around = [function, *b.source.ancestors(function)]
    return function in b.read or any(each in b.kept or each in b.inlined for each in around)


def read_body(b: Builder, node: ast.Module | Function) -> Body:
    parent = b.source.parent(node)
    constructs = isinstance(parent, ast.ClassDef) and getattr(node, "name", "") == "__init__"
    body = Body(node, parent if constructs and isinstance(parent, ast.ClassDef) else None)
    b.program.bodies.append(body)
    b.read.add(node)
    if not node.body:
        return body
    outer = getattr(b, "at", None)
    b.at = Cursor(body, node.body[0])
    if isinstance(node, Function):
        for name in (parameter.arg for parameter in parameters_of(node)):
            if passed := instances.passed_value(b, node, name):
                b.frame(node).set(name, passed)
            elif not b.source.stores((node, name)):
                b.frame(node).set(name, Value(Kind.PYTHON, ("?",), field=f"{{{name}}}"))
    _walk(b, node.body)
    b.end_stretch()
    for scope in filter(None, (node, body.owner)):
        b.frame(scope).expose()
    if outer:
        b.at = outer
    return body


def _walk(b: Builder, block: list[ast.stmt]) -> None:
    for statement in block:
        b.at.statement = statement
        if statement in b.program.replaced:
            statements.note_opening(b, statement)
        elif isinstance(statement, DEFINITIONS):
            _definition(b, statement)
        elif isinstance(statement, ast.If) and is_main_guard(statement) and not statement.orelse:
            b.end_stretch()
            _walk(b, statement.body)
            b.end_stretch()
        elif isinstance(statement, ast.Try) and not statement.handlers:
            _walk(b, [*statement.body, *statement.finalbody])
        elif isinstance(statement, ast.With) and statements.is_context(b, statement):
            b.program.unwrapped.add(statement)
            b.at.comments += statements.comments_above(b, statement)
            for item in statement.items:
                b.program.consume(item)
            with statements.entered(b, statement):
                _walk(b, statement.body)
        elif isinstance(statement, ast.With) and not _swallows_errors(b, statement):
            _with_block(b, statement)
        else:
            _simple(b, statement)


def _with_block(b: Builder, statement: ast.With) -> None:
    """A session or a graph, which goes, or a lock, a file or the CPU, which stays."""
    outer = b.graph_opened_in
    if (overridden := restarts.restoring_start(b, statement)) is not None:
        b.sessions.opened = [
            call for call in b.sessions.opened if b.source.statement_of(call) is not statement
        ]
        for initialization in overridden:
            b.program.replaced.add(initialization)
            b.program.consume(initialization)
    for item in statement.items:
        statements.note_opening(b, item)
        if _is_the_cpu(b, item.context_expr):
            b.program.consumed.update(ast.walk(getattr(item.context_expr, "func", item)))
        if not b.sessions.holds(item.context_expr):
            _require_plain(b, item)
            _plain(b, item)
        root = getattr(getattr(item.context_expr, "func", None), "value", None)
        if root is not None and any(_is_graph(b, root, graph) for graph in b.sessions.graphs):
            b.graph_opened_in = b.at.body
    _walk(b, statement.body)
    b.graph_opened_in = outer


def _swallows_errors(b: Builder, statement: ast.With) -> bool:
    callees = (getattr(item.context_expr, "func", item) for item in statement.items)
    return statement not in b.program.unwrapped and "contextlib.suppress" in map(b.module.resolve, callees)


def _is_the_cpu(b: Builder, node: ast.expr) -> bool:
    """Any other device may be missing, and only a session's options said what to do then."""
    match node:
        case ast.Call(func=callee, args=[ast.Constant(value=str(device))]):
            named = re.fullmatch(r"(?i)/?(device:)?cpu(:0)?", device)
            return vocabulary.tf_name(b.module, callee) == "device" and named is not None
    return False


def _is_graph(b: Builder, node: ast.expr, graph: ast.AST) -> bool:
    assignment = b.source.parent(graph)
    place = b.source.place(assignment.targets[0]) if isinstance(assignment, ast.Assign) else None
    return node is graph or (place is not None and place == b.source.place(node) and b.is_own(place[0]))


def _definition(b: Builder, node: Function | ast.ClassDef) -> None:
    evaluated_now: list[ast.AST] = [*node.decorator_list]
    if isinstance(node, ast.ClassDef):
        evaluated_now += [each for each in node.body if not isinstance(each, DEFINITIONS)]
    else:
        evaluated_now += [
            default for default in node.args.defaults if not vocabulary.tf_name(b.module, default)
        ]
    for each in evaluated_now:
        _require_plain(b, each)
    _note_changes(b, node)


def _simple(b: Builder, statement: ast.stmt) -> None:
    if _resets_the_graph(b, statement):
        b.program.replaced.add(statement)
        b.program.consume(statement)
    elif initializations.is_initialization(b, statement):
        initializations.drop_initialization(b, statement)
    elif (pairs := feeds.prepared(b, statement)) is not None and not sites.run_calls(b, statement):
        # The runs that use it deal with its keys.
        for key, value in pairs:
            b.feed_keys.append(key)
            _require_plain(b, value)
        _note_changes(b, statement)
    else:
        if hosting.follow(b, statement):
            _may_run(b)
        _by_what_is_left(b, statement)


def _by_what_is_left(b: Builder, statement: ast.stmt) -> None:
    if sites.run_calls(b, statement):
        b.end_stretch()
        _construct(b, statement)
        _require_steady(b, statement)
        runs.follow(b, statement)
        _require_plain(b, statement)
        _may_run(b)
        _note_changes(b, statement)
    elif sites.graph_part(b, statement):
        statements.execute(b, [statement])
        b.program.replaced.add(statement)
        b.program.consume(statement)
        b.at.last_built = statement
    else:
        _plain(b, statement)


def _resets_the_graph(b: Builder, statement: ast.stmt) -> bool:
    callee = getattr(getattr(statement, "value", None), "func", None)
    if (
        not isinstance(statement, ast.Expr)
        or not callee
        or vocabulary.tf_name(b.module, callee) != "reset_default_graph"
    ):
        return False
    if b.program.steps:
        raise Decline("the graph is reset after a part of it may have been built", statement)
    b.lives.resets.add(b.at.body)
    return True


def _require_plain(b: Builder, node: ast.AST) -> None:
    if part := sites.graph_part(b, node):
        raise Decline("a part of the graph is used outside of building and running", part)


def _require_steady(b: Builder, statement: ast.AST) -> None:
    """In a branch or loop, a name of the graph's must not turn into something else."""
    for node in own_nodes(statement) if hasattr(statement, "body") else ():
        if isinstance(getattr(node, "ctx", None), ast.Store) and node not in b.program.consumed:
            known = b.known(node)
            if known and known.kind is Kind.LOST and isinstance(b.source.parent(node), ast.For):
                _forget(b, path_of(node) or "")
            elif known and not known.is_plain:
                raise Decline(f"{path_of(node)} may or may not be a part of the graph", node)


def _may_run(b: Builder) -> None:
    b.end_stretch()
    b.at.may_have_run = True
    for scope in filter(None, (b.at.body.node, b.at.body.owner)):
        b.frame(scope).expose()


def _plain(b: Builder, statement: ast.stmt | ast.withitem) -> None:
    _require_steady(b, statement)
    _construct(b, statement)
    for node in own_nodes(statement):
        parent = b.source.parent(node)
        escapes = path_of(node) == "self" and not isinstance(parent, ast.Attribute)
        b.at.may_have_returned |= isinstance(node, ast.Return)
        if isinstance(node, ast.Return) or _is_a_threads_target(b, node):
            b.end_stretch()
        elif (escapes and not is_in_super(b.source, node)) or b.calls.may_lead_to_a_run(node):
            _may_run(b)
    followed = _followed_values(b, statement)
    _note_changes(b, statement)
    for (scope, path), value in followed.items():
        b.frame(scope).set(path, value)
        copied = value.symbol.hint if value.symbol else ""
        if path.startswith("self.") and copied.isidentifier():
            b.at.body.copies[copied] = b.now(), path


def _is_a_threads_target(b: Builder, node: ast.AST) -> bool:
    """It runs nothing until the thread is started."""
    keyword = b.source.parent(node)
    if not isinstance(keyword, ast.keyword) or keyword.arg != "target":
        return False
    return b.module.resolve(getattr(b.source.parent(keyword), "func", node)) == "threading.Thread"


def _followed_values(b: Builder, statement: ast.AST) -> dict[tuple[ast.AST, str], Value]:
    """What a plain assignment tells about its names: a scope's name, say, or that one is an initializer."""
    found: dict[tuple[ast.AST, str], Value] = {}
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
        target = statement.targets[0]
        pairs = [(target, statement.value)]
        if isinstance(target, ast.Tuple) and isinstance(statement.value, ast.Tuple):
            pairs = list(zip(target.elts, statement.value.elts, strict=False))
        for name, node in pairs:
            if (place := b.source.place(name)) and b.is_own(place[0]) and not _is_opaque(b, node):
                with b.moved(guarded=True), suppress(Decline):
                    value = evaluate(b, node)
                    if value.is_plain:
                        found[place] = replace(
                            value, origin=statement if value.items == () and name is target else None
                        )
    return found


def _is_opaque(b: Builder, node: ast.expr) -> bool:
    """Of what one of the module's functions returns, nothing is known but that it is an initializer."""
    calls = (each for each in own_nodes(node) if isinstance(each, ast.Call))
    return any(b.source.definition(call.func) and not helpers.returns_initializer(b, call) for call in calls)


def _note_changes(b: Builder, statement: ast.AST) -> None:
    changed = b.changes.of(statement)
    body = b.at.body
    body.changes.append((b.now(), changed))
    body.mutations.append((b.now(), b.changes.in_place(statement)))
    stored = stored_by(statement)
    for scope in filter(None, (body.node, body.owner)):
        frame = b.frame(scope)
        mentioned = set(filter(None, map(path_of, own_nodes(statement))))
        for path in frame.values.keys() & changed | frame.values.keys() & mentioned:
            value = frame.values[path]
            if path in stored or (
                value.is_plain and (path in changed or (value.origin and path in mentioned))
            ):
                frame.set(path, None)
    for node in own_nodes(statement):
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and node not in b.program.consumed:
            place = b.source.place(node)
            if place and not b.is_own(place[0]) and (known := b.known(node)) and not known.is_plain:
                raise Decline(f"{place[1]} is replaced from elsewhere", node)


def _forget(b: Builder, path: str) -> None:
    b.frame(b.at.body.node).set(path, None)


def _construct(b: Builder, statement: ast.AST) -> None:
    """Read the constructors that a statement calls, at the moment when TF1 named their variables."""
    for call in own_nodes(statement):
        if not isinstance(call, ast.Call) or not isinstance(b.source.definition(call.func), ast.ClassDef):
            continue
        for constructor in helpers.named_by(b, call.func):
            if not helpers.mentions_tensorflow(b, constructor) and not instances.is_passed_to(b, constructor):
                continue
            if b.graph.name_scope or b.at.after:
                raise Decline("an object is constructed inside a scope", call)
            if isinstance(statement, ast.Assign) and statement.value is call:
                b.frame(b.at.body.node).instances.add(ast.unparse(statement.targets[0]))
            if not _is_done(b, constructor):
                b.frame(b.at.body.node).expose()
                before = instances.sizes(b)
                body = read_body(b, constructor)
                b.lives.made_by[body] = b.at.body
                b.constructions[constructor] = instances.take_out(b, body, before)
            if made := b.constructions.get(constructor):
                instances.adopt(b, made, call)
