"""What plain code may do with variables and models, since it means the same outside a graph.

It may hand them to a function that runs, loop over them, ask for their names and shapes, read them and
load them. Such a statement stays as it is, but for its sessions.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass

from codemods.analysis.scopes import COMPREHENSIONS
from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline, Patch, Stage, Symbol, symbols_of
from codemods.lift.plain.source import own_nodes
from codemods.lift.plain.understand import instances, sites
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.values import Kind, Value, element_of
from codemods.lift.syntax import argument_values
from codemods.rules.tensorflow.api import words

_LOOKUPS = words("""
    trainable_variables global_variables get_collection train.get_global_step
""")
_DESCRIPTIONS = ("shape", "get_shape", "dtype")
_KERAS_DESCRIPTIONS = ("summary", "count_params")


@dataclass(frozen=True)
class _Use:
    """`gone` are the nodes that `patches` take out. `runs` is set if a session did this."""

    patches: tuple[Patch, ...] = ()
    gone: tuple[ast.AST, ...] = ()
    runs: bool = False
    passed: tuple[ast.Call, str] | None = None


def follow(b: Builder, statement: ast.stmt) -> bool:
    """Deal with a statement's plain uses of built objects, and say whether any of them is a run."""
    if not sites.graph_part(b, statement):
        return False
    runs = sites.run_calls(b, statement)
    fetched = {node for call in runs for part in sites.graph_side(b, call) for node in ast.walk(part)}
    found: list[tuple[ast.expr, Value, list[_Use]]] = []
    covered: set[ast.AST] = set()
    for node in own_nodes(statement):
        if isinstance(node, ast.expr) and node not in covered and (value := _built(b, node)):
            uses = _uses(b, node, value)
            if uses is not None and (node not in fetched or all(use.runs for use in uses)):
                found.append((node, value, uses))
                covered.update(ast.walk(node), (gone for use in uses for gone in use.gone))
    if not found or (not runs and sites.graph_part(b, statement, but=covered)):
        return False
    b.end_stretch()
    b.program.consumed.update(covered)
    for node, value, uses in found:
        _spell(b, node, value)
        for use in uses:
            b.program.patches += use.patches
            if use.passed:
                call, parameter = use.passed
                function = b.sessions.passings[call].function
                b.passed.setdefault((function, parameter), {})[call] = value
                b.sessions.changed_functions.add(function)
    return any(use.runs for _, _, uses in found for use in uses)


def _built(b: Builder, node: ast.expr) -> Value | None:
    """The variable, list of them, model or optimizer that `node` only names."""
    if not _only_names(b, node) or not sites.graph_part(b, node):
        return None
    try:
        with b.moved(guarded=True):
            value = b.evaluate(b, node)
    except Decline:
        return None
    return (
        value
        if instances.is_built(b, value) and all(_is_in_reach(b, s) for s in symbols_of(value.code))
        else None
    )


def _only_names(b: Builder, node: ast.expr) -> bool:
    match node:
        case ast.Name(ctx=ast.Load()):
            return True
        case ast.Attribute(value=inner, ctx=ast.Load()) | ast.Subscript(inner, ast.Constant(), ast.Load()):
            return _only_names(b, inner)
        case ast.Call(func=callee):
            return vocabulary.tf_name(b.module, callee) in _LOOKUPS
    return False


def _is_in_reach(b: Builder, symbol: Symbol) -> bool:
    body, here = symbol.body, b.at.body.node
    if body is None or body.node is here:
        return True
    if body.owner:
        return body.owner is b.source.class_of(here) and symbol.stage is not Stage.PYTHON
    return body.node in b.source.ancestors(here)


def _spell(b: Builder, node: ast.expr, value: Value) -> None:
    code = instances.outside(b, value.code)
    for symbol in symbols_of(code):
        if symbol.stage is Stage.BUILD:
            b.program.exposed.setdefault(symbol, b.now())
            b.program.readers.add((symbol, b.at.body))
    b.program.patches.append(b.source.replacing(node, *code))


def _uses(b: Builder, node: ast.expr, value: Value) -> list[_Use] | None:
    """What is done with `node`, or None if that is more than plain code may do."""
    parent = b.source.parent(node)
    if passed := _passed(b, node):
        return [_Use(passed=passed)]
    if value.kind is Kind.KERAS and isinstance(parent, ast.Attribute) and b.source.is_called(parent):
        runs = parent.attr in vocabulary.KERAS_RUNS and b.sessions.is_shared_with_keras
        return [_Use(runs=runs)] if runs or parent.attr in _KERAS_DESCRIPTIONS else None
    if value.kind is Kind.VARIABLE:
        use = _use_of_a_variable(b, node, value)
        return [use] if use else None
    if not value.lists_variables:
        return None
    if _builtin(b, parent) == "len":
        return [_Use()]
    if (run := _run_of(b, node)) and value.kind is Kind.VARIABLES:
        return [_instead(b, run, node, "]", before="[variable.numpy() for variable in ")]
    if (loaded := _loop_variable(b, node)) is None:
        return None
    uses = [
        _Use() if _is_assigned_from(b, name) else _use_of_a_variable(b, name, element_of(value))
        for name in loaded
    ]
    return [use for use in uses if use] if all(uses) else None


def _builtin(b: Builder, node: ast.AST | None) -> str:
    dotted = b.module.resolve(node.func) if isinstance(node, ast.Call) else None
    return (dotted or "").removeprefix("builtins.")


def _passed(b: Builder, node: ast.expr) -> tuple[ast.Call, str] | None:
    call = b.module.enclosing(node, ast.Call)
    passing = b.sessions.passings.get(call) if call else None
    if call and passing and (passing.function.name == "__init__" or passing.function in b.calls.running):
        return next(((call, name) for name, given in passing.arguments.items() if given is node), None)
    return None


def _loop_variable(b: Builder, listed: ast.expr) -> list[ast.expr] | None:
    """Where the variable of a loop over `listed` is read, if it is only that loop's."""
    parent = b.source.parent(listed)
    wrapper = _builtin(b, parent) if listed in getattr(parent, "args", ()) else ""
    iterated = parent if wrapper in ("zip", "enumerate") else listed
    loop = b.source.parent(iterated) if iterated else None
    if not isinstance(loop, ast.For | ast.comprehension) or loop.iter is not iterated:
        return None
    target = loop.target
    if isinstance(iterated, ast.Call) and iterated is not listed:
        position = iterated.args.index(listed) + (wrapper == "enumerate")
        count = 2 if wrapper == "enumerate" else len(iterated.args)
        if not isinstance(target, ast.Tuple) or len(target.elts) != count or position >= count:
            return None
        target = target.elts[position]
    if not isinstance(target, ast.Name):
        return None
    whole = b.module.enclosing(loop, *COMPREHENSIONS) if isinstance(loop, ast.comprehension) else loop
    assert isinstance(whole, ast.expr | ast.stmt)
    span = b.source.span
    others = [each for each in b.source.occurrences[b.source.home(target), target.id] if each is not target]
    inside = [each for each in others if span(each).start in span(whole)]
    later = [each for each in others if span(each).start >= span(whole).stop]
    following = min(later, key=lambda each: span(each).start, default=None)
    stores = b.source.stores((b.source.home(target), target.id))
    if set(inside) & set(stores) or (following and following not in stores):
        return None
    return inside


def _is_assigned_from(b: Builder, node: ast.expr) -> bool:
    """`online` in `sess.run(target.assign(0.9 * target + 0.1 * online))`."""
    while isinstance(parent := b.source.parent(node), ast.BinOp):
        node = parent
    if not isinstance(parent, ast.Call) or parent.args[-1:] != [node]:
        return False
    return getattr(parent.func, "attr", "") in vocabulary.ASSIGNS and _run_of(b, parent) is not None


def _use_of_a_variable(b: Builder, node: ast.expr, value: Value) -> _Use | None:
    parent = b.source.parent(node)
    if isinstance(parent, ast.Attribute):
        if parent.attr in _DESCRIPTIONS or parent.attr == "name":
            # Keras 3 has other names, and tuples and strings for shapes and types.
            return None if value.has_keras_variables else _Use()
        call = b.source.parent(parent)
        if not isinstance(call, ast.Call) or call.func is not parent:
            return None
        given = [each for each in argument_values(call) if not b.sessions.holds(each)]
        if parent.attr == "eval" and not given:
            return _instead(b, call, node, ".numpy()")
        if len(given) == 1 and (parent.attr == "load" or parent.attr in vocabulary.ASSIGNS):
            run = call if parent.attr == "load" else _run_of(b, call)
            return _assignment(b, run, node, parent.attr.replace("load", "assign"), given[0])
    elif isinstance(parent, ast.Call):
        name = vocabulary.tf_name(b.module, parent.func)
        if name in vocabulary.ASSIGNS and len(parent.args) == len(argument_values(parent)) == 2:
            run = _run_of(b, parent) if parent.args[0] is node else None
            return _assignment(b, run, node, name, parent.args[1])
        if name == "train.global_step" and b.sessions.holds(argument_values(parent)[0]):
            return _instead(b, parent, node, ".numpy())", before="int(")
        if run := _run_of(b, node):
            return _instead(b, run, node, ".numpy()")
    return None


def _run_of(b: Builder, fetch: ast.expr) -> ast.Call | None:
    """The run that fetches just this, and feeds nothing."""
    match call := b.source.parent(fetch):
        case ast.Call(func=ast.Attribute(value=session, attr="run"), args=[_], keywords=[]):
            return call if b.sessions.holds(session) else None
    return None


def _assignment(
    b: Builder, run: ast.Call | None, variable: ast.expr, method: str, value: ast.expr
) -> _Use | None:
    """Outside a graph an assignment just happens."""
    if run is None or not isinstance(b.source.parent(run), ast.Expr) or sites.graph_part(b, value):
        return None
    return _instead(b, run, variable, f".{method}(", value, ")")


def _instead(b: Builder, call: ast.Call, variable: ast.expr, *rest: str | ast.expr, before: str = "") -> _Use:
    parts = (before, variable, *rest)
    kept = {node for part in parts if not isinstance(part, str) for node in ast.walk(part)}
    patch = b.source.replacing(call, *(p if isinstance(p, str) else b.source.span(p) for p in parts))
    return _Use((patch,), tuple(node for node in ast.walk(call) if node not in kept), runs=True)
