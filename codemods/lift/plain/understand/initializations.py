"""Runs of initializers, which eager variables have no need of."""

from __future__ import annotations

import ast

from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline, Stage, symbols_of
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.sites import evaluate_in_run, fetch_and_feed, run_calls
from codemods.lift.plain.understand.values import Kind


def is_initialization(b: Builder, statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Expr) or statement.value not in run_calls(b, statement):
        return False
    assert isinstance(statement.value, ast.Call)
    if getattr(statement.value.func, "attr", "") != "run":
        return False
    fetch, _ = fetch_and_feed(b, statement.value)
    if _initialized_list(b, fetch):
        return True
    value = evaluate_in_run(b, fetch, set())
    return all(item.kind is Kind.INITIALIZER for item in value.items or [value])


def _initialized_list(b: Builder, fetch: ast.expr) -> ast.expr | None:
    if isinstance(fetch, ast.Call) and vocabulary.tf_name(b.module, fetch.func) == "variables_initializer":
        return fetch.args[0] if fetch.args else None
    return None


def drop_initialization(b: Builder, statement: ast.stmt) -> None:
    """Eager variables start with their values. That is the same as long as nothing has run yet."""
    assert isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    fetch, feed = fetch_and_feed(b, statement.value)
    if b.at.may_have_run or feed:
        raise Decline("variables are initialized after they may have changed", statement)
    receivers: set[str] = set()
    value = evaluate_in_run(b, _initialized_list(b, fetch) or fetch, receivers)
    if not _initialized_list(b, fetch):
        if any(item.const for item in value.items or [value]):
            b.lives.initialized_in.append(b.at.body)
    else:
        own = all(s.body is b.at.body for s in symbols_of(value.code) if s.stage is not Stage.IMPORT)
        own = own or bool(receivers and receivers <= b.frame(b.at.body.node).instances)
        if value.is_plain or not own or any(variable.is_foreign for variable in value.variables):
            raise Decline("variables that were made elsewhere are initialized", statement)
    b.program.replaced.add(statement)
    b.program.consume(statement)
