"""`net.copy_from(other)`: another object's method that only returns assignments between variables.

It stays, and is called from a traced function, where every assignment that is made takes place.
"""

from __future__ import annotations

import ast

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline, Function, Patch, Stage, symbols_of
from codemods.lift.plain.source import path_of
from codemods.lift.plain.understand import helpers, instances, purity
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.values import Kind, Value


def call(b: Builder, method: Function, given: Call) -> Value:
    callee = given.node.func
    assert isinstance(callee, ast.Attribute)
    assignments = [
        node
        for node in ast.walk(method)
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in vocabulary.ASSIGNS
    ]
    simple = path_of(callee.value) and all(value.is_plain and value.atomic for value in given.values.values())
    if not (simple and purity.only_computes_and_assigns(b, method) and _are_returned(b, method, assignments)):
        raise Decline("another object builds a part of the graph", given.node)
    for node in ast.walk(method):
        if isinstance(node, ast.Name) and (known := b.known(node)) and not known.is_plain:
            raise Decline("another object builds a part of the graph", given.node)
        # A setting may have changed since the constructor ran, but it is read now, as it was in TF1.
        for value in helpers.attributes_named(b, node.attr) if isinstance(node, ast.Attribute) else []:
            if not value.is_plain:
                _keep_attribute(b, node, value)
    for node in assignments if method not in b.kept else ():
        if vocabulary.tf_name(b.module, node.func):
            _assign_by_method(b, node)
    b.kept.add(method)
    parts = {callee.value: b.python(callee.value), **given.values}
    code = b.source.code(given.node, [(b.source.span(node), value.code) for node, value in parts.items()])
    return Value(Kind.TENSOR, code, effect=True)


def _are_returned(b: Builder, method: Function, assignments: list[ast.Call]) -> bool:
    """Whether the one `return` has them all: directly, or in a list that they were appended to."""
    last = method.body[-1]
    if not isinstance(last, ast.Return) or sum(isinstance(n, ast.Return) for n in ast.walk(method)) > 1:
        return False

    def is_returned(node: ast.AST) -> bool:
        match parent := b.source.parent(node):
            case ast.List() | ast.Tuple() | ast.Starred():
                return is_returned(parent)
            case ast.ListComp(elt=element):
                return element is node and is_returned(parent)
            case ast.Call(func=callee) if vocabulary.tf_name(b.module, callee) == "group":
                return is_returned(parent)
            case ast.Call(func=ast.Attribute(ast.Name() as name, "append")) | ast.Assign(
                [ast.Name() as name]
            ):
                found = b.source.occurrences[b.source.home(name), name.id]
                stores = b.source.stores((method, name.id))
                in_a_loop = isinstance(parent, ast.Assign) and parent not in method.body
                uses = [use for use in found if use not in stores and use.lineno >= name.lineno]
                kept = [use for use in uses if not in_a_loop or b.source.statement_of(use) is not last]
                return len(stores) == 1 and any(use is not name and is_returned(use) for use in kept)
        return parent is last

    return bool(assignments) and all(map(is_returned, assignments))


def _keep_attribute(b: Builder, node: ast.AST, value: Value) -> None:
    """The method names an attribute, so the constructor has to set it."""
    if not instances.is_built(b, value) or not value.symbol:
        raise Decline("another object's tensors are used", node)
    (symbol,) = symbols_of(instances.outside(b, value.code))
    if symbol.hint != f"self.{getattr(node, 'attr', '')}" or symbol.stage is not Stage.BUILD:
        raise Decline("a variable has two names", node)
    symbol.pinned = True
    b.program.exposed.setdefault(symbol, b.now())


def _assign_by_method(b: Builder, node: ast.Call) -> None:
    """Keras 3's variables have `assign`, but are not what `tf.assign` takes."""
    match node:
        case ast.Call(args=[ast.Name() | ast.Attribute() | ast.Subscript() as variable, value], keywords=[]):
            method = vocabulary.tf_name(b.module, node.func)
            whole, span = b.source.span(node), b.source.span
            pieces = (span(variable), f".{method}(", span(value), ")")
            b.program.patches.append(Patch(whole.start, whole.stop, pieces))
        case _:
            raise Decline("this assignment is not understood", node)
