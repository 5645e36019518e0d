"""Layer functions become layer objects that are made once, under the legacy name, and called in traces."""

from __future__ import annotations

from dataclasses import dataclass, replace

from codemods.graph.plain.model import Code, Decline, Stage, imported, joined, symbols_of
from codemods.graph.plain.understand import shapes
from codemods.graph.plain.understand.arguments import Arguments, Call
from codemods.graph.plain.understand.builder import Builder
from codemods.graph.plain.understand.graph import GLOBALS, REGULARIZERS, UPDATES, Reuse
from codemods.graph.plain.understand.values import Kind, Value, Variable, derived, literal
from codemods.graph.plain.understand.variables import collect, discard, named, plain

_KERNEL = """activation use_bias kernel_initializer bias_initializer kernel_regularizer bias_regularizer
    activity_regularizer kernel_constraint bias_constraint trainable name reuse"""
_CONVOLUTION = "inputs filters kernel_size strides padding data_format"
_UNSUPPORTED = "activity_regularizer kernel_constraint bias_constraint beta_constraint gamma_constraint"


@dataclass(frozen=True)
class Layer:
    """`weights` maps each trainable variable to the argument that can switch it off."""

    cls: str
    signature: str
    weights: tuple[tuple[str, str | None], ...] = (("kernel", None), ("bias", "use_bias"))
    statistics: tuple[str, ...] = ()


LAYERS = {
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
    if (
        b.at.guarded
        or len(call.node.args) > 7
        or arguments["inputs"].kind not in (Kind.TENSOR, Kind.VARIABLE)
    ):
        raise Decline("a layer's arguments are not understood", call.node)
    default = call.name.removeprefix("layers.")
    reuse = reuse_of(b, arguments)
    # With reuse=True of its own a layer takes the first automatic name, not the next.
    short = arguments.constant("name", str) or (
        default if reuse is not Reuse.NO else b.graph.unique_scope_name(default)
    )
    scope = b.graph.inner(short, reuse)
    if scope.reuse is Reuse.AUTO:
        b.singular.add(b.at.body)
    training = arguments.get("training")
    inputs = [b.operand(arguments["inputs"]), *([b.operand(training)] if training else [])]
    settings = _settings(arguments)
    with b.graph.entered(scope, short):
        operations = b.graph.name_scope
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
    dims = shapes.with_last(inputs[0].dims, arguments["units"]) if "units" in arguments.nodes else None
    output = replace(output, is_instance=True, dims=inputs[0].dims if kind.statistics else dims)
    if not (kind.statistics and training and arguments.flag("training", default=False) is not False):
        return output
    if arguments.flag("trainable", default=True) is not True:
        raise Decline("batch normalization may be frozen", call.node)
    output = b.define(output, "normalized")
    update = b.define(Value(Kind.OPERATION, (*made.code, ".update()"), effect=True), "update")
    b.program.steps[-1].after |= set(symbols_of(output.code))
    b.graph.add(UPDATES, f"{operations}/AssignMovingAvg", update)
    return output


def _settings(arguments: Arguments) -> list[tuple[str, object]]:
    """What, besides its variables, decides a layer's output."""
    names = ("activation", "use_bias", "strides", "padding", "data_format", "dilation_rate")
    given = [(name, value) for name in names if (value := arguments.get(name))]
    return [(name, [getattr(piece, "hint", piece) for piece in value.code]) for name, value in given]


def _make(b: Builder, kind: Layer, arguments: Arguments, name: str) -> Value:
    settings = [
        plain(arguments, each) for each in arguments.nodes if each not in ("inputs", "training", "reuse")
    ]
    added: list[Code] = [named(b, name)]
    scope = b.graph.scope
    if scope.regularizer or (scope.initializer and kind.statistics):
        raise Decline("a layer takes settings from its scope", arguments.call.node)
    if scope.initializer:
        if "bias_initializer" in arguments.nodes and not arguments.get("bias_initializer"):
            raise Decline("a layer takes settings from its scope", arguments.call.node)
        if "kernel_initializer" not in arguments.nodes:
            added.insert(0, ("kernel_initializer=", *scope.initializer.code))
        elif not (given := arguments.get("kernel_initializer")) or not given.is_instance:
            raise Decline("a layer takes settings from its scope", arguments.call.node)
    callee = (imported("tfshim.eager.layers"), f".{kind.cls}")
    code = arguments.rewritten(b.source, callee, "inputs training name reuse", joined(added))
    made = b.define(derived(Kind.KERAS, code, filter(None, settings)), name, Stage.BUILD)
    trainable = arguments.flag("trainable", default=True)
    variables: list[Variable] = []
    for weight, switch in (*kind.weights, *((each, "") for each in kind.statistics)):
        present = arguments.flag(switch, default=True) if switch else True
        if present is None:
            raise Decline(
                "which variables a layer has is known only when the program runs", arguments.call.node
            )
        if present:
            variables.append(
                own_variable(b, made, f"{name}/{weight}", weight, False if switch == "" else trainable)
            )
            if regularizer := arguments.get(f"{weight}_regularizer"):
                _add_penalty(b, made, name, regularizer)
    b.graph.saved.append(("*", *made.code, ".variables"))
    return replace(made, variables=frozenset(variables))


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
    b.graph.add(REGULARIZERS, f"{name}/Regularizer", penalty if regularizer.is_instance else None)


def keras_layer(b: Builder, call: Call) -> Value:
    for value in call.values.values():
        members = value.items if value.kind is Kind.CONTAINER else [value]
        if any(member.kind not in (Kind.PYTHON, Kind.KERAS) for member in members or ()):
            raise Decline("a Keras layer is given a tensor", call.node)
    b.graph.has_keras = True
    b.graph.unsaveable = "Keras names its own variables"
    parts = [(b.source.span(node), value.code) for node, value in call.values.items()]
    callee = (b.source.span(call.node.func), (imported(f"tensorflow.{call.name}"),))
    return derived(Kind.KERAS, b.source.code(call.node, [callee, *parts]), call.values.values())


def call_keras(b: Builder, model: Value, call: Call) -> Value:
    inputs = b.operand(call.bind("inputs")["inputs"])
    if b.at.guarded or inputs.kind is not Kind.TENSOR:
        raise Decline("a Keras layer is called on something other than a tensor of the graph", call.node)
    return derived(Kind.TENSOR, (*b.bound(model, "layer").code, "(", *inputs.code, ")"), [inputs])


def add_to_keras(b: Builder, model: Value, call: Call) -> Value:
    added = call.bind("layer")["layer"]
    if added.kind is not Kind.KERAS or any(
        model.symbol in step.layers(called=True) for step in b.program.steps
    ):
        raise Decline("a model grows after it was called", call.node)
    b.add(Stage.BUILD, derived(Kind.PYTHON, (*model.code, ".add(", *added.code, ")"), [added]))
    return literal(None)


def keras_weights(b: Builder, model: Value, attribute: str) -> Value:
    weights = b.define(
        Value(Kind.VARIABLES, (*b.bound(model, "layer").code, f".{attribute}")), "weights", Stage.BUILD
    )
    b.program.steps[-1].late = True
    return replace(weights, variables=frozenset([Variable("", weights.code, None)]))
