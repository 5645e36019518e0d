"""The module's own functions, when building code calls them.

One that only computes tensors from its arguments stays, and is called from the traced functions.
One that makes variables or opens scopes is inlined, since its parts go to different places.
"""

from __future__ import annotations

import ast
from dataclasses import replace

from codemods.graph.plain import vocabulary
from codemods.graph.plain.model import Decline, Function, Patch, Stage, Symbol, symbols_of
from codemods.graph.plain.source import DEFINITIONS, own_nodes, parameters_of, path_of
from codemods.graph.plain.understand.arguments import Call
from codemods.graph.plain.understand.builder import Builder, Frame
from codemods.graph.plain.understand.values import Kind, Value, derived, literal

_PURE_STATEMENTS = (ast.Assign, ast.AugAssign, ast.Return, ast.If, ast.For, ast.Assert, ast.Pass, ast.Expr)
_LIBRARIES = ("gym.", "gymnasium.", "argparse.", "numpy.", "pandas.", "matplotlib.")
_KEEPABLE = (Kind.VARIABLE, Kind.VARIABLES, Kind.CONTAINER)


class _NotPure(Exception):
    pass


def tensorflow_names(b: Builder, node: ast.AST) -> list[str]:
    """The TensorFlow names under `node` that mean something to a graph."""
    return [b.tensorflow_names[each] for each in b.source.walk(node) if each in b.tensorflow_names]


def _reachable(b: Builder, function: Function) -> list[Function]:
    found = [function]
    for current in found:
        for node in b.source.walk(current):
            if isinstance(callee := b.source.definition(node), Function) and callee not in found:
                found.append(callee)
    return found


def mentions_tensorflow(b: Builder, function: Function) -> bool:
    return any(tensorflow_names(b, each) for each in _reachable(b, function))


def is_run(b: Builder, node: ast.AST) -> bool:
    """Whether `node` may run something, going by its looks."""
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return False
    if node.func.attr in ("save", "restore"):
        return any(b.sessions.holds(argument) for argument in (*node.args, *(k.value for k in node.keywords)))
    return node.func.attr in ("run", "eval") and not b.module.resolve(node.func)


def _initializes(b: Builder, call: ast.AST) -> bool:
    return any("variables" in name and name in vocabulary.HOUSEKEEPING for name in tensorflow_names(b, call))


def may_run(b: Builder, function: Function) -> bool:
    """Whether a call of `function` may lead to a run, through any function or method of the module."""
    found = [function]
    for current in found:
        for node in b.source.walk(current):
            if is_run(b, node) and not _initializes(b, node):
                return True
            found += [each for each in named_by(b, node) if each not in found]
    return False


def named_by(b: Builder, node: ast.AST) -> list[Function]:
    """The functions that may be called through this name or attribute."""
    found = b.source.definition(node)
    if isinstance(found, ast.ClassDef):
        return [method for method in b.source.methods_named("__init__") if method in found.body]
    if found is None and isinstance(node, ast.Attribute):
        return b.source.methods_named(node.attr)
    return [found] if found else []


def builds(b: Builder, function: Function) -> bool:
    """Whether `function` is a part of its caller's building code."""
    names = (name for each in _reachable(b, function) for name in tensorflow_names(b, each))
    return any(name not in vocabulary.HOUSEKEEPING for name in names) and not may_run(b, function)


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
    frames = [frame for scope, frame in b.frames.items() if isinstance(scope, ast.ClassDef)]
    if any(f"self.{attribute}" in frame.unsteady for frame in frames):
        raise Decline(f"{attribute} holds different things at different times", b.at.statement)
    return [frame.values[f"self.{attribute}"] for frame in frames if f"self.{attribute}" in frame.values]


def is_foreign(b: Builder, node: ast.expr) -> bool:
    """Whether `node` is an object that a library made, such as an environment or the parsed arguments."""
    place = b.source.place(node)
    values = (
        [getattr(b.source.parent(store), "value", None) for store in b.source.stores(place)] if place else []
    )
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
    if function.decorator_list or isinstance(function, ast.AsyncFunctionDef):
        raise Decline("a helper is decorated", function)
    if not path_of(given.node.func):
        return _call_on_instance(b, function, given)
    try:
        reads = _reads(b, function, [])
    except _NotPure:
        reads = None
    if b.source.function_of(function) in b.at.helpers:
        return _inline(b, function, given)  # the function around it goes, so it cannot stay
    all_plain = all(value.is_plain for value in given.values.values())
    plain = all_plain and not builds(b, function) and not _reads_the_graph(b, function)
    if not plain and (
        reads is None
        or any(v.kind not in (*_KEEPABLE, Kind.PYTHON, Kind.TENSOR) for v in given.values.values())
    ):
        return _inline(b, function, given)
    values = {node: value if plain else b.operand(value) for node, value in given.values.items()}
    values[given.node.func] = b.python(given.node.func)
    code = b.source.code(given.node, [(b.source.span(node), value.code) for node, value in values.items()])
    if plain:
        value = derived(Kind.PYTHON, code, values.values())
        return replace(value, drawn=value.drawn or b.now(), is_instance=returns_initializer(b, given.node))
    _keep(b, function)
    return derived(Kind.TENSOR, (*code, *_unseen(reads or [])), [*values.values(), *(reads or [])])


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
        if all(value.is_plain for value in _reads(b, function, [])):
            return _keep(b, function)
    except _NotPure:
        pass
    raise Decline("a function that builds a graph is passed on", node)


def _keep(b: Builder, function: Function) -> None:
    b.kept.update(_reachable(b, function))
    if any(b.source.function_of(each) in b.at.helpers for each in _reachable(b, function)):
        raise Decline("a helper's own helper is passed on", function)


def is_pure(b: Builder, function: Function) -> bool:
    try:
        return all(value.is_plain for value in _reads(b, function, []))
    except _NotPure:
        return False


def _reads(b: Builder, function: Function, callers: list[Function], assigning: bool = False) -> list[Value]:
    """What a pure function reads from outside itself."""
    if function in callers or function.decorator_list:
        raise _NotPure
    reads: list[Value] = []
    local = b.source.bound_in(function) - {parameter.arg for parameter in parameters_of(function)}
    for node in own_nodes(ast.Module(function.body, [])):
        if isinstance(node, DEFINITIONS) or (
            isinstance(node, ast.stmt) and not isinstance(node, _PURE_STATEMENTS)
        ):
            raise _NotPure
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            raise _NotPure
        if isinstance(node, ast.Yield | ast.YieldFrom) or getattr(node, "attr", "") in (
            "name",
            "op",
            "graph",
        ):
            raise _NotPure
        if isinstance(node, ast.Call) and not _is_pure_call(b, node, local, assigning):
            raise _NotPure
        if isinstance(callee := b.source.definition(node), Function):
            reads += _reads(b, callee, [*callers, function])
        elif (
            not assigning
            and (place := b.source.place(node))
            and function not in (place[0], *b.source.ancestors(place[0]))
        ):
            reads.append(_outer(b, node, place))
    names = tensorflow_names(b, function)
    if b.follows_losses and any(name.startswith("losses.") for name in names):
        raise _NotPure
    if not all(vocabulary.is_op(name) or (assigning and name in vocabulary.ASSIGNS) for name in names):
        raise _NotPure
    return reads


def _outer(b: Builder, node: ast.AST, place: tuple[ast.AST, str]) -> Value:
    known = b.known(node)
    if known is None or known.is_plain:
        return Value(Kind.PYTHON, (Symbol(place[1], Stage.PYTHON, None, b.now()),))
    if known.kind not in _KEEPABLE or known.is_traced or not known.symbol or known.symbol.hint != place[1]:
        raise _NotPure
    return known


def _is_pure_call(b: Builder, node: ast.Call, local: set[str], assigning: bool) -> bool:
    if name := vocabulary.tf_name(b.module, node.func):
        return vocabulary.is_op(name) or (assigning and name in vocabulary.ASSIGNS)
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


def _call_on_instance(b: Builder, method: Function, given: Call) -> Value:
    """`net.copy_from(other)`: a method that only returns assignments between variables."""
    statements = method.body[1:] if ast.get_docstring(method) else method.body
    callee = given.node.func
    assert isinstance(callee, ast.Attribute)
    try:
        _reads(b, method, [], assigning=True)
    except _NotPure:
        raise Decline("another object builds a part of the graph", given.node) from None
    single = len(statements) == 1 and isinstance(statements[0], ast.Return)
    if (
        not single
        or not path_of(callee.value)
        or not all(v.is_plain and v.atomic for v in given.values.values())
    ):
        raise Decline("another object builds a part of the graph", given.node)
    for node in ast.walk(method):
        if isinstance(node, ast.Name) and (known := b.known(node)) and not known.is_plain:
            raise Decline("another object builds a part of the graph", given.node)
        for value in attributes_named(b, node.attr) if isinstance(node, ast.Attribute) else []:
            # A setting may have changed since the constructor ran, but it is read now, as it was in TF1.
            if not value.is_plain:
                if value.kind not in _KEEPABLE or value.is_traced or not value.symbol:
                    raise Decline("another object's tensors are used", node)
                if value.symbol.hint != f"self.{getattr(node, 'attr', '')}":
                    raise Decline("a variable has two names", node)
                value.symbol.pinned = True
        if (
            method not in b.kept
            and isinstance(node, ast.Call)
            and vocabulary.tf_name(b.module, node.func) in vocabulary.ASSIGNS
        ):
            _assign_by_method(b, node)
    b.kept.add(method)
    parts = {callee.value: b.python(callee.value), **given.values}
    code = b.source.code(given.node, [(b.source.span(node), value.code) for node, value in parts.items()])
    return Value(Kind.TENSOR, code, effect=True)


def _assign_by_method(b: Builder, node: ast.Call) -> None:
    """Keras 3's variables have `assign`, but are not what `tf.assign` takes."""
    if (
        node.keywords
        or len(node.args) != 2
        or not isinstance(node.args[0], ast.Name | ast.Attribute | ast.Subscript)
    ):
        raise Decline("this assignment is not understood", node)
    whole, method = b.source.span(node), vocabulary.tf_name(b.module, node.func)
    pieces = (b.source.span(node.args[0]), f".{method}(", b.source.span(node.args[1]), ")")
    b.program.patches.append(Patch(whole.start, whole.stop, pieces))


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
            b.name(frame.values[name], name) if not value.atomic else None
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
    defaults = dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
    defaults |= {p: d for p, d in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if d}
    parameters = [*positional[isinstance(b.source.parent(function), ast.ClassDef) :], *signature.kwonlyargs]
    nodes = given.bind(" ".join(parameter.arg for parameter in parameters)).nodes
    values = {name: given.values[n.value if isinstance(n, ast.keyword) else n] for name, n in nodes.items()}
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
