"""What `tune.run` returns."""

import ast
from collections.abc import Iterator

from codemods.analysis import classes, flow, kinds
from codemods.analysis.library import ValueKind
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import call_of, called_name, callee
from codemods.analysis.versions.ray import source_ray
from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.rllib.common import RAY_2_TARGETS
from codemods.rules.rllib.owners import is_member_of
from codemods.rules.rllib.programs import is_in_rllib_program
from codemods.rules.rllib.rewrites import later_arguments, wrap
from tfshim.tables.rllib_keys import RAY_2

_EXAMPLE = """
from ray import tune

analysis = tune.run("PPO", config={"env": "CartPole-v0"}, checkpoint_at_end=True)
print(analysis.get_trial_checkpoints_paths(analysis.trials[0]))
"""
_GIVE_A_CHECKPOINT = ("best_checkpoint", "get_best_checkpoint", "get_last_checkpoint")
_CHECKPOINTS = "get_trial_checkpoints_paths"


@rule(
    "RL414",
    Phase.MODERNISE,
    on=ast.Attribute,
    needles=(
        _CHECKPOINTS,
        "best_logdir",
        "checkpoint.value",
        "dir_or_data",
        ".logdir",
        "fetch_trial_dataframes",
    ),
    targets=RAY_2_TARGETS,
    example=_EXAMPLE,
)
def analysis_paths(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """An analysis no longer tells the folders of its trials and checkpoints.

    A trial and a checkpoint each have a `path`. `tfshim.eager.trainers.checkpoint_paths` lists a trial's.
    """
    call = module.parent(node)
    called = isinstance(call, ast.Call) and call.func is node
    if isinstance(call, ast.Call) and called and node.attr == _CHECKPOINTS:
        rest = later_arguments(call)
        helper = module.name_for("tfshim.eager.trainers.checkpoint_paths")
        changes = [edits.replace(call, f"{helper}(", node.value, *rest, ")")]
    elif call and called and node.attr == "get_best_logdir":
        changes = [edits.rename(node, "get_best_trial"), edits.replace(call, call, ".path")]
    elif (
        node.attr == "best_logdir"
        and isinstance(node.ctx, ast.Load)
        and not classes.class_of_self(module, node.value)
    ):
        changes = [edits.replace(node, node.value, ".best_trial.path")]
    elif node.attr in ("value", "dir_or_data") and _is_checkpoint_of_a_trial(module, node.value):
        changes = [
            edits.replace(node, f"{module.name_for('tfshim.eager.trainers.path_of')}(", node.value, ")")
        ]
    elif node.attr == "fetch_trial_dataframes" and call and called:
        changes = [edits.replace(call, node.value, ".trial_dataframes")]
    elif node.attr == "logdir" and is_member_of(ValueKind.TRIAL, module, node, alone=False):
        # While a trial runs, only the folder that its callbacks write into is sure to exist.
        changes = [edits.rename(node, "local_path" if module.enclosing(node, ast.ClassDef) else "path")]
    else:
        return
    if is_in_rllib_program(module):
        yield Finding(node, f"Tune no longer has {node.attr}", changes)


@rule(
    "RL435",
    Phase.MODERNISE,
    on=ast.Attribute,
    needles=("best_checkpoint", "last_checkpoint"),
    targets=RAY_2_TARGETS,
    example=_EXAMPLE.replace("get_trial_checkpoints_paths", "get_best_checkpoint"),
)
def best_checkpoint(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """An analysis gave its best checkpoint as a path, and now gives an object that refuses to be one."""
    if node.attr not in _GIVE_A_CHECKPOINT or source_ray(module) >= RAY_2 or not is_in_rllib_program(module):
        return
    value = call_of(module, node) or node
    makers = {callee(module, origin.node) for origin in flow.origins(Ref(module, node.value))}
    is_analysis = any(maker.startswith("ray.tune.") for maker in makers)
    is_method = value is not node and not classes.defines(module, node.attr)
    if (is_analysis or is_method) and called_name(module.parent(value)) not in ("restore", "path_of"):
        change = wrap(module, value, "tfshim.eager.trainers.path_of")
        yield Finding(node, "a checkpoint is no longer a path", [change])


def _is_checkpoint_of_a_trial(module: Module, node: ast.expr) -> bool:
    return (
        isinstance(node, ast.Attribute)
        and node.attr == "checkpoint"
        and kinds.may_be(Ref(module, node.value), ValueKind.TRIAL) is not False
    )
