"""Telling a config that RLlib or Tune hands back from the program's own dicts."""

import ast

from codemods.analysis import classes, flow, kinds, values
from codemods.analysis.library import ValueKind
from codemods.analysis.refs import Ref, calls_spelled
from codemods.analysis.syntax import text_of
from codemods.engine import Module
from codemods.rules.rllib.owners import is_member_of
from codemods.rules.rllib.results.paths import paths


def is_declared(module: Module, key: str) -> bool:
    """Whether the program's own trainer has a default for this key."""
    declaring = calls_spelled(module.project.loaded_with(module), "with_common_config", "default_config")
    return any(
        values.put_under(owner, key)
        for owner, call in declaring
        if call.args[:1] == [] or not text_of(call.args[0])
    )


def is_rllibs(module: Module, config: ast.expr) -> bool:
    return bool(kinds.may_be(Ref(module, config), ValueKind.TRIAL_CONFIG)) or is_live(module, config)


def is_live(module: Module, config: ast.AST) -> bool:
    """Whether an expression is the config of a policy or a trainer."""
    verdict = kinds.may_be(Ref(module, config), ValueKind.CONFIG)
    return any(map(_may_be_live, flow.origins(Ref(module, config)))) if verdict is None else verdict


def _may_be_live(origin: Ref) -> bool:
    """For an object that the source does not show. The key that is looked up in it is one of RLlib's."""
    module, node = origin
    if isinstance(node, ast.Subscript):
        return text_of(node.slice) == "config" and paths(origin.to(node.value)) == {()}
    if isinstance(node, ast.Attribute) and node.attr == "policy_config":
        return is_member_of(ValueKind.WORKER, module, node)
    member = node.func if isinstance(node, ast.Call) else node
    if not isinstance(member, ast.Attribute) or member.attr not in ("config", "get_config"):
        return False
    owner = origin.to(member.value)
    verdict = kinds.may_be(owner, ValueKind.TRAINER, ValueKind.POLICY)
    return (
        kinds.is_passed_in(owner) and not classes.defines(module, member.attr) if verdict is None else verdict
    )
