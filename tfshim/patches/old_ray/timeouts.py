"""How long an algorithm waits for its workers."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap

# Some of these take no None.
_FOREVER = 10.0**6
_SECONDS = {
    "sample_timeout_s": _FOREVER,
    "evaluation_sample_timeout_s": _FOREVER,
    "sync_filters_on_rollout_workers_timeout_s": _FOREVER,
    "metrics_episode_collection_timeout_s": 180.0,
}


def _new_config(original: Callable[..., None], config: Any, *args: Any, **kwargs: Any) -> None:
    original(config, *args, **kwargs)
    vars(config).update((key, seconds) for key, seconds in _SECONDS.items() if key in vars(config))


@patch("old_ray.timeouts", "ray.rllib.algorithms.algorithm_config", changed_in=(2, 5))
def timeouts(module: Any) -> bool:
    """Makes an algorithm wait for a slow worker, unless its config sets a timeout.

    RLlib now throws away a fragment that takes over a minute, and gives up on evaluations and filters too.
    """
    wrap(module.AlgorithmConfig, "__init__", _new_config)
    return True
