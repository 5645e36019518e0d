"""Attributes of a trainer or its worker that scripts read, and the target has emptied or dropped."""

import ast
from collections.abc import Iterator

from codemods.analysis import classes
from codemods.analysis.library import ValueKind
from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.rllib.common import RAY_2_TARGETS
from codemods.rules.rllib.owners import is_member_of

_TRAINER = """
from ray.rllib.agents.ppo import PPOTrainer

trainer = PPOTrainer(env="CartPole-v0")
"""
_HELPER_FOR = {"preprocessors": "preprocessors", "multiagent": "is_multi_agent"}


@rule(
    "RL423",
    Phase.MODERNISE,
    on=ast.Attribute,
    needles=(".preprocessors", ".multiagent"),
    targets=RAY_2_TARGETS,
    example=_TRAINER + 'flatten = trainer.workers.local_worker().preprocessors["default_policy"].transform\n',
)
def worker_preprocessors(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """On Ray 2 a worker's `preprocessors` holds None for each policy, and Ray 2.61's has no `multiagent`."""
    is_lost = node.attr == "preprocessors" or (
        node.attr == "multiagent" and module.project.options.ray == "2.61"
    )
    if is_lost and isinstance(node.ctx, ast.Load) and is_member_of(ValueKind.WORKER, module, node):
        helper = module.name_for(f"tfshim.eager.trainers.{_HELPER_FOR[node.attr]}")
        change = edits.replace(node, f"{helper}(", node.value, ")")
        yield Finding(node, f"a worker no longer holds its {node.attr}", [change])


@rule(
    "RL424",
    Phase.MODERNISE,
    on=ast.Attribute,
    needles=("._name",),
    example=_TRAINER + "print(trainer._name)\n",
)
def trainer_name(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """A trainer no longer has `_name`. It is the name of its class, without "Trainer"."""
    is_read = node.attr == "_name" and isinstance(node.ctx, ast.Load)
    if is_read and is_member_of(ValueKind.TRAINER, module, node) and not classes.defines(module, "_name"):
        helper = module.name_for("tfshim.eager.trainers.trainer_name")
        change = edits.replace(node, f"{helper}(", node.value, ")")
        yield Finding(node, "a trainer no longer has _name", [change])
