"""Finds where a program takes hold of a policy's session, and what it fetches there."""

import ast
from collections.abc import Iterator

from codemods.engine import Module, Project
from codemods.rllib.models.classes import models, per_text
from codemods.rllib.models.keras_objects import makes_variable
from codemods.rllib.models.syntax import (
    V1,
    assigned,
    attribute_writes,
    callee,
    last_name,
    reads_of,
    receiver,
    value_of,
)
from codemods.rllib.policies.policy_classes import constructs_policy
from codemods.rllib.policies.survey import policies

_VARIABLES = {
    *("kernel", "bias", "recurrent_kernel", "embeddings", "gamma", "beta", "moving_mean", "moving_variance"),
    *("kl_coeff", "cur_lr", "entropy_coeff", "log_alpha", "log_std_var"),
}
_LISTS = ("variables", "trainable_variables", "weights", "trainable_weights", "non_trainable_weights")
ASSIGNS = ("assign", "assign_add", "assign_sub")


@per_text
def _attribute_values(project: Project) -> dict[str, list[tuple[Module, ast.expr | None]]]:
    """For each attribute that a model or policy sets, what it is set to."""
    found: dict[str, list[tuple[Module, ast.expr | None]]] = {}
    for code in dict.fromkeys(
        [*policies(project).code, *(c for model in models(project) for c in model.code)]
    ):
        for target in attribute_writes(code.node):
            found.setdefault(target.attr, []).append((code.module, assigned(code.module, target)))
    return found


def values_of(project: Project, attribute: str) -> list[tuple[Module, ast.expr | None]]:
    return list(dict.fromkeys(_attribute_values(project).get(attribute, [])))


def sources(module: Module) -> Iterator[ast.expr]:
    """Each expression that gives a policy's session."""
    project = module.project
    has_own_getter = any("def get_session(self" in each.text for each in project.loaded_with(module))
    for call in module.nodes(ast.Call):
        owner = receiver(call, "get_session")
        if (
            owner
            and not (call.args or has_own_getter or module.resolve(call.func))
            or callee(module, call) == f"{V1}.Session"
            and _surrounds_policy(module, call)
        ):
            yield call
    in_policies = {
        node for code in policies(project).code if code.module is module for node in ast.walk(code.node)
    }
    for node in module.nodes(ast.Attribute):
        if (
            node.attr in ("_sess", "sess")
            and isinstance(node.ctx, ast.Load)
            and not values_of(project, node.attr)
        ):
            owner = value_of(module, node.value)
            if node in in_policies or receiver(owner, "get_policy") or last_name(node.value) == "policy":
                yield node


def _surrounds_policy(module: Module, session: ast.Call) -> bool:
    """Whether a session is opened only so that a policy that is constructed there finds one."""
    scope = module.scope_of(session)
    builds = any(
        constructs_policy(module, call) for call in module.nodes(ast.Call) if module.scope_of(call) is scope
    )
    return builds and not any(
        name == f"{V1}.placeholder" and scope is module.scope_of(n) for n, name in module.references
    )


def holder(module: Module, source: ast.expr) -> ast.Name | None:
    """The variable that is given the session and nothing else."""
    parent = module.parent(source)
    target = parent.optional_vars if isinstance(parent, ast.withitem) else None
    if isinstance(parent, ast.Assign) and len(parent.targets) == 1:
        target = parent.targets[0]
    return target if isinstance(target, ast.Name) and len(module.bindings(target)) == 1 else None


def uses(module: Module, source: ast.expr) -> list[ast.expr]:
    name = holder(module, source)
    if name:
        return list(reads_of(module, name))
    return [] if isinstance(module.parent(source), ast.withitem) else [source]


def is_variable(module: Module, node: ast.expr) -> bool:
    """Whether an expression is a variable, whose value eager mode has at hand."""
    node = value_of(module, node)
    if isinstance(node, ast.Attribute):
        values = values_of(module.project, node.attr)
        return all(_makes_variable(*each) for each in values) if values else node.attr in _VARIABLES
    if isinstance(node, ast.Subscript):
        return is_variable_list(module, node.value) and not isinstance(node.slice, ast.Slice)
    if isinstance(node, ast.Name):
        loops = [module.parent(binding.node) for binding in module.bindings(node)]
        return bool(loops) and all(
            isinstance(loop, ast.For | ast.comprehension) and is_variable_list(module, loop.iter)
            for loop in loops
        )
    return False


def _makes_variable(module: Module, value: ast.expr | None) -> bool:
    return makes_variable(module, value) or last_name(getattr(value, "func", None)) in (
        "get_variable",
        "add_weight",
    )


def is_variable_list(module: Module, node: ast.expr) -> bool:
    node = value_of(module, node)
    if isinstance(node, ast.List | ast.Tuple):
        return all(is_variable(module, each) for each in node.elts)
    if isinstance(node, ast.ListComp):
        return is_variable(module, node.elt)
    if isinstance(node, ast.Subscript):
        return isinstance(node.slice, ast.Slice) and is_variable_list(module, node.value)
    listed = node.func if isinstance(node, ast.Call) else node
    return isinstance(listed, ast.Attribute) and listed.attr in _LISTS and not module.resolve(listed)
