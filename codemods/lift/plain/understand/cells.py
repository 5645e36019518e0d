"""RNN cells. A cell got its variables' names where it was first unrolled, so it is named there."""

from __future__ import annotations

import ast
from dataclasses import replace

from codemods.lift.plain.model import Decline, Stage, imported
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.graph import GLOBALS, Reuse, Saved
from codemods.lift.plain.understand.layers import own_variable
from codemods.lift.plain.understand.values import Kind, Value, container, derived
from codemods.lift.plain.understand.variables import named, plain

_RNN = "tfshim.eager.rnn"
_PLAIN = ("kernel", "bias")
# The parameters that are followed, the automatic name, and the variables.
_CELLS = {
    "BasicRNNCell": ("num_units activation", "basic_rnn_cell", _PLAIN),
    "BasicLSTMCell": ("num_units forget_bias state_is_tuple activation", "basic_lstm_cell", _PLAIN),
    "LSTMCell": ("num_units initializer forget_bias state_is_tuple activation", "lstm_cell", _PLAIN),
    "GRUCell": (
        "num_units activation kernel_initializer bias_initializer",
        "gru_cell",
        ("gates/kernel", "gates/bias", "candidate/kernel", "candidate/bias"),
    ),
}
CELLS = [f"{module}.{cell}" for module in ("nn.rnn_cell", "contrib.rnn") for cell in _CELLS]
UNROLLERS = {
    "nn.dynamic_rnn": "cell inputs sequence_length initial_state dtype time_major",
    "nn.static_rnn": "cell inputs initial_state dtype sequence_length",
    "contrib.rnn.static_rnn": "cell inputs initial_state dtype sequence_length",
}


def cell(b: Builder, call: Call) -> Value:
    cls = call.name.rpartition(".")[2]
    arguments = call.bind(_CELLS[cls][0] if len(call.node.args) < 2 else "")
    settings = filter(None, [plain(arguments, name) for name in arguments.nodes])
    code = arguments.rewritten(b.source, (imported(_RNN), f".{cls}"))
    return replace(b.define(derived(Kind.CELL, code, settings), "cell", Stage.BUILD), const=arguments)


def unroll(b: Builder, call: Call) -> Value:
    arguments = call.bind(f"{UNROLLERS[call.name]} scope" if len(call.node.args) <= 5 else "")
    unrolled = arguments["cell"]
    scope = b.graph.inner(short := arguments.constant("scope", str) or "rnn", Reuse.NO)
    if not unrolled.symbol or not isinstance(made := unrolled.const, type(arguments)):
        raise Decline("this cell is not followed", call.node)
    cls = made.call.name.rpartition(".")[2]
    _, automatic, weights = _CELLS[cls]
    name = scope.child(automatic)
    again = any(value.symbol is unrolled.symbol for value in b.graph.shared.values())
    if (
        again
        or name in b.graph.shared
        or scope.reuse is not Reuse.NO
        or scope.initializer
        or scope.regularizer
    ):
        raise Decline("a cell is shared, or takes settings from its scope", call.node)
    with b.graph.entered(scope, short):
        b.graph.shared[name] = unrolled
    (step,) = b.steps_of(unrolled.symbol)
    if step.body is not b.at.body:
        raise Decline("a cell is made elsewhere", call.node)
    step.value = made.rewritten(b.source, (imported(_RNN), f".{cls}"), added=named(b, name))
    variables = frozenset(
        own_variable(b, unrolled, f"{name}/{weight}", f"variables[{number}]", True)
        for number, weight in enumerate(weights)
    )
    b.graph.saved.append(Saved(("*", *unrolled.code, ".variables")))
    inputs = {
        each: b.operand(value)
        for each in arguments.nodes
        if each != "cell" and (value := arguments.get(each))
    }
    callee = (imported(_RNN), f".{call.name.rpartition('.')[2]}")
    output = derived(
        Kind.TENSOR, arguments.with_values(**inputs).rewritten(b.source, callee, "scope"), inputs.values()
    )
    return replace(output, variables=output.variables | variables)


def zero_state(b: Builder, unrolled: Value, call: Call) -> Value:
    arguments = call.bind("batch_size dtype")
    inputs = {name: b.operand(arguments[name]) for name in arguments.nodes}
    return Value(
        Kind.TENSOR, arguments.with_values(**inputs).rewritten(b.source, (*unrolled.code, ".zero_state"))
    )


def weights(b: Builder, made: Value, node: ast.Attribute) -> Value:
    """`cell.trainable_variables`. Until it is unrolled, a cell has none."""
    values = [entry.value for entry in b.graph.collections.get(GLOBALS, [])]
    own = [value for value in values if value and value.code[0] is made.symbol]
    if not own:
        raise Decline("a cell has no variables yet", node)
    return replace(container(own), kind=Kind.VARIABLES, code=(*made.code, f".{node.attr}"))
