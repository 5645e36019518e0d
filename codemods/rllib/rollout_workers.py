"""A rollout worker that the program makes itself."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, rule
from codemods.rllib import values

_EXAMPLE = """
from ray.rllib.evaluation import RolloutWorker

RolloutWorker(env_creator=print, batch_mode="complete_episodes")
"""
_WORKER_KEYWORDS = {
    *("env_creator", "validate_env", "config", "worker_index", "num_workers", "recreated_worker"),
    *("log_dir", "spaces", "default_policy_class", "dataset_shards"),
}


@rule(
    "RL410", Phase.FINISH, on=ast.Call, needles=("RolloutWorker(",), targets=("2.9", "2.61"), example=_EXAMPLE
)
def rollout_worker(module: Module, call: ast.Call) -> Iterator[Finding]:
    """On Ray 2 a `RolloutWorker` takes its settings in `config=`, and refuses them as keywords."""
    if values.last_name(call.func) != "RolloutWorker" or not (module.resolve(call.func) or "").startswith(
        "ray."
    ):
        return
    old = sorted(set(values.items(call)) - _WORKER_KEYWORDS) + ["a policy by position"] * (len(call.args) > 1)
    if old:
        advice = "use config= and default_policy_class="
        yield Finding(call, f"a RolloutWorker no longer takes {', '.join(old)}: {advice}")
