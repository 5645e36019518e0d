"""Code that reads the episodes' numbers from a result."""

import ast
import re
from collections.abc import Iterator

from codemods.analysis import flow, values
from codemods.analysis.containers import element_of
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import text_of
from codemods.engine import Finding, Module, Phase, edits, rule, version
from codemods.rules.rllib.programs import uses_rllib
from codemods.rules.rllib.results.paths import lookup, paths
from codemods.rules.rllib.rewrites import quoted, replace_string
from codemods.rules.rllib.tune.calls import is_apart_from_rllib, tunes_own_code
from tfshim.tables import rllib_tune as tables

_READ_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

result = PPOTrainer(env="CartPole-v0").train()
print(result["episode_reward_mean"])
"""
MOVED_KEYS = (*sorted(tables.EPISODE_KEYS), "sampler_results")
_FRAMES = re.compile(r"(get_)?dataframe|(best_)?results?_df|(best|metrics)_dataframe|trial_dataframes")


def renamed(module: Module, node: ast.AST) -> Iterator[Finding]:
    old = text_of(node)
    if old and (new := tables.metric_path(old, version(module.project.options.ray))) != old:
        yield Finding(node, f'"{old}" is now "{new}"', [replace_string(module, node, new)])


@rule("RL408", Phase.MODERNISE, on=ast.Constant, needles=MOVED_KEYS, targets=("2.61",), example=_READ_EXAMPLE)
def result_keys(module: Module, key: ast.Constant) -> Iterator[Finding]:
    """On Ray 2.61 `result["episode_reward_mean"]` and its kin are under `result["env_runners"]`.

    The result is followed from `train()`, a callback or a trial. No spelling serves both 2.9 and 2.61. A
    look-up that cannot be followed stays, and the shim's patch `rllib.result_keys` serves it.
    """
    name = text_of(key) or ""
    mapping = values.looked_up(module, key) if name.partition("/")[0] in MOVED_KEYS else None
    if mapping is None or not uses_rllib(module):
        return
    found = paths(Ref(module, mapping))
    if found and found <= {(), ("evaluation",)}:
        if name == "sampler_results" or "/" in name:
            yield from renamed(module, key)
        else:
            inner = quoted(module, tables.EPISODE_RESULTS, key)
            change = edits.replace(mapping, mapping, f"[{inner}]")
            yield Finding(key, f'"{name}" is now under "{tables.EPISODE_RESULTS}"', [change])
    elif _is_frame(Ref(module, mapping)) and not tunes_own_code(module):
        yield from renamed(module, key)


def _is_frame(ref: Ref) -> bool:
    made = ((element_of(origin) or [origin])[0] for origin in flow.origins(ref))
    parts = (part for whole in made for origin in flow.origins(whole) for part in ast.walk(origin.node))
    return any(isinstance(part, ast.Attribute) and _FRAMES.fullmatch(part.attr) for part in parts)


def old_key_in(module: Module) -> str | None:
    """A result key that the module still names where the target no longer has it."""
    target = version(module.project.options.ray)
    lost = tuple(key for key, since in tables.LOST_KEYS.items() if target >= since)
    if not lost or not module.mentions(lost) or not uses_rllib(module) or is_apart_from_rllib(module):
        return None
    named = re.compile(rf"(?:^|{{|evaluation/)({'|'.join(lost)})\b")
    for node in module.nodes(ast.Constant):
        if match := named.search(text_of(node) or ""):
            mapping = values.looked_up(module, node)
            if mapping is None or lookup(mapping)[1] != tables.EPISODE_RESULTS:
                return match[1]
    return None
