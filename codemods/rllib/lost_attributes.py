"""Attributes of a trainer or its worker that scripts read, and the target has emptied or dropped."""

import ast
import re
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rllib import values
from codemods.rllib.common import RAY_2_TARGETS
from codemods.rllib.programs import uses_rllib
from codemods.rllib.syntax import last_name
from codemods.rllib.trainer_methods import is_likely_trainer
from codemods.rllib.values import Ref

_TRAINER = """
from ray.rllib.agents.ppo import PPOTrainer

trainer = PPOTrainer(env="CartPole-v0")
"""
_SETS_A_NAME = re.compile(r"\b_name *=")
_LOCAL_WORKER = ("local_worker", "local_env_runner", "local_evaluator")


@rule(
    "RL423",
    Phase.MODERNISE,
    on=ast.Attribute,
    needles=(".preprocessors",),
    targets=RAY_2_TARGETS,
    example=_TRAINER + 'flatten = trainer.workers.local_worker().preprocessors["default_policy"].transform\n',
)
def worker_preprocessors(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """On Ray 2 a worker's `preprocessors` holds None for each policy."""
    if node.attr != "preprocessors" or not isinstance(node.ctx, ast.Load) or not uses_rllib(module):
        return
    sources = (each.node for each in values.origins(Ref(module, node.value)))
    if any(last_name(getattr(each, "func", each)) in _LOCAL_WORKER for each in (node.value, *sources)):
        helper = module.name_for("tfshim.eager.trainers.preprocessors")
        change = edits.replace(node, f"{helper}(", node.value, ")")
        yield Finding(node, "a worker no longer holds its preprocessors", [change])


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
    if is_read and not _SETS_A_NAME.search(module.text) and is_likely_trainer(module, node.value, "._name ="):
        helper = module.name_for("tfshim.eager.trainers.trainer_name")
        change = edits.replace(node, f"{helper}(", node.value, ")")
        yield Finding(node, "a trainer no longer has _name", [change])
