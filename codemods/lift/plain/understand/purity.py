"""Whether a function of the module only computes tensors, so that it can stay and be called from a trace."""

from __future__ import annotations

import ast

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Function, Stage, Symbol
from codemods.lift.plain.source import DEFINITIONS, own_nodes, parameters_of, path_of
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.values import Kind, Value

_PURE_STATEMENTS = (ast.Assign, ast.AugAssign, ast.Return, ast.If, ast.For, ast.Assert, ast.Pass, ast.Expr)
KEEPABLE = (Kind.VARIABLE, Kind.VARIABLES, Kind.CONTAINER)


class NotPure(Exception):
    pass


def tensorflow_names(b: Builder, node: ast.AST) -> list[str]:
    """The TensorFlow names under `node` that mean something to a graph."""
    return [b.tensorflow_names[each] for each in b.source.walk(node) if each in b.tensorflow_names]


def is_pure(b: Builder, function: Function) -> bool:
    try:
        return all(value.is_plain for value in outer_reads(b, function, []))
    except NotPure:
        return False


def only_computes_and_assigns(b: Builder, function: Function) -> bool:
    try:
        outer_reads(b, function, [], assigning=True)
    except NotPure:
        return False
    return True


def outer_reads(
    b: Builder, function: Function, callers: list[Function], assigning: bool = False
) -> list[Value]:
    """What a pure function reads from outside itself."""
    if function in callers or function.decorator_list:
        raise NotPure
    reads: list[Value] = []
    local = b.source.bound_in(function) - {parameter.arg for parameter in parameters_of(function)}
    for node in own_nodes(ast.Module(function.body, [])):
        if isinstance(node, DEFINITIONS) or (
            isinstance(node, ast.stmt) and not isinstance(node, _PURE_STATEMENTS)
        ):
            raise NotPure
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            raise NotPure
        if isinstance(node, ast.Yield | ast.YieldFrom) or getattr(node, "attr", "") in (
            "name",
            "op",
            "graph",
        ):
            raise NotPure
        if isinstance(node, ast.Call) and not _is_pure_call(b, node, local, assigning):
            raise NotPure
        if isinstance(node, ast.Compare) and not _compares_settings(node):
            raise NotPure
        if isinstance(callee := b.source.definition(node), Function):
            reads += outer_reads(b, callee, [*callers, function])
        elif (
            not assigning
            and (place := b.source.place(node))
            and function not in (place[0], *b.source.ancestors(place[0]))
        ):
            reads.append(_outer(b, node, place))
    names = tensorflow_names(b, function)
    if b.follows_losses and any(name.startswith("losses.") for name in names):
        raise NotPure
    if not all(_is_allowed(name, assigning) for name in names):
        raise NotPure
    return reads


def _is_allowed(name: str, assigning: bool) -> bool:
    effects = (*vocabulary.ASSIGNS, "group") if assigning else ()
    return vocabulary.is_op(name) or name in (*effects, "compat.dimension_value")


def _compares_settings(node: ast.Compare) -> bool:
    """`==` on tensors was identity. With a string, it is the same in TensorFlow 2."""
    by_equality = any(isinstance(op, ast.Eq | ast.NotEq | ast.In | ast.NotIn) for op in node.ops)
    sides = [node.left, *node.comparators]
    texts = any(isinstance(getattr(each, "value", None), str) for each in ast.walk(node))
    return not by_equality or texts or any(path_of(getattr(side, "func", node)) == "len" for side in sides)


def _outer(b: Builder, node: ast.AST, place: tuple[ast.AST, str]) -> Value:
    known = b.known(node)
    if known is None or known.is_plain:
        return Value(Kind.PYTHON, (Symbol(place[1], Stage.PYTHON, None, b.now()),))
    if known.kind not in KEEPABLE or known.is_traced or not known.symbol or known.symbol.hint != place[1]:
        raise NotPure
    return known


def _is_pure_call(b: Builder, node: ast.Call, local: set[str], assigning: bool) -> bool:
    if name := vocabulary.tf_name(b.module, node.func):
        return _is_allowed(name, assigning)
    if isinstance(b.source.definition(node.func), Function):
        return True
    if dotted := b.module.resolve(node.func):
        return vocabulary.is_pure_python(dotted)
    if not isinstance(node.func, ast.Attribute):
        return False
    if node.func.attr == "append":
        return path_of(node.func.value) in local
    return node.func.attr in vocabulary.TENSOR_MEMBERS - {"sample"} or (
        assigning and node.func.attr in vocabulary.ASSIGNS
    )
