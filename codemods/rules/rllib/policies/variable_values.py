"""Tells which expressions are a policy's variables, whose values eager mode has at hand."""

import ast

from codemods.analysis.memo import once_per_project_text
from codemods.engine import Module, Project
from codemods.rules.rllib.models.classes import models
from codemods.rules.rllib.models.keras_objects import LAYER_VARIABLES, VARIABLE_LISTS, makes_variable
from codemods.rules.rllib.policies.survey import policies
from codemods.rules.rllib.syntax import (
    assigned,
    attribute_writes,
    called_name,
    callee,
    passed_to,
    receiver,
    value_of,
)

_VARIABLES = {*LAYER_VARIABLES, "kl_coeff", "cur_lr", "entropy_coeff", "log_alpha", "log_std_var"}
_LISTS = (*VARIABLE_LISTS, "non_trainable_weights", "non_trainable_variables", "var_list")
_REORDERS = ("builtins.list", "builtins.tuple", "builtins.sorted", "builtins.reversed")
# Of parameters and loops that hand a value on: a function may call itself.
_MAX_DEPTH = 4


@once_per_project_text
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


def is_variable(module: Module, node: ast.expr, depth: int = 0) -> bool:
    node = value_of(module, node)
    if isinstance(node, ast.Attribute):
        values = values_of(module.project, node.attr)
        return all(_makes_variable(*each) for each in values) if values else node.attr in _VARIABLES
    if isinstance(node, ast.Subscript):
        return holds_variables(module, node.value, depth) and not isinstance(node.slice, ast.Slice)
    if isinstance(node, ast.Name):
        bindings = module.bindings(node) if depth < _MAX_DEPTH else []
        return bool(bindings) and all(_binds_variable(module, each.node, depth + 1) for each in bindings)
    if isinstance(node, ast.Call) and callee(module, node) == "builtins.next":
        return holds_variables(module, node.args[0], depth)
    return makes_variable(module, node)


def _binds_variable(module: Module, target: ast.AST, depth: int) -> bool:
    if isinstance(target, ast.arg):
        given = passed_to(module, target)
        return bool(given) and all(is_variable(at, value, depth) for at, value in given)
    parent = module.parent(target)
    if isinstance(parent, ast.Tuple):
        whole = module.parent(parent)
        if isinstance(whole, ast.For | ast.comprehension):
            return _yields_variable(module, whole.iter, parent.elts.index(target), depth)  # type: ignore[arg-type]
        return isinstance(whole, ast.Assign) and holds_variables(module, whole.value, depth)
    if isinstance(parent, ast.For | ast.comprehension):
        return holds_variables(module, parent.iter, depth)
    return isinstance(parent, ast.Assign) and is_variable(module, parent.value, depth)


def _yields_variable(module: Module, rows: ast.expr, position: int, depth: int) -> bool:
    """Whether `zip`, `enumerate` or `items` gives a variable at this position of each row."""
    name, arguments = callee(module, rows), getattr(rows, "args", [])
    if name == "builtins.zip":
        return position < len(arguments) and holds_variables(module, arguments[position], depth)
    holder = arguments[0] if name == "builtins.enumerate" else receiver(rows, "items")
    return position == 1 and holder is not None and holds_variables(module, holder, depth)


def _makes_variable(module: Module, value: ast.expr | None) -> bool:
    maker = called_name(value)
    return makes_variable(module, value) or maker in (
        "get_variable",
        "add_weight",
        "get_or_create_global_step",
    )


def holds_variables(module: Module, node: ast.expr, depth: int = 0) -> bool:
    """Whether an expression is a list or a dict of variables."""
    node = value_of(module, node)
    if isinstance(node, ast.List | ast.Tuple | ast.Dict):
        items = node.values if isinstance(node, ast.Dict) else node.elts
        return bool(items) and all(is_variable(module, each, depth) for each in items)
    if isinstance(node, ast.ListComp | ast.GeneratorExp | ast.DictComp):
        return is_variable(module, node.value if isinstance(node, ast.DictComp) else node.elt, depth)
    if isinstance(node, ast.Subscript):
        return isinstance(node.slice, ast.Slice) and holds_variables(module, node.value, depth)
    if isinstance(node, ast.BinOp):
        return all(holds_variables(module, side, depth) for side in (node.left, node.right))
    if isinstance(node, ast.Name):
        bound = [each.node for each in module.bindings(node)]
        is_parameter = len(bound) == 1 and depth < _MAX_DEPTH
        given = passed_to(module, bound[0]) if is_parameter and isinstance(bound[0], ast.arg) else []
        return bool(given) and all(holds_variables(at, value, depth + 1) for at, value in given)
    if isinstance(node, ast.Call) and callee(module, node) in _REORDERS and node.args:
        return holds_variables(module, node.args[0], depth)
    if whole := receiver(node, "values"):
        return holds_variables(module, whole, depth)
    listed = node.func if isinstance(node, ast.Call) else node
    return isinstance(listed, ast.Attribute) and listed.attr in _LISTS and not module.resolve(listed)
