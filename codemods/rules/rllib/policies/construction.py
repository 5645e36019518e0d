"""Recognising a call that makes a policy."""

import ast

from codemods.analysis.syntax import has_stars
from codemods.engine import Module
from codemods.rules.rllib.policies.survey import is_policy


def constructs_policy(module: Module, call: ast.Call) -> bool:
    is_named = isinstance(call.func, ast.Name | ast.Attribute) and len(call.args) + len(call.keywords) == 3
    return is_named and not has_stars(call) and is_policy(module, call.func)
