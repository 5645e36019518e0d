"""Comprehensions, and loops that only append to a list.

One that only computes tensors is copied into the functions. One that makes variables is unrolled.
"""

from __future__ import annotations

import ast
from dataclasses import replace

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Code, Decline, Stage, indented, symbols_of
from codemods.lift.plain.source import own_nodes, path_of
from codemods.lift.plain.understand import calls, folding, helpers, purity
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.values import Kind, Value, container, derived, element_of

MAX_UNROLLED = 16
Comprehension = ast.ListComp | ast.GeneratorExp | ast.DictComp


def enter(b: Builder, scope: ast.AST, target: ast.expr | ast.arg, value: Value) -> None:
    """Give a value to the variable of a comprehension or a lambda. It keeps its name."""
    if isinstance(target, ast.Tuple | ast.List):
        members = value.items if value.items and len(value.items) == len(target.elts) else None
        for number, each in enumerate(target.elts):
            member = members[number] if members else value
            enter(b, scope, each, replace(member, variables=member.variables or value.variables))
    elif isinstance(target, ast.Name | ast.arg):
        name = target.id if isinstance(target, ast.Name) else target.arg
        b.program.reserved.add(name)
        kind = Kind.TENSOR if value.kind is Kind.CONTAINER else value.kind
        b.frame(scope).values[name] = Value(
            kind, (name,), atomic=True, variables=value.variables, is_unnamed=True
        )
    else:
        raise Decline("this loop variable is not followed", target)


def _makes_state(b: Builder, node: ast.AST) -> bool:
    names = (
        name for each in (node, *helpers.called_under(b, node)) for name in purity.tensorflow_names(b, each)
    )
    return any(not vocabulary.is_op(name) and name not in vocabulary.ASSIGNS for name in names)


def comprehension(b: Builder, node: Comprehension) -> Value:
    try:
        return _comprehension(b, node)
    finally:
        b.frames.pop(node, None)


def _comprehension(b: Builder, node: Comprehension) -> Value:
    first = node.generators[0]
    children = [(first.iter, b.evaluate(b, first.iter))]
    if children[0][1].effect:
        raise Decline("effects are picked from a list", node)
    results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
    members = folding.iterated(children[0][1])
    if (picked := _picked(b, node, members)) is not None:
        # A generator that is a call's only argument has the call's parentheses.
        call = b.source.parent(node)
        bare = isinstance(call, ast.Call) and b.source.span(call).stop == b.source.span(node).stop
        return replace(picked, code=("(", *picked.code, ")")) if bare else picked
    if members is not None and len(members) <= MAX_UNROLLED and len(node.generators) == 1 and not first.ifs:
        keyed = children[0][1].keys is not None and not children[0][1].is_plain
        if (keyed or _makes_state(b, results[-1])) and not isinstance(node, ast.GeneratorExp):
            return _unrolled(b, node, results, members)
    with b.moved(guarded=True):
        for number, generator in enumerate(node.generators):
            if number:
                children.append((generator.iter, b.evaluate(b, generator.iter)))
            enter(b, node, generator.target, element_of(children[-1][1]))
            children += [(condition, b.evaluate(b, condition)) for condition in generator.ifs]
        children += [(result, b.evaluate(b, result)) for result in results]
        value = calls.combined(b, node, children, tensor=not all(each.is_plain for _, each in children))
    _require_no_hiding([generator.target for generator in node.generators], children[1:], node)
    if value.effect and isinstance(node, ast.GeneratorExp):
        raise Decline("effects are made lazily", node)
    if isinstance(node, ast.DictComp):
        return value
    return _listed(value, b.source.code(first.target), [each for _, each in children])


def _picked(b: Builder, node: Comprehension, members: tuple[Value, ...] | None) -> Value | None:
    """`[v for v in variables if "bias" not in v.name]`, where the names are known."""
    first = node.generators[0]
    if not members or not first.ifs or len(node.generators) > 1 or isinstance(node, ast.DictComp):
        return None
    if not all(member.variable_name for member in members) or _makes_state(b, node.elt):
        return None
    kept = []
    with b.moved(guarded=True):
        for member in members:
            bind(b, node, first.target, member)
            verdicts = [folding.truth(b.evaluate(b, condition)) for condition in first.ifs]
            if None in verdicts:
                return None
            kept += [member] if all(verdicts) else []
        listed = replace(container(kept), kind=Kind.VARIABLES)
        if path_of(node.elt) == path_of(first.target):
            return listed
        enter(b, node, first.target, element_of(listed))
        element = b.operand(b.evaluate(b, node.elt))
    _require_no_hiding([first.target], [(node.elt, element)], node)
    if element.effect and isinstance(node, ast.GeneratorExp):
        raise Decline("effects are made lazily", node)
    target = b.source.code(first.target)
    code = ("[", *element.code, " for ", *target, " in ", *listed.code, "]")
    return _listed(derived(Kind.TENSOR, code, [listed, element]), target, [listed, element])


def _require_no_hiding(targets: list[ast.expr], parts: list[tuple[ast.expr, Value]], node: ast.AST) -> None:
    """An inlined helper's arguments are spelled with its caller's names."""
    own = {path_of(name) for target in targets for name in ast.walk(target)}
    if any(s.stage is Stage.PYTHON and s.hint in own for _, part in parts for s in symbols_of(part.code)):
        raise Decline("a loop variable hides a name of the caller's", node)


def _listed(value: Value, target: Code, parts: list[Value]) -> Value:
    last = parts[-1]
    if last.kind is Kind.VARIABLE:
        return replace(value, kind=Kind.VARIABLES)
    if value.effect and len(parts) == 2:
        loop = ("for ", *target, " in ", *parts[0].code, ":\n    ", *indented(last.code))
        return replace(value, as_loop=loop)
    return replace(value, element=last) if last.items and last.keys is None else value


def _unrolled(b: Builder, node: Comprehension, results: list[ast.expr], members: tuple[Value, ...]) -> Value:
    rows = []
    for member in members:
        bind(b, node, node.generators[0].target, member)
        rows.append([b.evaluate(b, result) for result in results])
        rows[-1][-1] = rows[-1][-1] if b.at.guarded else b.bound(rows[-1][-1], "item")
    if isinstance(node, ast.DictComp) and not all(key.firm and isinstance(key.const, str) for key, _ in rows):
        raise Decline("the keys of a dict are known only when the program runs", node)
    keys = tuple(row[0].const for row in rows) if isinstance(node, ast.DictComp) else None
    return container([row[-1] for row in rows], keys)


def bind(b: Builder, scope: ast.AST, target: ast.expr, member: Value) -> None:
    """The variable of an unrolled loop stands for its value, and is no name of the output."""
    if isinstance(target, ast.Tuple) and member.items and len(member.items) == len(target.elts):
        for each, item in zip(target.elts, member.items, strict=True):
            bind(b, scope, each, item)
    elif isinstance(target, ast.Name) and b.source.home(target) is scope:
        b.frame(scope).set(target.id, replace(member, is_unnamed=True))
    else:
        raise Decline("this loop variable is not followed", target)


def appending(b: Builder, loop: ast.For, iterated: Value) -> tuple[ast.expr, Value] | None:
    """The list that a loop fills and its members, as a comprehension, if the loop does nothing else."""
    block, condition = loop.body, None
    if len(block) == 1 and isinstance(only := block[0], ast.If) and not only.orelse:
        block, condition = only.body, only.test
    match block:
        case [*before, ast.Expr(ast.Call(ast.Attribute(listed, "append"), [element], []))]:
            temporaries = [each for each in before if _is_read_once(each, loop)]
        case _:
            return None
    known = b.known(listed)
    assigns = any(getattr(node, "attr", "") in vocabulary.ASSIGNS for node in own_nodes(loop))
    if (
        len(temporaries) < len(before)
        or not known
        or known.items != ()
        or _makes_state(b, ast.Module(block, []))
    ):
        return None
    if iterated.effect or (folding.iterated(iterated) is not None and not assigns):
        return None
    scope = b.source.function_of(loop)
    enter(b, scope, loop.target, element_of(iterated))
    parts: list[tuple[ast.expr, Value]] = []
    with b.moved(guarded=True):
        iterated = b.operand(iterated)
        parts += [(condition, b.operand(b.evaluate(b, condition)))] if condition else []
        for each in temporaries:
            assert isinstance(each, ast.Assign) and isinstance(each.targets[0], ast.Name)
            value = b.evaluate(b, each.value)
            code = value.code if isinstance(each.value, ast.Call) else ("(", *value.code, ")")
            bind(b, scope, each.targets[0], replace(value, code=code))
        parts.append((element, b.operand(b.evaluate(b, element))))
    _require_no_hiding([loop.target], parts, loop)
    target, values = b.source.code(loop.target), [iterated, *(value for _, value in parts)]
    test = (" if ", *values[1].code) if condition else ()
    if any(isinstance(node, ast.IfExp | ast.Lambda) for node in (loop.iter, condition)):
        raise Decline("this loop is not followed", loop)
    code = ("[", *values[-1].code, " for ", *target, " in ", *iterated.code, *test, "]")
    return listed, _listed(derived(Kind.TENSOR, code, values), target, values)


def _is_read_once(statement: ast.stmt, loop: ast.For) -> bool:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]):
            uses = [node for node in own_nodes(loop) if isinstance(node, ast.Name) and node.id == name]
            return len(uses) == 2 and uses[1].lineno > (statement.end_lineno or 0)
    return False
