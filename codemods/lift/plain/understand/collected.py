"""Calls that read and write collections, which become lists that are spelled out."""

from __future__ import annotations

import ast
from dataclasses import replace

from codemods.lift.plain.model import (
    Decline,
    imported,
)
from codemods.lift.plain.understand.arguments import Call
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.graph import (
    GLOBALS,
    LOSSES,
    REGULARIZERS,
    SUMMARIES,
    TRAINABLES,
)
from codemods.lift.plain.understand.values import Kind, Value, container, derived
from codemods.lift.plain.understand.variables import NOTHING, graph_seen_from_here


def members(b: Builder, key: str, scope: str | None, node: ast.AST) -> Value:
    graph = graph_seen_from_here(b, node)
    if key == LOSSES and not b.follows_losses:
        raise Decline("the members of the losses collection are not known", node)
    if scope and scope.startswith("{"):
        b.lives.filtered_by.add((b.at.body, scope))
    else:
        b.lives.singular.add(b.at.body)
    found, partial = replace(graph, has_keras=b.graph.has_keras).collection(key, scope, b.at.body, node)
    if partial and key != GLOBALS:
        raise Decline(f"the members of {key} are not all known", node)
    listed = container(found)
    if key in (GLOBALS, TRAINABLES):
        return replace(listed, kind=Kind.VARIABLES, partial=partial)
    return replace(listed, kind=Kind.CONTAINER)


def get_collection(b: Builder, call: Call) -> Value:
    arguments = call.bind("key scope")
    return members(b, arguments.constant("key", str) or "", arguments.scope("scope"), call.node)


def all_variables(b: Builder, call: Call) -> Value:
    key = TRAINABLES if call.name == "trainable_variables" else GLOBALS
    return members(b, key, call.bind("scope").scope("scope"), call.node)


def add_to_collection(b: Builder, call: Call) -> Value:
    arguments = call.bind("name value")
    key, value = arguments.constant("name", str) or "", b.bound(arguments["value"], "collected")
    if key in (GLOBALS, TRAINABLES, SUMMARIES) or b.at.guarded:
        raise Decline(f"something is added to {key}", call.node)
    b.touch_variables(call.node)
    b.collect(key, None, value)
    return NOTHING


def regularization_loss(b: Builder, call: Call) -> Value:
    losses = members(b, REGULARIZERS, call.bind("scope").scope("scope"), call.node)
    if call.name.endswith("losses"):
        return losses
    if not losses.items:
        return Value(Kind.TENSOR, (imported("tensorflow.constant"), "(0.0)"))
    return derived(Kind.TENSOR, (imported("tensorflow.add_n"), "(", *losses.code, ")"), [losses])


def collect_loss(b: Builder, call: Call, loss: Value) -> Value:
    if any(keyword.arg == "loss_collection" for keyword in call.node.keywords) or len(call.node.args) > 4:
        raise Decline("a loss may go to another collection", call.node)
    b.touch_variables(call.node)
    loss = b.define(loss, "loss")
    b.collect(LOSSES, None, loss)
    return loss


def total_loss(b: Builder, call: Call) -> Value:
    call.bind("")
    losses = container(
        item for key in (LOSSES, REGULARIZERS) for item in members(b, key, None, call.node).items or ()
    )
    return derived(Kind.TENSOR, (imported("tensorflow.add_n"), "(", *losses.code, ")"), [losses])
