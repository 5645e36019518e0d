"""Keras layers and models in a graph. They work without one, so they are made where they were."""

from __future__ import annotations

import ast
from dataclasses import replace

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline, Stage, imported
from codemods.lift.plain.understand import placeholders
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.graph import Saved
from codemods.lift.plain.understand.values import Kind, Value, Variable, container, derived, literal

WEIGHTS = ("weights", "variables", "trainable_weights", "trainable_variables")
ENDS = ("input", "output")
_SIZES = ("input_shape", "input_dim", "batch_input_shape")


def note(b: Builder) -> None:
    b.graph.has_keras = True
    b.graph.saved.append(Saved(None))


def knows_its_input(b: Builder, node: ast.AST) -> bool:
    """Whether the first layer under `node` says what it takes, so that a Sequential is built at once."""
    calls = [each for each in ast.walk(node) if isinstance(each, ast.Call)]
    named = [(each, b.tensorflow_names.get(each.func, "Sequential")) for each in calls]
    layers = [(call, name) for call, name in named if not name.endswith("Sequential")]
    if not layers:
        return False
    first, name = min(layers, key=lambda pair: b.source.span(pair[0]).start)
    return "Input" in name or any(keyword.arg in _SIZES for keyword in first.keywords)


def _made(b: Builder, call: Call, kind: Kind, *parts: Kind) -> Value:
    for value in call.values.values():
        members = value.items if value.kind is Kind.CONTAINER else [value]
        if any(member.kind not in (Kind.PYTHON, *parts) for member in members or ()):
            raise Decline("Keras is given a tensor of the graph", call.node)
    note(b)
    arguments = [(b.source.span(node), value.code) for node, value in call.values.items()]
    callee = (b.source.span(call.node.func), (imported(f"tensorflow.{call.name}"),))
    return derived(kind, b.source.code(call.node, [callee, *arguments]), call.values.values())


def layer(b: Builder, call: Call) -> Value:
    made = _made(b, call, Kind.KERAS, Kind.KERAS, Kind.SYMBOLIC)
    inline = not any(getattr(piece, "lazy", False) for piece in made.code)
    return replace(
        made, has_weights=call.name.endswith("Sequential") and inline and knows_its_input(b, call.node)
    )


def symbolic_input(b: Builder, call: Call) -> Value:
    """It describes a model, and is also a placeholder."""
    arguments = call.bind("shape batch_shape dtype name" if len(call.node.args) < 2 else "")
    made = b.define(_made(b, call, Kind.SYMBOLIC), "inputs")
    b.program.steps[-1].optional = True
    shape = arguments.get("batch_shape")
    if shape is None and (items := arguments["shape"].items) is not None and arguments["shape"].firm:
        shape = container([literal(None), *items])
    if made.symbol and shape and made.drawn is None:
        dtype = arguments.get("dtype") or Value(Kind.PYTHON, (imported("tensorflow.float32"),))
        b.twins[made.symbol] = placeholders.feed(b, "input", shape, dtype)
    return made


def functional_model(b: Builder, given: Call) -> Value:
    arguments = given.bind("inputs outputs name")
    model = b.define(replace(_made(b, given, Kind.KERAS, Kind.SYMBOLIC), has_weights=True), "model")
    inputs, outputs = arguments["inputs"], arguments["outputs"]
    fed = [b.twins.get(each.symbol) if each.symbol else None for each in inputs.items or [inputs]]
    twins = [each for each in fed if each]
    if len(twins) < len(fed):
        return model
    taken = container(twins) if len(twins) > 1 else twins[0]
    output = b.define(_called(model, taken), "output")
    if outputs.symbol and outputs.items is None:
        b.twins[outputs.symbol] = output
    return replace(model, const=(taken, output))


def end(model: Value, node: ast.Attribute) -> Value:
    """`model.input` or `model.output`."""
    if not isinstance(model.const, tuple) or not isinstance(
        found := model.const[ENDS.index(node.attr)], Value
    ):
        raise Decline(f"the {node.attr} of this model is not known", node)
    return found


def call(b: Builder, model: Value, given: Call) -> Value:
    inputs = given.bind("inputs")["inputs"]
    kinds = {each.kind for each in inputs.items or [inputs]}
    if b.at.guarded:
        raise Decline("whether a Keras layer is called depends on the running program", given.node)
    if kinds == {Kind.SYMBOLIC} and any(
        name in vocabulary.KERAS_MODELS for name in b.tensorflow_names.values()
    ):
        if model.symbol:
            model.symbol.lazy = False
        return derived(Kind.SYMBOLIC, (*model.code, "(", *inputs.code, ")"), [model, inputs])
    inputs = b.operand(inputs)
    if kinds - {Kind.TENSOR, Kind.SYMBOLIC}:
        raise Decline("a Keras layer is called on something other than a tensor of the graph", given.node)
    return _called(b.bound(model, "layer"), inputs)


def _called(model: Value, inputs: Value) -> Value:
    return replace(derived(Kind.TENSOR, (*model.code, "(", *inputs.code, ")"), [inputs]), is_instance=True)


def add(b: Builder, model: Value, given: Call) -> Value:
    added = given.bind("layer")["layer"]
    symbol = model.symbol
    if (
        added.kind not in (Kind.KERAS, Kind.SYMBOLIC)
        or symbol is None
        or symbol.stage is not Stage.BUILD
        or any(symbol in step.uses and step.target for step in b.program.steps)
    ):
        raise Decline("a model grows after it was used", given.node)
    (made,) = b.steps_of(symbol)
    is_first = made.value[-1] == "()" and not any(symbol in step.uses for step in b.program.steps)
    if is_first and knows_its_input(b, given.node):
        symbol.lazy = False
    b.add(Stage.BUILD, derived(Kind.PYTHON, (*model.code, ".add(", *added.code, ")"), [added]))
    return literal(None)


def weights(b: Builder, model: Value, attribute: str) -> Value:
    model = b.bound(model, "layer")
    if (
        model.symbol
        and model.symbol.lazy
        and not any(model.symbol in s.layers(True) for s in b.program.steps)
    ):
        raise Decline("a layer has no weights until it is called", b.at.statement)
    code = (*model.code, f".{attribute}")
    if b.differentiates:
        code = (imported("tfshim.eager.variables.tf_variables"), "(", *code, ")")
    is_foreign = any(each.is_foreign for each in model.variables)
    variable = Variable("", code, attribute.startswith("trainable") or None, is_foreign)
    return Value(Kind.VARIABLES, code, variables=frozenset([variable]))
