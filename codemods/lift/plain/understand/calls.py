"""Decides what a call in the building code is, and hands it to what understands that."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace

from codemods.engine import Module
from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Code, Decline, Function, Stage, imported
from codemods.lift.plain.source import path_of
from codemods.lift.plain.understand import (
    assigners,
    averages,
    cells,
    collected,
    folding,
    helpers,
    instances,
    keras,
    layers,
    placeholders,
    savers,
    shapes,
    training,
    variables,
)
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.graph import Reuse, Scope
from codemods.lift.plain.understand.values import Kind, Value, container, derived, element_of, literal
from tfshim.tables.eager_names import PURE, REPLACEMENTS

_HANDLERS: dict[str, Callable[[Builder, Call], Value]] = {
    "placeholder": placeholders.placeholder,
    "placeholder_with_default": placeholders.placeholder_with_default,
    "Variable": variables.variable,
    "get_variable": variables.get_variable,
    "get_collection": collected.get_collection,
    "add_to_collection": collected.add_to_collection,
    "losses.get_total_loss": collected.total_loss,
    "train.Saver": savers.saver,
    "train.ExponentialMovingAverage": averages.moving_average,
    "get_variable_scope": lambda b, _: Value(Kind.SCOPE, ("None",), atomic=True, const=b.graph.scope),
    **dict.fromkeys(("trainable_variables", "global_variables"), collected.all_variables),
    **{f"train.{verb}_global_step": variables.global_step for verb in ("get", "create", "get_or_create")},
    **dict.fromkeys(
        ("losses.get_regularization_loss", "losses.get_regularization_losses"), collected.regularization_loss
    ),
    **dict.fromkeys((*vocabulary.GLOBAL_INITIALIZERS, "local_variables_initializer"), variables.initializer),
    **dict.fromkeys(cells.CELLS, cells.cell),
    **dict.fromkeys(cells.UNROLLERS, cells.unroll),
    **dict.fromkeys(layers.LAYERS, layers.layer),
    **dict.fromkeys(vocabulary.KERAS_LAYERS, keras.layer),
    **dict.fromkeys(vocabulary.KERAS_INPUTS, keras.symbolic_input),
    **dict.fromkeys(vocabulary.KERAS_MODELS, keras.functional_model),
    **dict.fromkeys(vocabulary.OPTIMIZERS | vocabulary.SCHEDULES, training.made_once),
    **dict.fromkeys(vocabulary.ASSIGNS, training.assign),
    **dict.fromkeys(("group", "no_op"), training.group),
    **dict.fromkeys(("summary.scalar", "summary.histogram"), training.summary),
    **dict.fromkeys(("summary.merge", "summary.merge_all"), training.merge_summaries),
}
_OPTIMIZER_METHODS = {
    "minimize": training.minimize,
    "compute_gradients": training.compute_gradients,
    "apply_gradients": training.apply_gradients,
}
_STATELESS_LIBRARY = ("flatten", "dropout", "pool", "one_hot_encoding", "softmax", "distributions")


def is_followed(module: Module, node: ast.AST, name: str) -> bool:
    """Whether the plain form knows a TensorFlow name at all."""
    replacement = REPLACEMENTS.get(module.resolve(node) or "")
    if replacement and replacement.kind == PURE and any(word in name for word in _STATELESS_LIBRARY):
        return True
    return (
        name in _HANDLERS
        or name in vocabulary.STRUCTURE
        or vocabulary.is_op(name)
        or name.startswith("GraphKeys.")
    )


def combined(b: Builder, node: ast.expr, children: Sequence[tuple[ast.expr, Value]], tensor: bool) -> Value:
    """`node` as it is written, with the code of its evaluated children."""
    if tensor:
        children = [(child, b.operand(value)) for child, value in children]
    code = b.source.code(node, [(b.source.span(child), value.code) for child, value in children])
    return derived(Kind.TENSOR if tensor else Kind.PYTHON, code, [value for _, value in children])


def callee_code(b: Builder, node: ast.expr) -> Code:
    """A TensorFlow name as the user spelled it, or what stands in for it outside a graph."""
    dotted = b.module.resolve(node) or ""
    if (replacement := REPLACEMENTS.get(dotted)) and replacement.kind == PURE:
        package, _, last = replacement.name.rpartition(".")
        return (imported(package), f".{last}")
    root = next(each for each in ast.walk(node) if isinstance(each, ast.Name))
    return b.source.code(node, [(b.source.span(root), b.python(root).code)])


def attribute_of_instance(b: Builder, node: ast.Attribute) -> Value | None:
    """`agent.loss`, in a run. Only a tensor can be fetched or fed, so the name tells whose it is."""
    if b.module.resolve(node):
        return None
    if (known := b.known(node.value)) and not known.is_plain:
        return None
    named = helpers.attributes_named(b, node.attr)
    found = [value for value in named if not value.is_plain]
    if not found or helpers.is_foreign(b, node.value):
        return None
    if len(found) > 1 or any(isinstance(n, ast.Call) for n in ast.walk(node)):
        raise Decline(f"another object's `{node.attr}` is used", node)
    if b.at.receivers is not None:
        b.at.receivers.add(ast.unparse(node.value))
        return found[0]
    # In building code the attribute could also be plain Python, of an object of another class.
    stores = (each for each in b.source.attributes[node.attr] if isinstance(each.ctx, ast.Store))
    if len({b.source.class_of(each) if path_of(each) else None for each in stores}) > 1:
        raise Decline(f"`{node.attr}` means different things in different classes", node)
    return instances.attribute(b, node, found[0])


def receiver_of(b: Builder, call: ast.Call) -> ast.expr | None:
    """What has to be evaluated to know the callee: the object of a method, or else the callee."""
    if vocabulary.tf_name(b.module, call.func) or helpers.called_by(b, call):
        return None
    if isinstance(call.func, ast.Attribute) and not path_of(call.func):
        return call.func.value
    return call.func


def dispatch(b: Builder, call: Call, name: str | None, callee: Value | None) -> Value:
    if name:
        return _tensorflow(b, call, name, callee_code(b, call.node.func) if name not in _HANDLERS else ())
    if callee is None:
        function = helpers.called_by(b, call.node)
        assert isinstance(function, Function)
        return (helpers.call if path_of(call.node.func) else assigners.call)(b, function, call)
    if receiver_of(b, call.node) is not call.node.func:
        return _method(b, callee, call)
    if callee.kind is Kind.KERAS:
        return keras.call(b, callee, call)
    if callee.dotted and callee.is_plain:
        return _tensorflow(b, call, callee.dotted, callee.code)
    if not callee.is_plain:
        raise Decline("a part of the graph is called", call.node)
    return _python(b, call, call.node.func, callee)


def _tensorflow(b: Builder, call: Call, name: str, callee: Code) -> Value:
    if name in layers.LAYERS or name in vocabulary.KERAS_LAYERS or name in cells.CELLS:
        _require_library_initializers(b, call)
    if handler := _HANDLERS.get(name):
        return handler(b, call)
    children = [(call.node.func, Value(Kind.PYTHON, callee)), *call.values.items()]
    if name == "compat.dimension_value":
        size = call.bind("dimension")["dimension"]
        return size if size.is_plain else combined(b, call.node, children, tensor=True)
    stateless = bool(callee) and getattr(callee[0], "stage", None) is Stage.IMPORT
    if vocabulary.is_op(name) or (stateless and any(word in name for word in _STATELESS_LIBRARY)):
        keywords = {keyword.arg: call.values[keyword.value].const for keyword in call.node.keywords}
        if isinstance(given := keywords.get("name"), str):
            b.graph.unique_name(given)
        value = combined(b, call.node, children, tensor=True)
        if name == "hessians" and value.variables:
            raise Decline("`hessians` finds no gradient for an eager variable", call.node)
        if value.effect and name in ("cond", "case", "while_loop", "map_fn", "scan"):
            raise Decline("an effect is inside control flow", call.node)
        value = replace(value, is_instance=True, dims=shapes.of_op(name, call))
        if name == "constant" and len(call.values) == 1 and (only := next(iter(call.values.values()))).firm:
            value = replace(value, constant_of=only.const)
        if name.startswith("losses.") and b.follows_losses:
            return collected.collect_loss(b, call, value)
        return replace(value, variables=frozenset()) if name == "stop_gradient" else value
    if vocabulary.is_harmless(name) and all(value.is_plain for value in call.values.values()):
        value = combined(b, call.node, children, tensor=False)
        if name.startswith("contrib.") and "regularizer" in name:
            # With a scale of zero it gives None for a penalty.
            return replace(value, is_instance=all(_is_positive(v.const) for v in call.values.values()))
        describes = "initializer" in name or "regularizer" in name
        return replace(value, is_instance=True) if describes else replace(value, drawn=value.drawn or b.now())
    raise Decline(f"{name} is not followed", call.node)


def _require_library_initializers(b: Builder, call: Call) -> None:
    """A layer calls its initializers when it is traced: too late for one that draws from NumPy."""
    for keyword in call.node.keywords:
        is_ours = helpers.called_under(b, keyword.value) or isinstance(keyword.value, ast.Lambda)
        if "initializer" in (keyword.arg or "") and is_ours and not call.values[keyword.value].is_instance:
            raise Decline("a layer's initializer is a function of the program's", keyword.value)


def _is_positive(scale: object) -> bool:
    return isinstance(scale, float) and scale > 0


def _method(b: Builder, receiver: Value, call: Call) -> Value:
    node = call.node
    assert isinstance(node.func, ast.Attribute)
    method = node.func.attr
    if receiver.is_plain and method in vocabulary.ASSIGNS and node.args:
        raise Decline("something that is not known is assigned", node)
    if receiver.is_plain:
        value = _python(b, call, node.func.value, receiver)
        if method in ("format", "startswith", "endswith", "replace") and not node.keywords:
            return folding.folded(getattr(str, method), [receiver, *call.values.values()], value)
        return value
    if receiver.kind is Kind.OPTIMIZER and method in _OPTIMIZER_METHODS:
        return _OPTIMIZER_METHODS[method](b, receiver, call)
    if receiver.kind is Kind.CELL and method == "zero_state":
        return cells.zero_state(b, receiver, call)
    if receiver.kind is Kind.KERAS and method == "add":
        return keras.add(b, receiver, call)
    if receiver.kind is Kind.AVERAGES and method in ("apply", "average"):
        return (averages.apply if method == "apply" else averages.average)(b, receiver, call)
    if receiver.kind is Kind.VARIABLE and method == "initialized_value":
        return replace(
            derived(Kind.TENSOR, (*receiver.code, ".read_value()"), [receiver]), dims=receiver.dims
        )
    is_current_scope = isinstance(receiver.const, Scope) and receiver.const.name == b.graph.scope.name
    if is_current_scope and method == "reuse_variables" and not b.at.guarded:
        b.graph.scope = replace(b.graph.scope, reuse=Reuse.YES)
        return literal(None)
    if method in vocabulary.ASSIGNS:
        return training.assigned(b, receiver, method, call.bind("value")["value"])
    on_name = isinstance(node.func.value, ast.Attribute) and node.func.value.attr == "name"
    if method in vocabulary.TENSOR_MEMBERS or (on_name and method in ("startswith", "endswith")):
        return combined(b, node, [(node.func.value, receiver), *call.values.items()], tensor=True)
    if receiver.keys is not None and method in ("keys", "values", "items") and not call.values:
        view = combined(b, node, [(node.func.value, receiver)], tensor=True)
        return replace(view, unrolled=folding.view(receiver, method))
    raise Decline(f"`.{method}` of a part of the graph is not followed", node)


def _python(b: Builder, call: Call, callee_node: ast.expr, callee: Value) -> Value:
    dotted = b.module.resolve(call.node.func) or ""
    pure = vocabulary.is_pure_python(dotted)
    values = dict(call.values)
    if all(value.is_plain for value in values.values()):
        value = combined(b, call.node, [(callee_node, callee), *values.items()], tensor=False)
        if not pure:
            b.note_call(call.node)
            return replace(
                value, drawn=value.drawn or b.now(), is_instance=helpers.returns_initializer(b, call.node)
            )
    elif pure and (dotted.startswith("builtins.") or shapes.are_sizes(call)) and dotted != "builtins.str":
        if dotted == "builtins.zip":
            values = _zippable(values)
        value = combined(b, call.node, [(callee_node, callee), *values.items()], tensor=True)
        if dotted.removeprefix("builtins.") in ("list", "sorted", "zip", "enumerate") and values:
            value = _listing(
                dotted.removeprefix("builtins."), [values[node] for node in call.node.args], value
            )
    else:
        raise Decline("a part of the graph is handed to code that is not followed", call.node)
    if dotted.startswith("builtins.") and not call.node.keywords:
        return folding.builtin(dotted.removeprefix("builtins."), list(values.values()), value)
    return value


def _listing(builtin: str, lists: list[Value], value: Value) -> Value:
    """Keep what is known of the members of lists that a builtin goes through."""
    if builtin == "zip":
        return replace(value, element=container(map(element_of, lists), is_tuple=True))
    if builtin == "enumerate":
        return replace(
            value, element=container([element_of(literal(0)), element_of(lists[0])], is_tuple=True)
        )
    return replace(
        value, kind=Kind.VARIABLES if lists[0].lists_variables else value.kind, element=lists[0].element
    )


def _zippable(values: dict[ast.expr, Value]) -> dict[ast.expr, Value]:
    """The optimizer slots at the end of a list do not matter if another list ends before them."""
    lengths = [len(value.items) for value in values.values() if value.items is not None and not value.partial]
    return {
        node: replace(value, partial=False) if lengths and min(lengths) <= len(value.items or ()) else value
        for node, value in values.items()
    }
