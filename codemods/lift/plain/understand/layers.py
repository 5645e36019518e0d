"""Layer functions become layer objects that are made once, under the legacy name, and called in traces."""

from __future__ import annotations

from dataclasses import dataclass, replace

from codemods.lift.plain.model import Code, Decline, Stage, imported, joined, symbols_of
from codemods.lift.plain.understand import shapes
from codemods.lift.plain.understand.arguments import Arguments, Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.graph import GLOBALS, REGULARIZERS, UPDATES, Reuse, Saved
from codemods.lift.plain.understand.values import Dims, Kind, Value, Variable, derived
from codemods.lift.plain.understand.variables import collect, discard, named, penalize, plain

_KERNEL = """activation use_bias kernel_initializer bias_initializer kernel_regularizer bias_regularizer
    activity_regularizer kernel_constraint bias_constraint trainable name reuse"""
_CONVOLUTION = "inputs filters kernel_size strides padding data_format"
_SLIM = """activation_fn normalizer_fn normalizer_params weights_initializer weights_regularizer
    biases_initializer biases_regularizer reuse variables_collections outputs_collections trainable scope"""
_UNSUPPORTED = """activity_regularizer kernel_constraint bias_constraint beta_constraint gamma_constraint
    normalizer_fn normalizer_params variables_collections outputs_collections"""
_SETTINGS = "activation activation_fn use_bias strides stride padding data_format dilation_rate"


@dataclass(frozen=True)
class Layer:
    """`weights` maps each trainable variable to the argument that can switch it off."""

    cls: str
    signature: str
    weights: tuple[tuple[str, str | None], ...] = (("kernel", None), ("bias", "use_bias"))
    statistics: tuple[str, ...] = ()
    slim_name: str = ""  # the automatic name of one of slim's layers


_SLIM_WEIGHTS = (("weights", None), ("biases", "biases_initializer"))
_ATTRIBUTES = {"weights": "kernel", "biases": "bias"}
_FULLY_CONNECTED = Layer(
    "FullyConnected", f"inputs num_outputs {_SLIM}", _SLIM_WEIGHTS, (), "fully_connected"
)
_SLIM_CONV = Layer(
    "Conv2D", f"inputs num_outputs kernel_size stride padding {_SLIM}", _SLIM_WEIGHTS, (), "Conv"
)


LAYERS = {
    **{f"contrib.{module}.fully_connected": _FULLY_CONNECTED for module in ("layers", "slim")},
    **{f"contrib.{m}.{name}": _SLIM_CONV for m in ("layers", "slim") for name in ("conv2d", "convolution2d")},
    "layers.dense": Layer("Dense", f"inputs units {_KERNEL}"),
    "layers.conv1d": Layer("Conv1D", f"{_CONVOLUTION} dilation_rate {_KERNEL}"),
    "layers.conv2d": Layer("Conv2D", f"{_CONVOLUTION} dilation_rate {_KERNEL}"),
    "layers.conv3d": Layer("Conv3D", f"{_CONVOLUTION} dilation_rate {_KERNEL}"),
    "layers.conv2d_transpose": Layer("Conv2DTranspose", f"{_CONVOLUTION} {_KERNEL}"),
    "layers.batch_normalization": Layer(
        "BatchNormalization",
        """inputs axis momentum epsilon center scale beta_initializer gamma_initializer
        moving_mean_initializer moving_variance_initializer beta_regularizer gamma_regularizer
        beta_constraint gamma_constraint training trainable name reuse fused""",
        (("gamma", "scale"), ("beta", "center")),
        ("moving_mean", "moving_variance"),
    ),
}


def reuse_of(b: Builder, arguments: Arguments) -> Reuse:
    value = arguments.get("reuse")
    if value and value.dotted == "AUTO_REUSE":
        return Reuse.AUTO
    if (flag := arguments.flag("reuse", default=False)) is None:
        raise Decline("whether variables are reused is known only when the program runs", b.at.statement)
    return Reuse.YES if flag else Reuse.NO


def layer(b: Builder, call: Call) -> Value:
    kind = LAYERS[call.name]
    arguments = call.bind(kind.signature, _UNSUPPORTED)
    if b.at.guarded:
        raise Decline("the graph's shape depends on the running program", call.node)
    most = (5 if kind is _SLIM_CONV else 3) if kind.slim_name else 7
    if len(call.node.args) > most or arguments["inputs"].kind not in (
        Kind.TENSOR,
        Kind.VARIABLE,
        Kind.SYMBOLIC,
    ):
        raise Decline("a layer's arguments are not understood", call.node)
    short, reuse = _scope_name(b, kind, arguments)
    scope = b.graph.inner(short, reuse)
    if scope.reuse is Reuse.AUTO:
        b.lives.singular.add(b.at.body)
    training = arguments.get("training")
    inputs = [b.operand(arguments["inputs"]), *([b.operand(training)] if training else [])]
    settings = _settings(arguments)
    with b.graph.entered(scope, short):
        name_scope = b.graph.name_scope
    if made := b.graph.existing(scope.name, scope.reuse, call.node):
        # TF1 shared the variables alone, so a second call could have had another activation.
        if kind.statistics or made.const != (kind, settings):
            raise Decline("a layer is reused with other settings", call.node)
        discard(b, call, but=arguments["inputs"])
    else:
        made = replace(_make(b, kind, arguments, scope.name), const=(kind, settings))
        b.graph.shared[scope.name] = made
    codes = [inputs[0].code, *(("training=", *value.code) for value in inputs[1:])]
    output = derived(Kind.TENSOR, (*made.code, "(", *joined(codes), ")"), [made, *inputs])
    dims = inputs[0].dims if kind.statistics else _output_dims(arguments, inputs[0])
    output = replace(output, is_instance=True, dims=dims)
    if kind.statistics and training and arguments.flag("training", default=False) is not False:
        return _with_update(b, arguments, made, output, name_scope)
    return output


def _scope_name(b: Builder, kind: Layer, arguments: Arguments) -> tuple[str, Reuse]:
    reuse = reuse_of(b, arguments)
    if given := arguments.constant("scope" if kind.slim_name else "name", str):
        return given, reuse
    if kind.slim_name and reuse is not Reuse.NO:
        raise Decline("a layer without a scope is reused", arguments.call.node)
    default = kind.slim_name or arguments.call.name.removeprefix("layers.")
    # With reuse=True of its own a layer takes the first automatic name, not the next.
    return b.graph.unique_scope_name(default) if reuse is Reuse.NO else default, reuse


def _output_dims(arguments: Arguments, inputs: Value) -> Dims | None:
    width = arguments.get("units") or arguments.get("filters") or arguments.get("num_outputs")
    dims = None if arguments.get("data_format") else shapes.with_last(inputs.dims, width)
    return (*[None] * (len(dims) - 1), dims[-1]) if dims and "kernel_size" in arguments.nodes else dims


def _with_update(b: Builder, arguments: Arguments, made: Value, output: Value, name_scope: str) -> Value:
    """A batch normalization that may be training also puts the update of its averages in a collection."""
    if arguments.flag("trainable", default=True) is not True:
        raise Decline("batch normalization may be frozen", arguments.call.node)
    output = b.define(output, "normalized")
    update = b.define(Value(Kind.OPERATION, (*made.code, ".update()"), effect=True), "update")
    b.program.steps[-1].after |= set(symbols_of(output.code))
    b.collect(UPDATES, f"{name_scope}/AssignMovingAvg", update)
    return output


def _settings(arguments: Arguments) -> list[tuple[str, object]]:
    """What, besides its variables, decides a layer's output."""
    given = [(name, arguments.get(name)) for name in _SETTINGS.split() if name in arguments.nodes]
    return [
        (name, value and [getattr(piece, "hint", piece) for piece in value.code]) for name, value in given
    ]


def _make(b: Builder, kind: Layer, arguments: Arguments, name: str) -> Value:
    settings = [
        plain(arguments, each) for each in arguments.nodes if each not in ("inputs", "training", "reuse")
    ]
    added: list[Code] = [named(b, name)]
    scope = b.graph.scope
    if (scope.initializer or scope.regularizer) and (kind.statistics or kind.slim_name):
        raise Decline("a layer takes settings from its scope", arguments.call.node)
    if scope.initializer:
        if "bias_initializer" in arguments.nodes and not arguments.get("bias_initializer"):
            raise Decline("a layer takes settings from its scope", arguments.call.node)
        if "kernel_initializer" not in arguments.nodes:
            added.insert(0, ("kernel_initializer=", *scope.initializer.code))
        elif not (given := arguments.get("kernel_initializer")) or not given.is_instance:
            raise Decline("a layer takes settings from its scope", arguments.call.node)
    callee: Code = (imported("tfshim.eager.layers"), f".{kind.cls}")
    if kind.slim_name:
        callee = (imported(f"tfshim.eager.slim.objects.{kind.cls}"),)
    dropped = "inputs training name scope reuse " + _UNSUPPORTED * bool(kind.slim_name)
    code = arguments.rewritten(b.source, callee, dropped, joined(added))
    made = b.define(derived(Kind.KERAS, code, filter(None, settings)), name, Stage.BUILD)
    trainable = arguments.flag("trainable", default=True)
    variables: list[Variable] = []
    for weight, switch in (*kind.weights, *((each, "") for each in kind.statistics)):
        present = _is_present(arguments, switch) if switch else True
        if present is None:
            raise Decline(
                "which variables a layer has is known only when the program runs", arguments.call.node
            )
        if present:
            attribute = _ATTRIBUTES.get(weight, weight)
            variables.append(own_variable(b, made, f"{name}/{weight}", attribute, switch != "" and trainable))
            if scope.regularizer:
                held = Value(Kind.VARIABLE, variables[-1].code, variables=frozenset(variables[-1:]))
                penalize(b, f"{name}/{weight}", held, scope.regularizer)
            if regularizer := arguments.get(f"{weight}_regularizer"):
                _add_penalty(b, made, name, regularizer)
    b.graph.saved.append(Saved(("*", *made.code, ".variables")))
    return replace(made, variables=frozenset(variables))


def _is_present(arguments: Arguments, switch: str) -> bool | None:
    if not switch.endswith("initializer") or switch not in arguments.nodes:
        return arguments.flag(switch, default=True)
    initializer = arguments.get(switch)
    return initializer is not None and (initializer.is_instance or None)


def own_variable(b: Builder, owner: Value, name: str, attribute: str, trainable: bool | None) -> Variable:
    variable = Variable(name, (*owner.code, f".{attribute}"), trainable)
    value = Value(Kind.VARIABLE, variable.code, atomic=True, variables=frozenset([variable]))
    collect(b, name, value, trainable, [GLOBALS])
    return variable


def _add_penalty(b: Builder, layer: Value, name: str, regularizer: Value) -> None:
    entries = b.graph.collections.get(REGULARIZERS, [])
    count = sum(entry.name == f"{name}/Regularizer" for entry in entries)
    weights = b.graph.collections[GLOBALS][-1].value
    penalty = derived(Kind.TENSOR, (*layer.code, f".losses[{count}]"), filter(None, [weights]))
    # A regularizer that is a setting may be None, and then there is no such loss.
    b.collect(REGULARIZERS, f"{name}/Regularizer", penalty if regularizer.is_instance else None)
