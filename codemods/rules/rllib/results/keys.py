"""Code that reads the episodes' numbers from a result."""

import ast
import re
from collections.abc import Iterator

from codemods.analysis import flow, values
from codemods.analysis.containers import element_of
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import text_of, walk
from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.rllib.programs import is_in_rllib_program
from codemods.rules.rllib.results.moved_keys import MOVED_KEYS, renamed
from codemods.rules.rllib.results.paths import paths
from codemods.rules.rllib.rewrites import quoted
from codemods.rules.rllib.tune.calls import tunes_own_code
from tfshim.tables import rllib_tune as tables

_READ_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

result = PPOTrainer(env="CartPole-v0").train()
print(result["episode_reward_mean"])
"""
_FRAMES = re.compile(r"(get_)?dataframe|(best_)?results?_df|(best|metrics)_dataframe|trial_dataframes")


@rule("RL408", Phase.MODERNISE, on=ast.Constant, needles=MOVED_KEYS, targets=("2.61",), example=_READ_EXAMPLE)
def result_keys(module: Module, key: ast.Constant) -> Iterator[Finding]:
    """On Ray 2.61 `result["episode_reward_mean"]` and its kin are under `result["env_runners"]`.

    The result is followed from `train()`, a callback or a trial. No spelling serves both 2.9 and 2.61. A
    look-up that cannot be followed stays, and the shim's patch `rllib.result_keys` serves it.
    """
    name = text_of(key) or ""
    mapping = values.looked_up(module, key) if name.partition("/")[0] in MOVED_KEYS else None
    if mapping is None or not is_in_rllib_program(module):
        return
    found = paths(Ref(module, mapping))
    if found and found <= {(), ("evaluation",)}:
        if name == "sampler_results" or "/" in name:
            yield from renamed(module, key)
        else:
            inner = quoted(module, tables.EPISODE_RESULTS, key)
            may_be_missing = not isinstance(module.parent(key), ast.Subscript)
            change = edits.replace(
                mapping, mapping, f".get({inner}, {{}})" if may_be_missing else f"[{inner}]"
            )
            yield Finding(key, f'"{name}" is now under "{tables.EPISODE_RESULTS}"', [change])
    elif _is_frame(Ref(module, mapping)) and not tunes_own_code(module):
        yield from renamed(module, key)


def _is_frame(ref: Ref) -> bool:
    made = ((element_of(origin) or [origin])[0] for origin in flow.origins(ref))
    parts = (part for whole in made for origin in flow.origins(whole) for part in walk(origin.node))
    return any(isinstance(part, ast.Attribute) and _FRAMES.fullmatch(part.attr) for part in parts)
