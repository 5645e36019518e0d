"""`ExponentialMovingAverage`, which makes its variables when `apply` is first traced."""

from __future__ import annotations

from dataclasses import replace

from codemods.lift.plain.model import Decline, Stage, imported
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.graph import GLOBALS, Saved
from codemods.lift.plain.understand.values import Kind, Value, Variable, derived
from codemods.lift.plain.understand.variables import collect

_NAME = "ExponentialMovingAverage"


def moving_average(b: Builder, call: Call) -> Value:
    arguments = call.bind("decay num_updates")
    if any(value.kind not in (Kind.PYTHON, Kind.VARIABLE) for value in call.values.values()):
        raise Decline(f"{call.name} is given a tensor", call.node)
    code = arguments.rewritten(b.source, (imported(f"tensorflow.train.{_NAME}"),))
    made = replace(derived(Kind.AVERAGES, code, call.values.values()), variables=frozenset())
    return b.define(made, "averages", Stage.BUILD)


def apply(b: Builder, averages: Value, call: Call) -> Value:
    listed = call.bind("var_list")["var_list"]
    names = [item.variable_name for item in listed.items or ()]
    if not listed.lists_variables or listed.partial or not names or not all(names):
        raise Decline("which variables are averaged is not known", call.node)
    # Each average starts from its variable's value when it is traced, and takes no scope into its name.
    if b.at.may_have_run or b.graph.scope.name or not averages.symbol or averages.symbol in b.averaged:
        raise Decline("averages are made late, twice or inside a scope", call.node)
    b.averaged[averages.symbol] = b.now()
    for item in listed.items or ():
        shadow = _average(averages, item)
        collect(b, f"{item.variable_name}/{_NAME}", shadow, False, [GLOBALS])
    b.graph.saved.append(Saved(("*map(", *averages.code, ".average, ", *listed.code, ")")))
    code = (*averages.code, ".apply(", *listed.code, ")")
    return b.define(Value(Kind.OPERATION, code, effect=True), "update_averages")


def average(b: Builder, averages: Value, call: Call) -> Value:
    variable = call.bind("var")["var"]
    if variable.kind is not Kind.VARIABLE or averages.symbol not in b.averaged:
        raise Decline("this average is not known", call.node)
    return _average(averages, variable)


def _average(averages: Value, variable: Value) -> Value:
    code = (*averages.code, ".average(", *variable.code, ")")
    shadows = frozenset(Variable(f"{each.name}/{_NAME}", code, False) for each in variable.variables)
    return Value(Kind.VARIABLE, code, atomic=True, variables=shadows)
