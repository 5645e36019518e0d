"""A Saver's default list, spelled out, and the names that optimizers' slots have in it."""

from __future__ import annotations

import ast

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Code, Decline, Stage, imported, joined
from codemods.lift.plain.understand import instances
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.graph import GLOBALS, Saved
from codemods.lift.plain.understand.values import Kind, Value, container, literal
from codemods.lift.plain.understand.variables import plain, quoted
from codemods.lift.syntax import value_of

_ADAM = "train.AdamOptimizer"
_SETTINGS = ("max_to_keep", "keep_checkpoint_every_n_hours", "save_relative_paths", "pad_step_number")


def note_slots(b: Builder, optimizer: Value, pairs: Value) -> None:
    """Outside a graph, slots get no scope in front of their names and no number after them."""
    graph, kind, symbol = b.graph, optimizer.dotted or "", optimizer.symbol
    b.lives.stateful.add(b.at.body)
    if symbol is None or symbol.stage is not Stage.BUILD or any(v.is_foreign for v in pairs.variables):
        b.collect(GLOBALS, None, None)
        graph.saved.append(Saved(None))
        return
    renaming: list[Code] = [("scope=", *quoted(b, graph.scope.name))] if graph.scope.name else []
    powers = graph.unique_name("beta1_power") if kind == _ADAM and symbol not in graph.slot_owners else ""
    if powers:
        b.collect(GLOBALS, powers, None)
    if powers not in ("", "beta1_power"):
        renaming.append(("powers=", *literal(powers.replace("beta1_power", "{}")).code))
    for variable in sorted(pairs.variables, key=lambda variable: variable.name):
        b.collect(GLOBALS, graph.scope.child(f"{variable.name}/slot"), None)
    rivals = [held for other, (k, held) in graph.slot_owners.items() if other is not symbol and k == kind]
    _, earlier = graph.slot_owners.get(symbol, ("", frozenset()))
    scoped = [saved for saved in graph.saved if saved.renaming and symbol in (saved.code or ())]
    if "{" in powers or any(held & pairs.variables for held in rivals) or (earlier and (renaming or scoped)):
        graph.saved.append(Saved(None))
    elif symbol not in graph.slot_owners:
        graph.saved.append(Saved(("*", symbol, ".variables()"), joined(renaming)))
    graph.slot_owners[symbol] = kind, earlier | pairs.variables


def saver(b: Builder, call: Call) -> Value:
    arguments = call.bind(" ".join(["var_list", *_SETTINGS]) if len(call.node.args) < 2 else "")
    b.touch_variables(call.node)
    b.lives.singular.add(b.at.body)
    listed = arguments.get("var_list")
    given = arguments.nodes.get("var_list")
    whole = listed is None or _lists_everything(b, given and value_of(given))
    variables = _everything(b, call) if whole or listed is None else _listed(b, listed, call)
    settings = [
        (f"{name}=", *(plain(arguments, name) or literal(None)).code)
        for name in _SETTINGS
        if name in arguments.nodes
    ]
    code = (
        imported("tfshim.eager.saver.Saver"),
        "(",
        *joined([instances.outside(b, variables), *settings]),
        ")",
    )
    made = b.define(
        Value(Kind.SAVER, code, const=("saves", len(b.graph.saved)) if whole else None), "saver", Stage.BUILD
    )
    b.program.steps[-1].late = True
    return made


def _lists_everything(b: Builder, node: ast.AST | None) -> bool:
    match node:
        case ast.Call(func=callee, args=[], keywords=[]):
            return vocabulary.tf_name(b.module, callee) == "global_variables"
    return False


def _listed(b: Builder, listed: Value, call: Call) -> Code:
    if listed.partial or b.graph.has_keras or listed.kind not in (Kind.CONTAINER, Kind.VARIABLES):
        raise Decline("what is saved is not known", call.node)
    return (
        container(listed.items, listed.keys).code
        if listed.items is not None and listed.symbol
        else listed.code
    )


def _everything(b: Builder, call: Call) -> Code:
    b.lives.saving.add(b.at.body)
    saved = [(each.code, each.renaming) for each in b.graph.saved if each.code]
    if len(saved) < len(b.graph.saved):
        raise Decline("a Saver has variables whose names are not known", call.node)
    listed = ("[", *joined(code for code, renaming in saved if not renaming), "]")
    slots = [
        ("**", imported("tfshim.eager.variables.slots_by_name"), "(", *code[1:-1], ", ", *renaming, ")")
        for code, renaming in saved
        if renaming
    ]
    named = ("**", imported("tfshim.eager.variables.by_name"), "(", *listed, ")")
    return ("{", *joined([named, *slots]), "}") if slots else listed
