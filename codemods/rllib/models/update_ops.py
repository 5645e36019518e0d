"""A model's `update_ops`, which no eager policy calls."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Level, Mode, Module, Phase, Project, edits, project_rule
from codemods.rllib.models.classes import Model, models
from codemods.rllib.models.legacy_mode import ran_eagerly
from codemods.rllib.models.syntax import argument, callee, inside, last_name, own_attribute, receiver

_MARKS = ("updates", "get_updates_for", "UPDATE_OPS")
_ASSIGNS = ("assign", "assign_add", "assign_sub", "scatter_update", "scatter_add", "scatter_sub")
RUN_EACH_BATCH = (
    "forward",
    "forward_rnn",
    "_build_layers",
    "_build_layers_v2",
    "value_function",
    "custom_loss",
)


def _variable(node: ast.AST) -> str | None:
    attribute = own_attribute(node)
    return f"self.{attribute}" if attribute else node.id if isinstance(node, ast.Name) else None


def _target(statement: ast.stmt) -> str | None:
    """The one variable that a statement sets or extends."""
    if isinstance(statement, ast.Assign):
        return _variable(statement.targets[0])
    if isinstance(statement, ast.AugAssign):
        return _variable(statement.target)
    extended = receiver(statement.value, "append", "extend") if isinstance(statement, ast.Expr) else None
    return _variable(extended) if extended else None


def bookkeeping(model: Model) -> dict[ast.stmt, Module] | None:
    """`update_ops` and the statements that gather layers' updates for it; None if there is more to them."""
    hooks: dict[ast.stmt, Module] = {
        each: module for module, each in model.methods if each.name == "update_ops"
    }
    uses_collection = any(name.endswith(".UPDATE_OPS") for _, name in model.names.values())
    if not hooks and not uses_collection:
        return {}
    others = [(module, each) for module, each in model.methods if each not in hooks]
    simple = {s: module for module, each in others for s in inside(each, ast.stmt) if _target(s)}
    gathered: set[str | None] = set()

    def is_update(node: ast.AST) -> bool:
        return (isinstance(node, ast.Attribute) and node.attr in _MARKS) or _variable(node) in gathered

    while more := {_target(s) for s in simple if any(map(is_update, ast.walk(s)))} - gathered:
        gathered |= more
    gone = hooks | {
        statement: module for statement, module in simple.items() if _target(statement) in gathered
    }
    dropped = {node for statement in gone for node in ast.walk(statement)}
    if any(is_update(node) and node not in dropped for _, each in others for node in ast.walk(each)):
        return None
    if any(name.endswith(".UPDATE_OPS") and node not in dropped for node, (_, name) in model.names.items()):
        return None
    for hook, module in hooks.items():
        for node in inside(hook, ast.Attribute):
            is_layer = last_name(module.parent(node)) in _MARKS or isinstance(module.parent(node), ast.For)
            if node.attr in _ASSIGNS or (own_attribute(node) and not (is_update(node) or is_layer)):
                return None
    return gone


@project_rule(
    "RM120",
    Phase.MODELS,
    needles=("update_ops", "UPDATE_OPS", "assign", "scatter_", "BatchNormalization"),
    mode=Mode.EAGER,
    example="""
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

class Net(TFModelV2):
    def forward(self, input_dict, state, seq_lens):
        return self.net(input_dict["obs"], training=input_dict["is_training"]), state

    def update_ops(self):
        return self.net.updates
""",
)
def update_ops(project: Project) -> Iterator[tuple[Module, Finding]]:
    """Drops an `update_ops` that only hands RLlib the updates of batch normalisation.

    In eager mode a layer makes its updates itself while `is_training` is true. Any other assignment in a
    model happened only if something fetched it, and would now happen on every call, so it keeps graph mode.
    """
    for model in models(project):
        gone = bookkeeping(model)
        if gone is None:
            message = (
                "this model's update ops are more than batch normalisation's, and only a graph can defer them"
            )
            yield model.module, Finding(model.node, message, level=Level.GRAPH)
            continue
        for statement, module in gone.items():
            yield module, Finding(statement, "layers make their own updates now", [edits.delete(statement)])
        if not ran_eagerly(project):
            yield from _unfetched_assignments(model)
            yield from () if gone else _idle_averages(model)


def _unfetched_assignments(model: Model) -> Iterator[tuple[Module, Finding]]:
    for code in model.reached_from(*RUN_EACH_BATCH):
        for call in inside(code.node, ast.Call):
            function = code.module.enclosing(call, ast.FunctionDef) or code.node
            is_ordered = any(
                last_name(each.func) == "control_dependencies" for each in inside(function, ast.Call)
            )
            if last_name(call.func) in _ASSIGNS and not is_ordered:
                message = (
                    "in a graph this assignment happened only when it was fetched; eagerly it always would"
                )
                yield code.module, Finding(call, message, level=Level.GRAPH)


def _idle_averages(model: Model) -> Iterator[tuple[Module, Finding]]:
    calls = [(code.module, call) for code in model.code for call in inside(code.node, ast.Call)]
    if any(argument(call, None, "training") for _, call in calls):
        for module, call in calls:
            if "keras" in callee(module, call) and last_name(call.func) == "BatchNormalization":
                message = (
                    "graph mode never updated this layer's moving averages (no update_ops); now training does"
                )
                yield module, Finding(call, message, level=Level.NOTE)
