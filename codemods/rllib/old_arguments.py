"""Constructors of RLlib that no longer take an argument, where no rewrite keeps its meaning."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, rule
from codemods.rllib import values
from codemods.rllib.configs.handovers import builds_trainer
from codemods.rllib.source import uses_rllib

_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

PPOTrainer(env="CartPole-v0", logger_creator=print)
"""
_WORKER_KEYWORDS = {
    *("env_creator", "validate_env", "config", "worker_index", "num_workers", "recreated_worker"),
    *("log_dir", "spaces", "default_policy_class", "dataset_shards"),
}


@rule(
    "RL410",
    Phase.FINISH,
    on=ast.Call,
    needles=("logger_creator", "RolloutWorker("),
    targets=("2.9", "2.61"),
    example=_EXAMPLE,
)
def old_argument(module: Module, call: ast.Call) -> Iterator[Finding]:
    """A trainer or a rollout worker no longer takes this argument.

    On Ray 2.61 a trainer has no `logger_creator`: run it through Tune with logger callbacks, or write the
    results of `train()` yourself. On Ray 2 a `RolloutWorker` takes its settings in `config=`.
    """
    given = values.items(call)
    if "logger_creator" in given and module.project.options.ray == "2.61" and uses_rllib(module):
        if builds_trainer(module, call):
            yield Finding(given["logger_creator"], "Ray 2.61's trainers take no logger_creator")
    elif values.last_name(call.func) == "RolloutWorker" and (module.resolve(call.func) or "").startswith(
        "ray."
    ):
        old = sorted(set(given) - _WORKER_KEYWORDS) + ["a policy by position"] * (len(call.args) > 1)
        if old:
            yield Finding(
                call,
                f"a RolloutWorker no longer takes {', '.join(old)}: use config= and default_policy_class=",
            )
