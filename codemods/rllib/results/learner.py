"""What a result holds under "info": the counters of steps, and each policy's statistics."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rllib import values
from codemods.rllib.programs import uses_rllib
from codemods.rllib.results.paths import paths
from codemods.rllib.rewrites import quoted, replace_string
from codemods.rllib.source import source_ray
from codemods.rllib.syntax import text_of
from codemods.rllib.values import Ref

_STATS_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

result = PPOTrainer(env="CartPole-v0", config={"sample_batch_size": 200}).train()
print(result["info"]["learner"]["default_policy"]["kl"])
"""
_COUNTERS = {"num_steps_sampled": "num_env_steps_sampled", "num_steps_trained": "num_env_steps_trained"}
_COUNTER_EXAMPLE = _STATS_EXAMPLE.replace('["learner"]["default_policy"]["kl"]', '["num_steps_trained"]')


@rule(
    "RL411",
    Phase.MODERNISE,
    on=ast.Constant,
    needles=tuple(_COUNTERS),
    example=_COUNTER_EXAMPLE,
)
def step_counters(module: Module, key: ast.Constant) -> Iterator[Finding]:
    """The counters in `result["info"]` now say whether they count the environment's steps or the agents'."""
    path, _, name = (text_of(key) or "").rpartition("/")
    if name in _COUNTERS and uses_rllib(module):
        mapping = values.looked_up(module, key)
        if path == "info" or (mapping and paths(Ref(module, mapping)) == {("info",)}):
            new = f"{path}/{_COUNTERS[name]}".lstrip("/")
            yield Finding(key, f'"{name}" is now "{new}"', [replace_string(module, key, new)])


@rule("RL409", Phase.MODERNISE, on=ast.Subscript, needles=("learner",), example=_STATS_EXAMPLE)
def learner_stats(module: Module, item: ast.Subscript) -> Iterator[Finding]:
    """A policy's statistics moved one level down, into `"learner_stats"`.

    Before Ray 1.2 `result["info"]["learner"][policy_id]` held them itself.
    """
    if not uses_rllib(module) or source_ray(module) >= (1, 2) or not isinstance(item.ctx, ast.Load):
        return
    if "learner_stats" in module.text.lower() or ("info", "learner") not in paths(Ref(module, item.value)):
        return
    key = text_of(item.slice)
    stats = quoted(module, "learner_stats", item.slice)
    if key is None or key in _policy_ids(module):
        message = 'the statistics are now under "learner_stats"'
        yield Finding(item, message, [edits.replace(item, item, f"[{stats}]")])
    elif paths(Ref(module, item.value)) == {("info", "learner")} and not _is_tested(module, "default_policy"):
        path = f"[{quoted(module, 'default_policy', item.slice)}][{stats}]"
        yield Finding(item, "the statistics are now by policy", [edits.replace(item.value, item.value, path)])


def _policy_ids(module: Module) -> set[str]:
    """Strings that may name a policy: RLlib's default, and with several policies any."""
    several = any(
        "policies" in each.text or "policy_graphs" in each.text for each in module.project.loaded_with(module)
    )
    strings = {text for each in module.nodes(ast.Constant) if (text := text_of(each))}
    return strings - {"model"} if several else {"default_policy"}


def _is_tested(module: Module, key: str) -> bool:
    return any(text_of(each.left) == key for each in module.nodes(ast.Compare))
