"""A second session, which starts from nothing. That does not show if it first restores every variable."""

from __future__ import annotations

import ast

from codemods.lift.plain.model import Decline
from codemods.lift.plain.understand import sites
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.initializations import is_initialization


def restoring_start(b: Builder, block: ast.With) -> list[ast.stmt] | None:
    """If `block` is a session after one that is closed, the initializations that its restore overrides."""
    closed = [
        each
        for each in b.module.block_of(block)
        if isinstance(each, ast.With) and each.lineno < block.lineno
        if any(item.context_expr in b.lives.opened_in for item in each.items)
    ]
    if not closed or not any(item.context_expr in b.sessions.opened for item in block.items):
        return None
    initializations = []
    for statement in block.body:
        if is_initialization(b, statement):
            initializations.append(statement)
        elif _restores_everything(b, statement):
            return initializations
        elif sites.graph_part(b, statement) or any(map(b.calls.may_lead_to_a_run, ast.walk(statement))):
            break
    raise Decline("variables start again in a second session", block)


def _restores_everything(b: Builder, statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=saver, attr="restore"))):
            known = b.known(saver)
            return known is not None and known.const == ("saves", len(b.graph.saved))
    return False
