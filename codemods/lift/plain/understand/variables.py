"""Calls that make variables, under the names that TF1 gave them."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from codemods.lift.plain.model import (
    Code,
    Decline,
    Stage,
    Symbol,
    has_a_seed,
    imported,
    joined,
    sketch,
    symbols_of,
)
from codemods.lift.plain.understand import shapes
from codemods.lift.plain.understand.arguments import Arguments, Call
from codemods.lift.plain.understand.builder import Builder, drawn_afresh
from codemods.lift.plain.understand.graph import (
    GLOBALS,
    REGULARIZERS,
    TRAINABLES,
    Graph,
    Reuse,
    Saved,
)
from codemods.lift.plain.understand.values import Kind, Value, Variable, derived, literal
from codemods.lift.plain.vocabulary import GLOBAL_INITIALIZERS, may_name_an_op

_FLOAT32 = (imported("tensorflow.float32"),)
_VARIABLE = imported("tensorflow.Variable")
NOTHING = literal(None)


def plain(arguments: Arguments, name: str) -> Value | None:
    value = arguments.get(name)
    if value and not value.is_plain:
        raise Decline(f"the {name} of {arguments.call.name} is a part of the graph", arguments.call.node)
    return value


def variable(b: Builder, call: Call) -> Value:
    arguments = call.bind("initial_value trainable name dtype collections use_resource")
    if len(call.node.args) > 2:
        raise Decline("a variable has settings by position", call.node)
    initial = arguments["initial_value"]
    _require_known_start(b, initial, call.node)
    name = free_name(b, arguments.constant("name", str) or "Variable", call)
    if has_a_seed(initial.code):
        arguments = arguments.with_values(initial_value=replace(initial, code=drawn_afresh(initial.code)))
    code = arguments.rewritten(b.source, (_VARIABLE,), "name collections use_resource", named(b, name))
    made = replace(derived(Kind.VARIABLE, code, call.values.values()), dims=initial.dims)
    return _register(b, name, made, arguments)


def free_name(b: Builder, name: str, call: Call) -> str:
    if may_name_an_op(name):
        raise Decline(f"an op may have the name {name} already", call.node)
    return b.graph.unique_name(name)


def get_variable(b: Builder, call: Call) -> Value:
    arguments = call.bind("name shape dtype initializer regularizer trainable collections")
    short = arguments.constant("name", str) or ""
    name = b.graph.scope.child(short)
    if found := b.graph.existing(name, b.graph.scope.reuse, call.node):
        discard(b, call)
        return found
    initializer = arguments.get("initializer") or b.graph.scope.initializer
    regularizer = plain(arguments, "regularizer") or b.graph.scope.regularizer
    shape, dtype = plain(arguments, "shape"), plain(arguments, "dtype")
    if initializer:
        _require_known_start(b, initializer, call.node)
    initial = _initial_value(initializer, shape, dtype, call.node)
    if initializer and _may_have_a_seed(b, initializer):
        initial = drawn_afresh(initial)
    settings = [("trainable=", *trainable.code)] if (trainable := plain(arguments, "trainable")) else []
    code = (_VARIABLE, "(", *joined([initial, *settings, named(b, name)]), ")")
    parts = [part for part in (shape, dtype, initializer) if part]
    b.graph.take_name(name)
    made = b.graph.shared[name] = _register(
        b, name, replace(derived(Kind.VARIABLE, code, parts), dims=shapes.declared(shape)), arguments
    )
    if regularizer:
        penalize(b, name, made, b.bound(regularizer, f"{short}_regularizer"))
    return made


def _may_have_a_seed(b: Builder, initializer: Value) -> bool:
    """An initializer that has a name, or comes from a helper, may have got its seed elsewhere."""
    spelled_out = initializer.dotted or "initializer(" in sketch(initializer.code)
    elsewhere = not spelled_out and any(each.arg == "seed" for each in b.module.nodes(ast.keyword))
    return has_a_seed(initializer.code) or (initializer.is_plain and initializer.is_instance and elsewhere)


def penalize(b: Builder, name: str, variable: Value, regularizer: Value) -> None:
    penalty = derived(Kind.TENSOR, (*regularizer.code, "(", *variable.code, ")"), [variable])
    # A regularizer that is a setting may be None, and then there is no such loss.
    b.collect(
        REGULARIZERS,
        f"{name}/Regularizer",
        penalty if regularizer.is_instance or regularizer.dotted else None,
    )


def discard(b: Builder, call: Call, but: Value | None = None) -> None:
    """A reused variable ignores its settings, but the Python in them ran, and may have drawn numbers."""
    for value in call.values.values():
        if value.drawn is not None and value is not but:
            b.add(Stage.BUILD, value)


def _initial_value(
    initializer: Value | None, shape: Value | None, dtype: Value | None, node: ast.Call
) -> Code:
    if shape is None:
        if initializer is None or initializer.dotted or (initializer.is_instance and initializer.is_plain):
            raise Decline("a variable has no shape", node)
        return initializer.code
    if initializer is None:
        if dtype and "float" not in (dtype.dotted or ""):
            raise Decline("the default initializer depends on the type", node)
        maker: Code = (imported("tensorflow.compat.v1.glorot_uniform_initializer"), "()")
    elif initializer.dotted:
        maker = (*initializer.code, "()")
    elif initializer.is_instance and initializer.is_plain:
        maker = initializer.code
    else:
        raise Decline("an initializer may be None or a class", node)
    size = (
        shape.code
        if shape.items is not None
        else (imported("tensorflow.TensorShape"), "(", *shape.code, ").as_list()")
    )
    return (*maker, "(", *size, ", ", *(dtype.code if dtype else _FLOAT32), ")")


def _require_known_start(b: Builder, initial: Value, node: ast.AST) -> None:
    """TF1 read another variable when both were initialized, which is now only if nothing has run yet."""
    symbols = [symbol for each in initial.variables for symbol in symbols_of(each.code)]
    elsewhere = any(each.is_foreign for each in initial.variables) or any(
        symbol.lazy or symbol.body is not b.at.body for symbol in symbols
    )
    if initial.effect or (initial.variables and (b.at.may_have_run or elsewhere)):
        raise Decline("a variable starts from another", node)


def named(b: Builder, name: str) -> Code:
    return ("name=", *quoted(b, name))


def quoted(b: Builder, name: str) -> Code:
    if not (field := re.match(r"\{(\w+)\}", name)):
        return literal(name).code
    return ('f"{', Symbol(field[1], Stage.PYTHON, b.at.body, b.now()), f'}}{name[field.end() :]}"')


def _register(b: Builder, name: str, made: Value, arguments: Arguments | None) -> Value:
    value = b.define(made, name, Stage.BUILD)
    trainable = arguments.flag("trainable", default=True) if arguments else False
    value = replace(value, variables=frozenset([Variable(name, value.code, trainable)]))
    keys = [GLOBALS]
    if arguments and (given := arguments.get("collections")):
        keys = [item.const for item in given.items or () if isinstance(item.const, str)]
        if given.items is None or len(keys) != len(given.items) or GLOBALS not in keys:
            raise Decline("a variable's collections are not known", arguments.call.node)
        if TRAINABLES in keys and not trainable:
            raise Decline("a tape would not watch this variable, which is trained", arguments.call.node)
    collect(b, name, value, trainable, keys)
    b.graph.saved.append(Saved(value.code))
    return value


def collect(b: Builder, name: str, value: Value, trainable: bool | None, keys: list[str]) -> None:
    b.touch_variables(b.at.statement)
    b.lives.stateful.add(b.at.body)
    b.lives.makes_variables_late |= b.at.may_have_run
    if not name.startswith("{") or b.graph.scope.reuse is Reuse.AUTO:
        b.lives.singular.add(b.at.body)
    for key in keys:
        b.collect(key, f"{name}:0", value)
    if trainable is not False and TRAINABLES not in keys:
        b.collect(TRAINABLES, f"{name}:0", value if trainable else None)


def global_step(b: Builder, call: Call) -> Value:
    call.bind("")
    graph = graph_seen_from_here(b, call.node)
    b.lives.singular.add(b.at.body)
    # TF1 falls back on any variable of this name.
    for entry in graph.collections.get(GLOBALS, []):
        if entry.name == "global_step:0":
            if entry.value is None:
                raise Decline("the global step is another object's", call.node)
            return entry.value
    if call.name == "train.get_global_step":
        return NOTHING
    if b.graph.scope.name:
        raise Decline("the global step is made inside a scope", call.node)
    code = (
        _VARIABLE,
        "(0, dtype=",
        imported("tensorflow.int64"),
        ", trainable=False, ",
        *named(b, "global_step"),
        ")",
    )
    b.graph.take_name("global_step")
    made = b.graph.shared["global_step"] = _register(b, "global_step", Value(Kind.VARIABLE, code), None)
    return made


def graph_seen_from_here(b: Builder, node: ast.AST) -> Graph:
    """A method or an inner function that only asks finds what its constructor or the outer one made."""
    here = b.at.body.node
    around = list(b.source.ancestors(here))
    made_around = all((body.owner or body.node) in around for body in b.lives.makers)
    if b.lives.makers and made_around and not b.at.body.owner and not b.sessions.graphs:
        b.lives.readers.add(b.at.body)
        own = [made for made in b.constructions.values() if made.body in b.lives.makers]
        if own and len(b.lives.makers) > 1:
            raise Decline("the order in which variables are made is not known", node)
        return Graph(collections=own[0].collections) if own else b.graph
    b.touch_variables(node)
    return b.graph


def initializer(_b: Builder, call: Call) -> Value:
    """Eager variables start with their values, so all that is left is to see when this is run."""
    call.bind("")
    return Value(Kind.INITIALIZER, ("None",), atomic=True, const=call.name in GLOBAL_INITIALIZERS)
