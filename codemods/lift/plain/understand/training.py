"""Calls that have effects: optimizers and assignments. And summaries, which are fetched with them."""

from __future__ import annotations

import re
from dataclasses import replace

from codemods.lift.plain.model import TAPE, Code, Decline, Stage, Symbol, imported, symbols_of
from codemods.lift.plain.understand import savers
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.collected import members
from codemods.lift.plain.understand.graph import SUMMARIES, TRAINABLES
from codemods.lift.plain.understand.values import Kind, Value, container, derived
from codemods.lift.plain.understand.variables import free_name, quoted

_PAIR = container([Value(Kind.TENSOR, ("gradient",)), Value(Kind.VARIABLE, ("variable",))])
_SCHEDULED = Kind.OPTIMIZER, Kind.SCHEDULE
_CALL_NO_RATE = ("train.FtrlOptimizer", "train.ProximalAdagradOptimizer")


def made_once(b: Builder, call: Call) -> Value:
    """An optimizer or a schedule. It may hold variables and schedules, which it reads when it is traced."""
    kind = Kind.OPTIMIZER if call.name.endswith("Optimizer") else Kind.SCHEDULE
    values, handed_over = dict(call.values), []
    for node, given in call.values.items():
        value = b.operand(given) if given.kind is Kind.SCHEDULE and call.name in _CALL_NO_RATE else given
        if kind is Kind.OPTIMIZER and value.kind is Kind.TENSOR:
            values[node] = _holder(b, value)
            handed_over.append(assigned(b, values[node], "assign", b.bound(value, "rate")))
        elif value.kind not in (Kind.PYTHON, Kind.VARIABLE) and (kind, value.kind) != _SCHEDULED:
            raise Decline(f"{call.name} is given a tensor", call.node)
    parts = [(b.source.span(node), value.code) for node, value in values.items()]
    parts.append((b.source.span(call.node.func), (imported(f"tensorflow.compat.v1.{call.name}"),)))
    made = replace(derived(kind, b.source.code(call.node, parts), values.values()), variables=frozenset())
    if kind is Kind.SCHEDULE:
        return made
    made = b.define(made, "optimizer", Stage.BUILD)
    return replace(made, dotted=call.name, prerequisites=dependencies(b, handed_over))


def _holder(b: Builder, setting: Value) -> Value:
    """An optimizer outlives the traces, so a rate that they compute reaches it through a variable."""
    if setting.effect or not b.module.packages.isdisjoint(("threading", "concurrent", "multiprocessing")):
        raise Decline("threads may give an optimizer different rates at once", b.at.statement)
    if any(
        name.endswith((".float64", ".double"))
        for _, name in b.module.references
        if name.startswith("tensorflow.")
    ):
        raise Decline("a rate may be of double precision", b.at.statement)
    code = (imported("tensorflow.Variable"), '(0.0, trainable=False, name="current_rate")')
    holder = b.define(Value(Kind.VARIABLE, code), "current_rate", Stage.BUILD)
    b.program.steps[-1].optional = True
    return holder


def minimize(b: Builder, optimizer: Value, call: Call) -> Value:
    arguments = call.bind("loss global_step var_list name" if len(call.node.args) < 4 else "")
    loss = _loss(b, arguments["loss"])
    trained = _trained(b, arguments.get("var_list"), loss)
    pairs = derived(Kind.TENSOR, _gradients(loss, trained), [])
    touched = frozenset(v for v in trained.variables if v in loss.variables or v.is_foreign or not v.name)
    applied = _apply(b, optimizer, replace(pairs, variables=touched), arguments.get("global_step"))
    b.program.steps[-1].differentiates = loss.symbol
    return applied


def compute_gradients(b: Builder, _optimizer: Value, call: Call) -> Value:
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
    # A tape does not watch what is not trainable.
    if not listed.lists_variables or not all(variable.trainable for variable in listed.variables):
        raise Decline("var_list may have variables that are not trainable", b.at.statement)
    return listed if listed.symbol else b.define(listed, "trained", Stage.TRACE)


def _gradients(loss: Value, trained: Value) -> Code:
    return ("zip(", TAPE, ".gradient(", *loss.code, ", ", *trained.code, "), ", *trained.code, ")")


def _apply(b: Builder, optimizer: Value, pairs: Value, step: Value | None) -> Value:
    if step and step.kind is not Kind.VARIABLE:
        raise Decline("the global step is no variable", b.at.statement)
    counted = (", global_step=", *step.code) if step else ()
    code = (*optimizer.code, ".apply_gradients(", *pairs.code, *counted, ")")
    if optimizer.dotted != "train.GradientDescentOptimizer":
        savers.note_slots(b, optimizer, pairs)
    with b.moved(after=b.at.after | optimizer.prerequisites):
        return b.define(Value(Kind.OPERATION, code, effect=True), "train_step")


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
    members = [member for value in inputs for member in value.items or [value]]
    if members and all(member.kind is Kind.INITIALIZER for member in members):
        return replace(members[0], const=any(member.const for member in members))
    with b.moved(after=b.at.after | dependencies(b, inputs)):
        return b.define(Value(Kind.OPERATION, (), effect=True), "update")


def summary(b: Builder, call: Call) -> Value:
    kind = call.name.removeprefix("summary.")
    arguments = call.bind("name values" if kind == "histogram" else "name tensor")
    name = re.sub(r"[^-/\w.]", "_", arguments.constant("name", str) or "").lstrip("/")
    tag = free_name(b, name, call)
    value = b.operand(arguments.get("values") or arguments["tensor"])
    code = (imported("tfshim.eager.summary"), f".{kind}(", *quoted(b, tag), ", ", *value.code, ")")
    made = b.define(Value(Kind.TENSOR, code), f"{name}_summary")
    b.touch_variables(call.node)
    b.collect(SUMMARIES, tag, made)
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
