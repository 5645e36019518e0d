"""Calls that have effects: optimizers and assignments. And what goes with them: savers and summaries."""

from __future__ import annotations

import re
from dataclasses import replace

from codemods.graph.plain.model import TAPE, Code, Decline, Stage, Symbol, imported, joined, symbols_of
from codemods.graph.plain.understand.arguments import Call
from codemods.graph.plain.understand.builder import Builder
from codemods.graph.plain.understand.graph import GLOBALS, SUMMARIES, TRAINABLES
from codemods.graph.plain.understand.values import Kind, Value, container, derived, literal
from codemods.graph.plain.understand.variables import free_name, members, plain, quoted

_PAIR = container([Value(Kind.TENSOR, ("gradient",)), Value(Kind.VARIABLE, ("variable",))])


def made_once(b: Builder, call: Call) -> Value:
    """An optimizer or a schedule. It may hold variables and schedules, which it reads when it is traced."""
    values = {}
    for node, value in call.values.items():
        scheduled = value.kind is Kind.SCHEDULE and call.name.endswith("Optimizer")
        if value.kind not in (Kind.PYTHON, Kind.VARIABLE) and not scheduled:
            raise Decline(f"{call.name} is given a tensor", call.node)
        values[b.source.span(node)] = value.code
    values[b.source.span(call.node.func)] = (imported(f"tensorflow.compat.v1.{call.name}"),)
    kind = Kind.OPTIMIZER if call.name.endswith("Optimizer") else Kind.SCHEDULE
    made = derived(kind, b.source.code(call.node, values.items()), call.values.values())
    if kind is Kind.SCHEDULE:
        return replace(made, variables=frozenset())
    return replace(b.define(made, "optimizer", Stage.BUILD), dotted=call.name, variables=frozenset())


def minimize(b: Builder, optimizer: Value, call: Call) -> Value:
    arguments = call.bind("loss global_step var_list name" if len(call.node.args) < 4 else "")
    loss = _loss(b, arguments["loss"])
    trained = _trained(b, arguments.get("var_list"), loss)
    pairs = derived(Kind.TENSOR, _gradients(loss, trained), [])
    touched = loss.variables & trained.variables
    applied = _apply(b, optimizer, replace(pairs, variables=touched), arguments.get("global_step"))
    b.program.steps[-1].differentiates = loss.symbol
    return applied


def compute_gradients(b: Builder, optimizer: Value, call: Call) -> Value:
    arguments = call.bind("loss var_list")
    loss = _loss(b, arguments["loss"])
    trained = _trained(b, arguments.get("var_list") or members(b, TRAINABLES, None, call.node), loss)
    if trained.partial:
        raise Decline("gradients are asked for optimizer slots", call.node)
    code = ("list(", *_gradients(loss, trained), ")")
    pairs = b.define(Value(Kind.TENSOR, code, variables=trained.variables, element=_PAIR), "gradients")
    b.program.steps[-1].differentiates = loss.symbol
    return pairs


def apply_gradients(b: Builder, optimizer: Value, call: Call) -> Value:
    arguments = call.bind("grads_and_vars global_step name")
    return _apply(b, optimizer, b.operand(arguments["grads_and_vars"]), arguments.get("global_step"))


def _loss(b: Builder, loss: Value) -> Value:
    if loss.kind is not Kind.TENSOR:
        raise Decline("the loss is no tensor", b.at.statement)
    return loss if loss.symbol else b.define(loss, "loss")


def _trained(b: Builder, listed: Value | None, loss: Value) -> Value:
    if listed is None:
        # Whatever else was trainable had no gradient, and was passed over.
        watched = b.define(Value(Kind.TENSOR, (TAPE, ".watched_variables()")), "trained")
        b.program.steps[-1].differentiates = loss.symbol
        return replace(watched, variables=frozenset(v for v in loss.variables if v.trainable is not False))
    flat = listed.kind is Kind.VARIABLES or (
        listed.keys is None and listed.items and all(item.kind is Kind.VARIABLE for item in listed.items)
    )
    # A tape does not watch what is not trainable.
    if not flat or not all(variable.trainable for variable in listed.variables):
        raise Decline("var_list may have variables that are not trainable", b.at.statement)
    return listed if listed.symbol else b.define(listed, "trained", Stage.TRACE)


def _gradients(loss: Value, trained: Value) -> Code:
    return ("zip(", TAPE, ".gradient(", *loss.code, ", ", *trained.code, "), ", *trained.code, ")")


def _apply(b: Builder, optimizer: Value, pairs: Value, step: Value | None) -> Value:
    if step and step.kind is not Kind.VARIABLE:
        raise Decline("the global step is no variable", b.at.statement)
    counted = (", global_step=", *step.code) if step else ()
    code = (*optimizer.code, ".apply_gradients(", *pairs.code, *counted, ")")
    if optimizer.symbol and optimizer.dotted != "train.GradientDescentOptimizer":
        _note_slots(b, optimizer.symbol, optimizer.dotted or "", pairs)
    return b.define(Value(Kind.OPERATION, code, effect=True), "train_step")


def _note_slots(b: Builder, optimizer: Symbol, kind: str, pairs: Value) -> None:
    graph = b.graph
    if kind == "train.AdamOptimizer":
        graph.add(GLOBALS, f"{graph.name_scope}/beta1_power".lstrip("/"), None)
    for variable in sorted(pairs.variables, key=lambda variable: variable.name):
        graph.add(GLOBALS, graph.scope.child(f"{variable.name}/slot"), None)
    # Outside a graph, slots get no scope in front of their names and no number after them.
    rivals = [held for other, (k, held) in graph.slot_owners.items() if other is not optimizer and k == kind]
    if graph.name_scope or any(kind == "train.AdamOptimizer" or held & pairs.variables for held in rivals):
        graph.unsaveable = "optimizer slots would have other names"
    if optimizer not in graph.slot_owners:
        graph.saved.append(("*", optimizer, ".variables()"))
    graph.slot_owners[optimizer] = (
        kind,
        graph.slot_owners.get(optimizer, ("", frozenset()))[1] | pairs.variables,
    )


def assign(b: Builder, call: Call) -> Value:
    arguments = call.bind("ref value name" if len(call.node.args) < 3 else "")
    return assigned(b, arguments["ref"], call.name, arguments["value"])


def assigned(b: Builder, variable: Value, method: str, value: Value) -> Value:
    if variable.kind not in (Kind.VARIABLE, Kind.TENSOR):
        raise Decline("something other than a variable is assigned", b.at.statement)
    value = b.operand(value)
    code = (*variable.code, f".{method}(", *value.code, ")")
    return replace(derived(Kind.TENSOR, code, [variable, value]), effect=True)


def dependencies(b: Builder, values: list[Value]) -> frozenset[Symbol]:
    """The symbols that have to be computed for all of `values` to have happened."""
    found: set[Symbol] = set()
    for value in values:
        if value.items is not None:
            found |= dependencies(b, list(value.items))
        elif value.kind in (Kind.TENSOR, Kind.OPERATION):
            found.update(symbols_of((value if value.symbol else b.define(value, "update")).code))
        else:
            raise Decline("something other than an operation is waited for", b.at.statement)
    return frozenset(found)


def group(b: Builder, call: Call) -> Value:
    inputs = [call.values[node] for node in call.node.args] if call.name == "group" else []
    inputs = [replace(value, code=value.code[1:]) if value.code[0] == "*" else value for value in inputs]
    with b.moved(after=b.at.after | dependencies(b, inputs)):
        return b.define(Value(Kind.OPERATION, (), effect=True), "update")


def saver(b: Builder, call: Call) -> Value:
    arguments = call.bind("var_list max_to_keep" if len(call.node.args) < 2 else "")
    b.touch_variables(call.node)
    b.singular.add(b.at.body)
    listed = arguments.get("var_list")
    if listed is None and b.graph.unsaveable:
        raise Decline(b.graph.unsaveable, call.node)
    if listed and (
        listed.partial or b.graph.has_keras or listed.kind not in (Kind.CONTAINER, Kind.VARIABLES)
    ):
        raise Decline("what is saved is not known", call.node)
    if listed and listed.items is not None and listed.symbol:
        listed = container(listed.items, listed.keys)
    settings = [("max_to_keep=", *(plain(arguments, "max_to_keep") or literal(None)).code)]
    variables = listed.code if listed else ("[", *joined(b.graph.saved), "]")
    code = (
        imported("tfshim.eager.saver.Saver"),
        "(",
        *joined([variables, *settings[: "max_to_keep" in arguments.nodes]]),
        ")",
    )
    made = b.define(
        Value(Kind.SAVER, code, const=None if listed else ("saves", len(b.graph.saved))), "saver", Stage.BUILD
    )
    b.program.steps[-1].late = True
    return made


def summary(b: Builder, call: Call) -> Value:
    kind = call.name.removeprefix("summary.")
    arguments = call.bind("name values" if kind == "histogram" else "name tensor")
    name = re.sub(r"[^-/\w.]", "_", arguments.constant("name", str) or "").lstrip("/")
    tag = free_name(b, name, call)
    value = b.operand(arguments.get("values") or arguments["tensor"])
    code = (imported("tfshim.eager.summary"), f".{kind}(", *quoted(b, tag), ", ", *value.code, ")")
    made = b.define(Value(Kind.TENSOR, code), f"{name}_summary")
    b.touch_variables(call.node)
    b.graph.add(SUMMARIES, tag, made)
    return made


def merge_summaries(b: Builder, call: Call) -> Value:
    if call.name == "summary.merge":
        merged = b.operand(call.bind("inputs name")["inputs"])
    else:
        call.bind("")
        merged = members(b, SUMMARIES, None, call.node)
    if merged.items == ():
        raise Decline("there are no summaries to merge", call.node)
    return Value(Kind.TENSOR, (imported("tfshim.eager.summary"), ".merge(", *merged.code, ")"))
