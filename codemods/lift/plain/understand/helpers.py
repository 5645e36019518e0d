"""The module's own functions, when building code calls them.

One that only computes tensors from its arguments stays, and is called from the traced functions.
One that makes variables or opens scopes is inlined, since its parts go to different places.
"""

from __future__ import annotations

import ast
from dataclasses import replace

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline, Function, Stage, Symbol, symbols_of
from codemods.lift.plain.source import own_nodes, path_of
from codemods.lift.plain.understand import keras
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder, Frame
from codemods.lift.plain.understand.purity import KEEPABLE, NotPure, outer_reads
from codemods.lift.plain.understand.values import Kind, Value, derived, literal
from codemods.lift.syntax import defaults_of, value_of
from codemods.rules.tensorflow.api import words

_LIBRARIES = ("gym.", "gymnasium.", "argparse.", "numpy.", "pandas.", "matplotlib.")
_NEED_A_SESSION = words("compile fit load_weights eval run assign") | {*vocabulary.KERAS_RUNS}


def _reachable(b: Builder, function: Function) -> list[Function]:
    found, seen = [function], {function}
    for current in found:
        found += [callee for callee in b.calls.named[current] if callee not in seen]
        seen.update(b.calls.named[current])
    return found


def called_under(b: Builder, node: ast.AST) -> list[Function]:
    named = (b.source.definition(each) for each in ast.walk(node))
    return [each for function in named if isinstance(function, Function) for each in _reachable(b, function)]


def mentions_tensorflow(b: Builder, function: Function) -> bool:
    return function in b.calls.mentioning_tensorflow


def named_by(b: Builder, node: ast.AST) -> list[Function]:
    """The functions that may be called through this name or attribute."""
    target = b.calls.target(node)
    return b.source.methods_named(target) if isinstance(target, str) else [target] if target else []


def builds(b: Builder, function: Function) -> bool:
    """Whether `function` is a part of its caller's building code."""
    return function in b.calls.making_ops and function not in b.calls.running


def called_by(b: Builder, call: ast.Call) -> Function | None:
    """The function of this module that is called. Another object's method counts only if it builds."""
    functions = named_by(b, call.func)
    if len(functions) != 1 or functions[0].name == "__init__":
        return None
    if path_of(call.func) or (not b.module.resolve(call.func) and builds(b, functions[0])):
        return functions[0]
    return None


def builds_for(b: Builder, call: ast.Call) -> bool:
    function = called_by(b, call)
    return function is not None and builds(b, function)


def returns_initializer(b: Builder, call: ast.Call) -> bool:
    function = b.source.definition(call.func)
    if not isinstance(function, Function) or not isinstance(function.body[-1], ast.Return):
        return False
    results = [node.value for node in own_nodes(function) if isinstance(node, ast.Return)]
    names = [vocabulary.tf_name(b.module, getattr(result, "func", function)) or "" for result in results]
    return all("initializer" in name or "regularizer" in name for name in names)


def attributes_named(b: Builder, attribute: str) -> list[Value]:
    """What each class of the module keeps under this attribute."""
    frames = [b.frames[owner] for owner in b.source.classes_storing.get(attribute, ()) if owner in b.frames]
    if any(f"self.{attribute}" in frame.unsteady for frame in frames):
        raise Decline(f"{attribute} holds different things at different times", b.at.statement)
    return [frame.values[f"self.{attribute}"] for frame in frames if f"self.{attribute}" in frame.values]


def is_foreign(b: Builder, node: ast.expr) -> bool:
    """Whether `node` is an object that a library made, such as an environment or the parsed arguments."""
    values = b.source.assigned_to(node)
    if not values or (isinstance(node, ast.Name) and len(values) != len(b.module.bindings(node))):
        return False
    makers = [value.func if isinstance(value, ast.Call) else None for value in values]
    return all(
        maker
        and (
            getattr(maker, "attr", "") == "parse_args"
            or (b.module.resolve(maker) or "").startswith(_LIBRARIES)
        )
        for maker in makers
    )


def call(b: Builder, function: Function, given: Call) -> Value:
    if (function.decorator_list and not is_static(function)) or isinstance(function, ast.AsyncFunctionDef):
        raise Decline("a helper is decorated", function)
    if all(value.is_plain for value in given.values.values()) and (model := _keras_model(b, function, given)):
        return model
    try:
        reads = outer_reads(b, function, [])
    except NotPure:
        reads = None
    if b.source.function_of(function) in b.at.helpers:
        return _inline(b, function, given)  # the function around it goes, so it cannot stay
    all_plain = all(value.is_plain for value in given.values.values())
    plain = all_plain and not builds(b, function) and not _reads_the_graph(b, function)
    if not plain and (
        reads is None
        or any(v.kind not in (*KEEPABLE, Kind.PYTHON, Kind.TENSOR) for v in given.values.values())
    ):
        return _inline(b, function, given)
    values = {node: value if plain else b.operand(value) for node, value in given.values.items()}
    values[given.node.func] = b.python(given.node.func)
    code = b.source.code(given.node, [(b.source.span(node), value.code) for node, value in values.items()])
    if plain:
        b.note_call(given.node)
        value = derived(Kind.PYTHON, code, values.values())
        return replace(value, drawn=value.drawn or b.now(), is_instance=returns_initializer(b, given.node))
    _keep(b, function)
    return derived(Kind.TENSOR, (*code, *_unseen(reads or [])), [*values.values(), *(reads or [])])


def is_static(function: Function) -> bool:
    return [path_of(decorator) for decorator in function.decorator_list] == ["staticmethod"]


def _keras_model(b: Builder, function: Function, given: Call) -> Value | None:
    """A function that only puts a Keras model together needs no graph, and stays as it is."""
    if not mentions_tensorflow(b, function):
        return None
    nodes = [node for each in _reachable(b, function) for node in b.source.walk(each)]
    names = {b.tensorflow_names[node] for node in nodes if node in b.tensorflow_names}
    returns = [node.value for node in own_nodes(function) if isinstance(node, ast.Return)]
    methods = {getattr(node, "attr", "") for node in nodes}
    if not names <= vocabulary.KERAS or len(returns) != 1 or not methods.isdisjoint(_NEED_A_SESSION):
        return None
    result = returns[0]
    if isinstance(result, ast.Name) and len(stores := b.source.stores((function, result.id))) == 1:
        result = getattr(b.source.parent(stores[0]), "value", None)
    made = b.tensorflow_names.get(getattr(result, "func", function), "")
    nested = b.source.function_of(function) in b.at.helpers
    if not made.endswith(("Model", "Sequential")) or nested or _reads_the_graph(b, function):
        return None
    _keep(b, function)
    values = {**given.values, given.node.func: b.python(given.node.func)}
    code = b.source.code(given.node, [(b.source.span(node), value.code) for node, value in values.items()])
    value = derived(Kind.KERAS, code, values.values())
    keras.note(b)
    sized = made.endswith("Model") or keras.knows_its_input(b, function)
    return replace(value, drawn=value.drawn or b.now(), has_weights=sized)


def _reads_the_graph(b: Builder, function: Function) -> bool:
    nodes = (node for each in _reachable(b, function) for node in b.source.walk(each))
    return any((known := b.known(node)) and not known.is_plain for node in nodes)


def _unseen(reads: list[Value]) -> tuple[Symbol, ...]:
    """What a helper reads by itself. It is spelled as nothing, but slicing and its checks see it."""
    symbols = [symbol for value in reads for symbol in symbols_of(value.code)]
    for symbol in symbols:
        symbol.pinned = True
    return (Symbol("", Stage.UNSEEN, member_of=tuple(symbols)),) if symbols else ()


def keep_as_value(b: Builder, function: Function, node: ast.expr) -> None:
    """A helper that is passed on, as an activation is."""
    try:
        reads = outer_reads(b, function, [])
        if all(value.is_plain for value in reads):
            b.at.body.closed_over += [symbol for value in reads for symbol in symbols_of(value.code)]
            return _keep(b, function)
    except NotPure:
        pass
    raise Decline("a function that builds a graph is passed on", node)


def _keep(b: Builder, function: Function) -> None:
    b.kept.update(_reachable(b, function))
    if any(b.source.function_of(each) in b.at.helpers for each in _reachable(b, function)):
        raise Decline("a helper's own helper is passed on", function)


def _inline(b: Builder, function: Function, given: Call) -> Value:
    if function in b.at.helpers or b.at.guarded or function in b.sessions.changed_functions:
        raise Decline(
            "a helper that builds is called recursively, conditionally or with a session", given.node
        )
    owner = b.source.parent(function)
    if isinstance(owner, ast.ClassDef) and owner is not b.at.body.owner:
        raise Decline("a method builds outside the constructor", given.node)
    frame = Frame(inlined=True)
    with b.moved(helpers=[*b.at.helpers, function], eager=False):
        for name, value in _parameters(b, function, given).items():
            frame.values[name] = b.bound(value, name)
            if not value.atomic:
                b.name(frame.values[name], name)
        b.frames[function] = frame
        result = b.execute(b, function.body)
    del b.frames[function]
    b.inlined.add(function)
    return result or literal(None)


def _parameters(b: Builder, function: Function, given: Call) -> dict[str, Value]:
    signature = function.args
    if signature.vararg or signature.kwarg:
        raise Decline("a helper that builds takes * or **", function)
    positional = [*signature.posonlyargs, *signature.args]
    defaults = defaults_of(signature)
    takes_self = isinstance(b.source.parent(function), ast.ClassDef) and not is_static(function)
    parameters = [*positional[takes_self:], *signature.kwonlyargs]
    nodes = given.bind(" ".join(parameter.arg for parameter in parameters)).nodes
    values = {name: given.values[value_of(n)] for name, n in nodes.items()}
    for parameter in parameters:
        if parameter.arg not in values:
            default = defaults.get(parameter)
            # A default was computed when the function was defined, so it has to be one that cannot change.
            names = [node for node in ast.walk(default) if isinstance(node, ast.Name)] if default else []
            if default is None or not all(
                b.module.resolve(name) and not b.source.definition(name) for name in names
            ):
                raise Decline(f"{parameter.arg} is not known", given.node)
            values[parameter.arg] = b.evaluate(b, default)
            if values[parameter.arg].drawn is not None:
                raise Decline(f"{parameter.arg} is not known", given.node)
    return values
