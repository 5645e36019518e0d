"""The keys at the top level of a training result."""

from typing import Any, Callable, Dict

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _algorithms
from tfshim.patches.tools import wrap
from tfshim.tables.rllib_tune import EPISODE_KEYS, EPISODE_RESULTS


def _with_old_keys(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    result = original(*args, **kwargs)
    if not isinstance(result, dict):
        return result
    episodes: Dict[str, Any] = result.get(EPISODE_RESULTS) or {}
    for key in EPISODE_KEYS.intersection(episodes):
        if isinstance(result.get(key), dict):  # RLlib leaves "custom_metrics" there, nearly always empty.
            episodes[key].update(result.pop(key))
        result.setdefault(key, episodes[key])
    if "num_env_steps_sampled_this_iter" in result:
        result.setdefault("timesteps_this_iter", result["num_env_steps_sampled_this_iter"])
    return result


@patch("rllib.result_keys", *_algorithms.MODULES)
def result_keys(module: Any) -> bool:
    """Keeps `episode_reward_mean`, `episodes_total`, `timesteps_this_iter` and their kin in the results.

    Ray 2.61 reports the episodes under `env_runners` only, so an old stop condition would never fire.
    """
    trainer = _algorithms.base_class(module)
    if trainer is None:
        return False
    for method in ("step", "evaluate"):
        wrap(trainer, method, _with_old_keys)
    return True
