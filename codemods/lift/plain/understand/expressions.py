"""Evaluates an expression of the building code to a `Value`: its kind, and its code in terms of symbols."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from codemods.analysis.scopes import COMPREHENSIONS
from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline, Function, Stage, Symbol, imported, sketch, symbols_of
from codemods.lift.plain.source import parameters_of, path_of
from codemods.lift.plain.understand import calls, cells, comprehensions, folding, helpers, keras, shapes
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.graph import KEYS
from codemods.lift.plain.understand.values import (
    UNKNOWN,
    Kind,
    Value,
    container,
    derived,
    element_of,
    is_tuple,
    literal,
)
from codemods.lift.syntax import argument_values

_ITERATORS = re.compile(r"builtins\.(zip|map|filter|iter|enumerate|reversed)$|itertools\.")
_PRIMARY = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Constant, ast.List, ast.Dict, ast.ListComp)


def evaluate(b: Builder, node: ast.expr) -> Value:
    match node:
        case ast.Constant() | ast.JoinedStr() if node.lineno != node.end_lineno:
            raise Decline("a string spans lines", node)
        case ast.Constant(value=constant):
            return replace(literal(constant), code=b.source.code(node))
        case ast.Name() | ast.Attribute():
            return _reference(b, node)
        case ast.List() | ast.Tuple() | ast.Dict():
            return _display(b, node)
        case ast.Subscript():
            return _subscript(b, node)
        case ast.Call():
            return _call(b, node)
        case ast.JoinedStr():
            return _formatted(b, node)
        case ast.IfExp() | ast.BoolOp():
            return _choice(b, node)
        case ast.Lambda():
            return _lambda(b, node)
        case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
            return comprehensions.comprehension(b, node)
        case ast.BinOp() | ast.UnaryOp() | ast.Compare():
            return _operation(b, node)
        case ast.Starred(value=inner):
            return _starred(b, evaluate(b, inner))
        case ast.Slice():
            return _generic(b, node, _children(b, node))
    raise Decline("this kind of expression is not followed", node)


def _starred(b: Builder, value: Value) -> Value:
    """Its members stay known, for `tf.group`, but it is no longer one value."""
    if not value.is_plain:
        value = replace(b.operand(value), kind=Kind.TENSOR)
    return replace(value, code=("*", *value.code), atomic=False, firm=False, unrolled=None, dims=None)


def _children(b: Builder, node: ast.expr) -> list[tuple[ast.expr, Value]]:
    return [
        (child, evaluate(b, child)) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)
    ]


def _generic(b: Builder, node: ast.expr, children: Sequence[tuple[ast.expr, Value]]) -> Value:
    """Python if all its parts are, and else something that is computed inside the trace."""
    return calls.combined(b, node, children, tensor=not all(value.is_plain for _, value in children))


def _in_place_of(b: Builder, node: ast.expr, value: Value) -> Value:
    """`value`, with parentheses if it stands for `node` in a larger expression and needs them."""
    parent = b.source.parent(node)
    free = isinstance(parent, ast.stmt | ast.keyword | ast.List | ast.Tuple | ast.Dict) or (
        isinstance(parent, ast.Call) and node in parent.args
    )
    if free or value.atomic or not value.code:
        return value
    if isinstance(ast.parse(f"({sketch(value.code)})", mode="eval").body, _PRIMARY):
        return value
    return replace(value, code=("(", *value.code, ")"))


def _reference(b: Builder, node: ast.Name | ast.Attribute) -> Value:
    if name := vocabulary.tf_name(b.module, node):
        return _tensorflow(b, node, name)
    if isinstance(node, ast.Name) and isinstance(b.source.home(node), (*COMPREHENSIONS, ast.Lambda)):
        if value := b.frame(b.source.home(node)).values.get(node.id):
            return replace(value, is_unnamed=False)
        raise Decline(f"{node.id} changes between runs", node)
    if isinstance(node, ast.Attribute) and _is_a_property(b, node):
        base = Value(Kind.PYTHON, ("self",)) if path_of(node) else evaluate(b, node.value)
        if any(helpers.mentions_tensorflow(b, each) for each in b.source.methods_named(node.attr)):
            raise Decline("a property builds a part of the graph", node)
        if base.is_plain:
            return replace(calls.combined(b, node, [(node.value, base)], False), drawn=base.drawn or b.now())
    if path_of(node):
        return _named(b, node)
    assert isinstance(node, ast.Attribute)
    if found := calls.attribute_of_instance(b, node):
        return found
    of_the_op = node.attr == "name" and isinstance(node.value, ast.Attribute) and node.value.attr == "op"
    base = evaluate(b, getattr(node.value, "value", node) if of_the_op else node.value)
    if node.attr == "name" and (legacy := base.variable_name):
        return literal(legacy if of_the_op else f"{legacy}:0")
    if of_the_op:
        raise Decline("the name of an op is used", node)
    if base.is_plain and not b.module.resolve(node):
        b.taken_for_plain.add(node)
    if base.kind is Kind.KERAS and node.attr in keras.ENDS:
        return keras.end(base, node)
    if base.kind is Kind.KERAS and node.attr in keras.WEIGHTS:
        return keras.weights(b, base, node.attr)
    if base.kind is Kind.CELL and node.attr in keras.WEIGHTS:
        return cells.weights(b, base, node)
    if base.kind is Kind.SCOPE and node.attr == "name":
        return literal(getattr(base.const, "name", ""))
    if base.kind is Kind.VARIABLE and node.attr == "name" and not base.has_keras_variables:
        return derived(Kind.TENSOR, (*base.code, ".name"), [])
    if not base.is_plain and node.attr not in vocabulary.TENSOR_MEMBERS:
        raise Decline(f"`.{node.attr}` of a part of the graph is not followed", node)
    return replace(_generic(b, node, [(node.value, base)]), atomic=base.is_plain and base.atomic)


def _is_a_property(b: Builder, node: ast.Attribute) -> bool:
    decorators = (each for method in b.source.methods_named(node.attr) for each in method.decorator_list)
    return not b.module.resolve(node) and any(ast.unparse(each).endswith("property") for each in decorators)


def _is_an_iterator(b: Builder, node: ast.expr) -> bool:
    """One trace would use it up for the next."""
    values = b.source.assigned_to(node)
    makers = [b.module.resolve(value.func) or "" for value in values if isinstance(value, ast.Call)]
    return any(isinstance(value, ast.GeneratorExp) for value in values) or any(map(_ITERATORS.match, makers))


def _tensorflow(b: Builder, node: ast.expr, name: str) -> Value:
    code = (imported(b.module.resolve(node) or ""),)
    if name.startswith("GraphKeys.") and (key := KEYS.get(name.partition(".")[2])):
        return Value(Kind.KEY, code, atomic=True, const=key, firm=True)
    if vocabulary.is_op(name) or vocabulary.is_harmless(name):
        return Value(Kind.PYTHON, calls.callee_code(b, node), atomic=True, dotted=name)
    raise Decline(f"{name} is not followed", node)


def _named(b: Builder, node: ast.expr) -> Value:
    place = b.source.place(node)
    if b.sessions.holds(node) or path_of(node) == "self" or place is None:
        raise Decline(f"{path_of(node)} is used in building the graph", node)
    known = b.known(node)
    if (not known or known.is_plain) and _is_an_iterator(b, node):
        taken = path_of(getattr(b.source.parent(node), "func", node)) == "next"
        if not taken and not (known and known.unrolled and b.frame(place[0]).inlined):
            raise Decline(f"{place[1]} can be iterated only once", node)
    if b.frame(place[0]).inlined:
        if known is None:
            raise Decline(f"{place[1]} is not known here", node)
        return known
    if known and (known.is_unnamed or not known.is_plain):
        return replace(known, is_unnamed=False) if known.is_unnamed else known
    if isinstance(function := b.source.definition(node), Function) and helpers.mentions_tensorflow(
        b, function
    ):
        helpers.keep_as_value(b, function, node)
    value = b.python(node)
    if known is None:
        return value
    if known.origin:
        known = b.frame(place[0]).values[place[1]] = replace(known, origin=None)
    items = known.items and tuple(Value(Kind.PYTHON, ("?",), const=item.const) for item in known.items)
    return replace(known, code=value.code, atomic=True, firm=False, items=items, drawn=None, unrolled=None)


def _display(b: Builder, node: ast.List | ast.Tuple | ast.Dict) -> Value:
    children = _children(b, node)
    values = dict(children)
    members = node.values if isinstance(node, ast.Dict) else node.elts
    keys = None
    if isinstance(node, ast.Dict):
        if any(values[key].kind in (Kind.TENSOR, Kind.VARIABLE) for key in node.keys if key):
            raise Decline("a dict has tensors as keys", node)
        keys = tuple(values[key].const if key and values[key].firm else UNKNOWN for key in node.keys)
    if UNKNOWN in (keys or ()) or any(isinstance(member, ast.Starred) for member in members):
        return _generic(b, node, children)
    if isinstance(b.source.parent(node), ast.Subscript) and isinstance(node, ast.Tuple):
        return _generic(b, node, children)
    code = b.source.code(node, [(b.source.span(child), value.code) for child, value in children])
    if isinstance(node, ast.Tuple) and (
        not members or b.source.span(members[0]).start == b.source.span(node).start
    ):
        code = ("(", *code, ")") if members else code
    return container([values[member] for member in members], keys, code)


def _subscript(b: Builder, node: ast.Subscript) -> Value:
    if (tensor := shapes.asked_of(node.value)) and (known := b.known(tensor)) and known.dims:
        with b.moved(guarded=True):
            index = evaluate(b, node.slice)
        if size := shapes.dimension(known.dims, index):
            return _in_place_of(b, node, size)
    base = evaluate(b, node.value)
    if isinstance(node.slice, ast.Slice):
        children = _children(b, node.slice)
        members = folding.sequence(base)
        bounds = {child: bound.const for child, bound in children if bound.firm and type(bound.const) is int}
        if members is not None and len(bounds) == len(children):
            ends = (node.slice.lower, node.slice.upper, node.slice.step)
            part = container(members[slice(*(bounds[end] if end else None for end in ends))])
            return replace(part, kind=base.kind) if base.kind is Kind.VARIABLES else part
        index = _generic(b, node.slice, children)
    else:
        index = evaluate(b, node.slice)
        if (member := _member(base, index)) is not None:
            if member.kind is Kind.VARIABLE and base.symbol and not base.is_traced:
                spelled = b.source.code(
                    node, [(b.source.span(node.value), base.code), (b.source.span(node.slice), index.code)]
                )
                return replace(member, code=spelled)
            return member
    if base.effect:
        raise Decline("one of several effects is picked out", node)
    value = _generic(b, node, [(node.value, base), (node.slice, index)])
    if base.kind is Kind.VARIABLES:
        return replace(value, kind=Kind.VARIABLES if isinstance(node.slice, ast.Slice) else Kind.VARIABLE)
    return value


def _member(base: Value, index: Value) -> Value | None:
    if base.items is None or not (base.firm and index.firm and all(item.atomic for item in base.items)):
        return None
    if base.keys is not None:
        return dict(zip(base.keys, base.items, strict=True)).get(index.const)
    lowest = 0 if base.partial else -len(base.items)
    return (
        base.items[index.const]
        if type(index.const) is int and lowest <= index.const < len(base.items)
        else None
    )


def _operation(b: Builder, node: ast.BinOp | ast.UnaryOp | ast.Compare) -> Value:
    children = _children(b, node)
    values = [value for _, value in children]
    op = node.ops[0] if isinstance(node, ast.Compare) else node.op
    asks_for_none = isinstance(op, ast.Is | ast.IsNot) and len(values) == 2 and folding.is_none(values[1])
    if asks_for_none and (none := folding.is_none(values[0])) is not None:
        return literal(none == isinstance(op, ast.Is))
    if all(value.is_plain for value in values):
        if isinstance(op, ast.Add) and (whole := _concatenated(*values)):
            return whole
        unfolded = _generic(b, node, children)
        return folding.operation(op, values, unfolded) if len(values) <= 2 else unfolded
    if isinstance(node, ast.Compare) and any(isinstance(each, ast.Eq | ast.NotEq) for each in node.ops):
        raise Decline("tensors are compared by identity", node)
    if isinstance(op, ast.In | ast.NotIn) and not sketch(values[1].code).endswith(".name"):
        raise Decline("tensors are compared by identity", node)
    if isinstance(op, ast.Add) and (whole := _concatenated(*values)):
        return whole
    result = _generic(b, node, children)
    if isinstance(op, ast.Add | ast.Sub | ast.Mult | ast.Div | ast.Gt | ast.Lt):
        result = replace(result, is_instance=True, dims=shapes.broadcast(values))
    return replace(result, kind=Kind.VARIABLES) if all(v.kind is Kind.VARIABLES for v in values) else result


def _concatenated(left: Value, right: Value) -> Value | None:
    first, second = folding.sequence(left), folding.sequence(right)
    if first is None or second is None:
        return None
    whole = container([*first, *second], is_tuple=left.symbol is None and is_tuple(left))
    if Kind.VARIABLES in (left.kind, right.kind) and all(
        item.kind is Kind.VARIABLE for item in whole.items or ()
    ):
        return replace(whole, kind=Kind.VARIABLES, code=(*left.code, " + ", *right.code))
    return whole


def _formatted(b: Builder, node: ast.JoinedStr) -> Value:
    fields = [part for part in node.values if isinstance(part, ast.FormattedValue)]
    values = [evaluate(b, field.value) for field in fields]
    spelled_alike = all(
        value.is_plain and value.drawn is None and sketch(value.code) == ast.unparse(field.value)
        for field, value in zip(fields, values, strict=True)
    )
    if all(field.conversion == -1 and not field.format_spec for field in fields):
        template = "".join(
            str(part.value).replace("%", "%%") if isinstance(part, ast.Constant) else "%s"
            for part in node.values
        )
        result = folding.folded(lambda *constants: template % constants, values, Value(Kind.PYTHON, ()))
        if result.const is not UNKNOWN:
            return replace(literal(result.const), firm=result.firm)
    # Positions inside an f-string are unreliable, so its names cannot be renamed or captured.
    if not spelled_alike or b.at.helpers or b.at.body.owner:
        raise Decline("an f-string is not followed", node)
    return Value(Kind.PYTHON, b.source.code(node), drawn=b.now())


def _choice(b: Builder, node: ast.IfExp | ast.BoolOp) -> Value:
    first = node.test if isinstance(node, ast.IfExp) else node.values[0]
    test = evaluate(b, first)
    if (decided := folding.truth(test)) is not None:
        if isinstance(node, ast.IfExp):
            return _in_place_of(b, node, evaluate(b, node.body if decided else node.orelse))
        if decided == isinstance(node.op, ast.Or):
            return test
        if len(node.values) == 2:
            return _in_place_of(b, node, evaluate(b, node.values[1]))
    others = [node.body, node.orelse] if isinstance(node, ast.IfExp) else node.values[1:]
    with b.moved(guarded=True):
        branches = [(other, evaluate(b, other)) for other in others]
        if any(value.effect for _, value in branches):
            raise Decline("an effect depends on a setting", node)
        return _generic(b, node, [(first, test), *branches])


def _lambda(b: Builder, node: ast.Lambda) -> Value:
    if node.args.defaults or node.args.kw_defaults:
        raise Decline("a lambda has defaults", node)
    for parameter in parameters_of(node):
        comprehensions.enter(b, node, parameter, _parameter(b, node))
    with b.moved(guarded=True):
        body = evaluate(b, node.body)
        value = _generic(b, node, [(node.body, body)])
    if body.drawn is not None:
        raise Decline("a lambda calls Python that may have effects", node)
    closed = not value.variables and all(_is_python(symbol) for symbol in symbols_of(body.code))
    b.at.body.closed_over += symbols_of(body.code)
    return replace(value, kind=Kind.PYTHON) if closed and not value.effect else value


def _parameter(b: Builder, node: ast.Lambda) -> Value:
    """A tensor, but for the key of `sorted(variables, key=lambda v: v.name)`."""
    keyword = b.source.parent(node)
    match b.source.parent(keyword) if isinstance(keyword, ast.keyword) else None:
        case ast.Call(func=callee, args=[listed]) if b.module.resolve(callee) == "builtins.sorted":
            with b.moved(guarded=True):
                return element_of(evaluate(b, listed))
    return Value(Kind.TENSOR, ("?",))


def _is_python(symbol: Symbol) -> bool:
    return symbol.stage in (Stage.PYTHON, Stage.IMPORT)


def _call(b: Builder, node: ast.Call) -> Value:
    name = vocabulary.tf_name(b.module, node.func)
    receiver = calls.receiver_of(b, node)
    callee = evaluate(b, receiver) if receiver else None
    arguments = argument_values(node)
    with b.moved(eager=b.at.eager or name in ("Variable", "get_variable")):
        values = {argument: evaluate(b, argument) for argument in arguments}
    call = Call(node, name or getattr(node.func, "attr", getattr(node.func, "id", "")), values)
    return _in_place_of(b, node, calls.dispatch(b, call, name, callee))
