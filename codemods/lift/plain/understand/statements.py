"""Turns one statement of the building code into steps."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from codemods.analysis.scopes import COMPREHENSIONS
from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline, Stage, Step, Symbol, joined, symbols_of
from codemods.lift.plain.source import path_of
from codemods.lift.plain.understand import comprehensions, folding, initializations, training
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.changes import stored_by
from codemods.lift.plain.understand.expressions import evaluate
from codemods.lift.plain.understand.graph import Reuse, Scope
from codemods.lift.plain.understand.layers import reuse_of
from codemods.lift.plain.understand.values import Kind, Value, container, derived, element_of, literal
from codemods.lift.plain.understand.variables import plain
from codemods.lift.syntax import argument_values


def execute(b: Builder, statements: list[ast.stmt]) -> Value | None:
    """Follow statements, and give the value of the `return` that ends them, if one does."""
    for statement in statements:
        if statement in b.program.replaced:
            note_opening(b, statement)
            continue
        b.at.comments += comments_above(b, statement)
        first = len(b.program.steps)
        result = _statement(b, statement)
        if not hasattr(statement, "body"):
            _attach_comments(b, statement, b.program.steps[first:])
        if result:
            return result
    return None


def note_opening(b: Builder, statement: ast.AST) -> None:
    b.lives.opened_in |= {node: b.at.body for node in ast.walk(statement) if node in b.sessions.opened}


def comments_above(b: Builder, statement: ast.stmt) -> list[str]:
    line, found = statement.lineno - 1, []
    while line > 2 and (
        (text := b.source.lines[line - 1].strip()).startswith("#") or (b.at.helpers and not text)
    ):
        if "tfshim:" in text or (text and line not in b.source.comments):
            break
        if text:
            found.append(text)
            b.program.moved_comments.add(line)
        line -= 1
    return found[::-1]


def _attach_comments(b: Builder, statement: ast.stmt, steps: list[Step]) -> None:
    steps = [step for step in steps if step.value and step.stage is not Stage.FEED]
    trailing = b.source.comments.get(statement.end_lineno or 0, (0, ""))[1]
    if not steps:
        b.at.comments += [trailing] if trailing else []
        return
    traced = [step for step in steps if step.stage is Stage.TRACE]
    (traced or steps)[0].comments[:0], b.at.comments = b.at.comments, []
    steps[-1].trailing = steps[-1].trailing or trailing


def _statement(b: Builder, statement: ast.stmt) -> Value | None:
    match statement:
        case ast.Assign(targets=targets, value=node):
            value = evaluate(b, node)
            for target in targets:
                value = _assign(b, target, value)
        case ast.AugAssign(target=target) if path_of(target):
            _assign(b, target, _augmented(b, statement))
        case ast.Expr(value=ast.Constant(value=str(docstring))):
            b.at.comments += [f"# {line.strip()}" for line in docstring.splitlines() if line.strip()]
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=place, attr="append"), args=[node])) if path_of(
            place
        ):
            _append(b, place, evaluate(b, node))
        case ast.Expr():
            _expression(b, statement)
        case ast.Return(value=node) if b.at.helpers:
            value = evaluate(b, node) if node else literal(None)
            # The caller is outside the helper's control dependencies, and its comments would be lost.
            commented = b.at.comments or statement.end_lineno in b.source.comments
            return b.bound(value, "output") if value.is_traced and (b.at.after or commented) else value
        case ast.With() if is_context(b, statement):
            with entered(b, statement):
                return execute(b, statement.body)
        case ast.If():
            if (decided := folding.truth(evaluate(b, statement.test))) is not None:
                return execute(b, statement.body if decided else statement.orelse)
            _copy_whole(b, statement)
        case ast.For(orelse=[]):
            _loop(b, statement)
        case ast.Pass():
            pass
        case ast.FunctionDef(decorator_list=[]) if b.at.helpers:
            pass  # it is inlined where it is called
        case _:
            raise Decline("this kind of statement is not followed", statement)
    return None


def _expression(b: Builder, statement: ast.Expr) -> None:
    if b.at.helpers and initializations.is_initialization(b, statement):
        initializations.drop_initialization(b, statement)
        return
    value = evaluate(b, statement.value)
    if value.drawn is not None:
        if value.is_plain and path_of(getattr(statement.value, "func", statement)) != "print":
            raise Decline("a helper that builds changes Python state", statement)
        b.add(Stage.BUILD, value)


def _augmented(b: Builder, statement: ast.AugAssign) -> Value:
    left, right = evaluate(b, statement.target), evaluate(b, statement.value)
    if left.items is not None or left.kind is Kind.VARIABLES or (left.is_plain and not left.firm):
        raise Decline("a list or array may be changed in place", statement)
    tensor = not (left.is_plain and right.is_plain)
    if tensor:
        left, right = b.operand(left), b.operand(right)
    sign = ast.unparse(ast.BinOp(ast.Name("a"), statement.op, ast.Name("b"))).split()[1]
    binds_tighter = right.atomic or isinstance(statement.value, ast.Call | ast.Subscript | ast.Attribute)
    code = (*left.code, f" {sign} ", *(right.code if binds_tighter else ("(", *right.code, ")")))
    value = derived(Kind.TENSOR if tensor else Kind.PYTHON, code, [left, right])
    return value if tensor else folding.operation(statement.op, [left, right], value)


def _assign(b: Builder, target: ast.expr, value: Value) -> Value:
    if isinstance(target, ast.Tuple | ast.List):
        _unpack(b, target, value)
        return value
    if isinstance(target, ast.Subscript):
        return _set_item(b, target, value)
    scope, path = _own_place(b, target)
    frame = b.frame(scope)
    if value.is_plain and not frame.inlined:
        # Code that stays as it is may read this name.
        step = b.add(Stage.BUILD, value, b.python(target).code)
        b.at.body.changes.append((b.now(), frozenset([path])))
        frame.set(path, value)
        result = evaluate(b, target)
        if value.items == () and len(getattr(b.source.parent(target), "targets", ())) == 1:
            frame.set(path, replace(value, origin=step))
        return result
    if (
        path.startswith("self.")
        and any(s.stage is Stage.PYTHON for s in symbols_of(value.code))
        and not value.is_plain
    ):
        value = replace(value, atomic=False)  # what was passed in, which methods cannot see
    value = b.bound(value, path.removeprefix("self."))
    b.name(value, path)
    frame.set(path, value)
    return value


def _own_place(b: Builder, target: ast.expr) -> tuple[ast.AST, str]:
    place = b.source.place(target)
    if place is None or not b.is_own(place[0]):
        raise Decline("a part of the graph is stored where it cannot be followed", target)
    return place


def _unpack(b: Builder, target: ast.Tuple | ast.List, value: Value) -> None:
    if value.items is not None and value.keys is None and value.firm and len(value.items) == len(target.elts):
        # All of the right side is computed before any name changes.
        if any(
            item.is_plain and stored_by(target) & {getattr(p, "hint", p) for p in item.code}
            for item in value.items
        ):
            raise Decline("names are swapped", target)
        for each, item in zip(target.elts, value.items, strict=True):
            _assign(b, each, item)
        return
    if value.effect or value.partial or value.kind not in (Kind.TENSOR, Kind.VARIABLES, Kind.PYTHON):
        raise Decline("this cannot be unpacked", target)
    places = [_own_place(b, member) for member in target.elts]
    if value.is_plain and not all(b.frame(scope).inlined for scope, _ in places):
        raise Decline("Python values are unpacked in building code", target)
    stage = Stage.BUILD if value.is_plain else Stage.TRACE
    symbols = [b.symbol(path, stage) for _, path in places]
    b.add(stage, value, (*joined((symbol,) for symbol in symbols), "," if len(symbols) == 1 else ""))
    for symbol, (scope, path) in zip(symbols, places, strict=True):
        member = replace(element_of(value), code=(symbol,), atomic=True, items=None)
        member = replace(member, kind=Kind.TENSOR) if member.kind is Kind.CONTAINER else member
        b.name(member, path)
        b.frame(scope).set(path, member if path != "_" or b.source.reads("_") else None)


def _to_be_filled(b: Builder, target: ast.expr, member: Value) -> Value:
    """A list or dict that only building code sees, and only under this name."""
    scope, path = _own_place(b, target)
    frame = b.frame(scope)
    filled = frame.values.get(path)
    if filled is None or filled.items is None or filled.symbol or not filled.firm:
        raise Decline("something is added to a container that is not known", target)
    if filled.is_plain and not frame.inlined and not (filled.origin and not member.is_plain):
        raise Decline("something is added to a container that plain code may see", target)
    if sum(value is filled for each in b.frames.values() for value in each.values.values()) > 1:
        raise Decline("something is added to a container with two names", target)
    if isinstance(filled.origin, Step):
        b.program.steps.remove(filled.origin)
    elif isinstance(filled.origin, ast.stmt):
        b.program.replaced.add(filled.origin)
        b.program.consume(filled.origin)
    return filled


def _append(b: Builder, target: ast.expr, member: Value) -> None:
    scope, path = _own_place(b, target)
    listed = _to_be_filled(b, target, member)
    member = b.bound(member, re.sub(r"(?<=[^isu])s$", "", re.sub(r"ies$", "y", path.removeprefix("self."))))
    b.frame(scope).set(path, replace(container([*(listed.items or ()), member]), atomic=True))


def _set_item(b: Builder, target: ast.Subscript, member: Value) -> Value:
    scope, path = _own_place(b, target.value)
    mapping, key = _to_be_filled(b, target.value, member), evaluate(b, target.slice)
    if mapping.keys is None or not key.firm or not isinstance(key.const, str | int):
        raise Decline("the key of an item is known only when the program runs", target)
    member = b.bound(member, f"{path.removeprefix('self.')}_{key.const}")
    items = {**dict(zip(mapping.keys, mapping.items or (), strict=True)), key.const: member}
    b.frame(scope).set(path, replace(container(items.values(), tuple(items)), atomic=True))
    return member


def _loop(b: Builder, loop: ast.For) -> None:
    iterated, first = evaluate(b, loop.iter), len(b.program.steps)
    members = folding.iterated(iterated)
    locals_: ast.AST = loop.target
    if found := comprehensions.appending(b, loop, iterated):
        _to_be_filled(b, *found)
        _assign(b, *found)
        _attach_comments(b, loop, b.program.steps[first:])
        locals_ = loop
    elif members is None or len(members) > comprehensions.MAX_UNROLLED:
        if len(b.program.steps) > first:
            raise Decline("the graph's shape depends on the running program", loop)
        _copy_whole(b, loop)
        return
    else:
        for member in members:
            comprehensions.bind(b, b.source.function_of(loop), loop.target, member)
            if execute(b, loop.body):
                raise Decline("a loop returns", loop)
    for path in stored_by(locals_):
        b.frame(b.source.function_of(loop)).set(path, Value(Kind.LOST, ("None",), atomic=True))


def _copy_whole(b: Builder, statement: ast.If | ast.For) -> None:
    """A branch or loop on settings that only computes tensors goes into the functions as it is."""
    targets = [
        node
        for node in ast.walk(statement)
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
        if not isinstance(b.module.scope_of(node), COMPREHENSIONS)
    ]
    places = {_own_place(b, node) for node in targets}
    symbols: dict[tuple[ast.AST, str], Symbol] = {}
    certain = _always_assigned([statement])
    for scope, path in sorted(places, key=lambda place: place[1]):
        node = next(node for node in targets if path_of(node) == path)
        symbol = symbols[scope, path] = b.symbol(path, Stage.TRACE)
        value = Value(Kind.TENSOR, (symbol,), atomic=True)
        b.name(value, path)
        if path not in certain and path in b.frame(scope).values or _is_read_first(statement, path):
            before = b.operand(evaluate(b, node))
            b.add(Stage.TRACE, before, (symbol,))
            value = replace(value, variables=before.variables)
            certain.add(path)
        b.frame(scope).set(path, value)
    with b.moved(guarded=True):
        parts = list(_parts(b, statement))
    whole = derived(
        Kind.TENSOR,
        b.source.code(statement, [(b.source.span(n), v.code) for n, v in parts]),
        [v for _, v in parts],
    )
    if whole.effect or whole.drawn is not None:
        raise Decline("an effect depends on a setting", statement)
    step = b.add(Stage.TRACE, whole)
    step.defines, step.is_statement = tuple(symbols.values()), True
    _attach_comments(b, statement, [step])
    for scope, path in symbols:
        value = replace(b.frame(scope).values[path], variables=whole.variables)
        b.frame(scope).set(path, value if path in certain else replace(value, kind=Kind.LOST))


def _parts(b: Builder, statement: ast.stmt) -> Iterator[tuple[ast.expr, Value]]:
    if not isinstance(statement, ast.If | ast.For | ast.Assign | ast.AugAssign):
        raise Decline("the graph's shape depends on the running program", statement)
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.stmt):
            yield from _parts(b, child)
        elif isinstance(child, ast.expr):
            value = evaluate(b, child)
            yield child, b.operand(value)


def _always_assigned(statements: list[ast.stmt]) -> set[str]:
    assigned: set[str] = set()
    for statement in statements:
        if isinstance(statement, ast.If):
            assigned |= _always_assigned(statement.body) & _always_assigned(statement.orelse)
        elif isinstance(statement, ast.Assign):
            assigned |= stored_by(statement)
    return assigned


def _is_read_first(statement: ast.AST, path: str) -> bool:
    """Whether `path` may be read before it is assigned."""
    match statement:
        case ast.If(test=header, body=body, orelse=other) | ast.For(iter=header, body=body, orelse=other):
            if isinstance(statement, ast.For) and path in stored_by(statement.target):
                return _is_read_first(header, path)
            return _is_read_first(header, path) or any(_block_reads(block, path) for block in (body, other))
        case ast.Assign(value=value):
            return _is_read_first(value, path)
    return any(path_of(node) == path for node in ast.walk(statement))


def _block_reads(block: list[ast.stmt], path: str) -> bool:
    for statement in block:
        if _is_read_first(statement, path):
            return True
        if path in _always_assigned([statement]):
            return False
    return False


def is_context(b: Builder, statement: ast.With) -> bool:
    callees = (getattr(item.context_expr, "func", statement) for item in statement.items)
    return all(vocabulary.tf_name(b.module, callee) in vocabulary.CONTEXTS for callee in callees)


@contextmanager
def entered(b: Builder, statement: ast.With) -> Iterator[None]:
    """Follow the body of a `with` under its scopes and control dependencies."""
    with ExitStack() as stack:
        for item in statement.items:
            node = item.context_expr
            assert isinstance(node, ast.Call)
            values = {each: evaluate(b, each) for each in argument_values(node)}
            call = Call(node, vocabulary.tf_name(b.module, node.func) or "", values)
            given = Value(Kind.LOST, ("None",), atomic=True)
            if call.name == "control_dependencies":
                waited_for = training.dependencies(b, [call.bind("control_inputs")["control_inputs"]])
                stack.enter_context(b.moved(after=b.at.after | waited_for))
            elif call.name == "name_scope":
                name = call.bind("name").constant("name", str)
                if not name or name.endswith("/"):
                    raise Decline("a name scope is entered again", node)
                stack.enter_context(b.graph.named(name))
            else:
                stack.enter_context(b.graph.entered(*_variable_scope(b, call)))
                given = replace(given, kind=Kind.SCOPE, const=b.graph.scope)
            if item.optional_vars:
                _assign(b, item.optional_vars, given)
        yield


def _variable_scope(b: Builder, call: Call) -> tuple[Scope, str | None]:
    arguments = call.bind(
        "name_or_scope default_name values initializer regularizer reuse" if len(call.node.args) < 6 else ""
    )
    reuse, given = reuse_of(b, arguments), arguments.get("name_or_scope")
    name: str | None
    if given and isinstance(given.const, Scope):
        name, scope = None, b.graph.scope if given.const.name == b.graph.scope.name else given.const
        scope = scope if reuse is Reuse.NO else replace(scope, reuse=reuse)
    else:
        name = arguments.scope("name_or_scope")
        name = name or b.graph.unique_scope_name(arguments.constant("default_name", str) or "")
        if "{" in name and (b.graph.scope.name or "default_name" in arguments.nodes):
            raise Decline("an inner scope is named by a parameter", call.node)
        if not name or "/" in name:
            raise Decline("a scope's name is not followed", call.node)
        scope = b.graph.inner(name, reuse)
    for setting in ("initializer", "regularizer"):
        if value := plain(arguments, setting):
            if not value.is_instance:
                raise Decline(f"a scope's {setting} may be None", call.node)
            scope = replace(scope, **{setting: b.bound(value, setting)})  # type: ignore[arg-type]
    return scope, name
