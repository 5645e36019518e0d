"""Entries that a training result no longer has."""

import uuid
from typing import Any, Callable, Dict

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _algorithms
from tfshim.patches.tools import wrap


def _log_result(original: Callable[..., None], algorithm: Any, result: Dict[str, Any]) -> None:
    """Tune has filled the result in by now, and neither the loggers nor the callbacks have seen it."""
    own = vars(algorithm)
    result.setdefault("experiment_id", own.setdefault("_tfshim_experiment_id", uuid.uuid4().hex))
    steps = own.get("_tfshim_steps", 0) if result.get("iterations_since_restore", 1) > 1 else 0
    own["_tfshim_steps"] = steps + (result.get("timesteps_this_iter") or 0)
    result.setdefault("timesteps_since_restore", own["_tfshim_steps"])
    result.setdefault("off_policy_estimator", {})
    original(algorithm, result)


@patch("old_ray.results", _algorithms.MODULES[1], changed_in=(2, 4))
def results(module: Any) -> bool:
    """Keeps `experiment_id`, `timesteps_since_restore` and `off_policy_estimator` in the results."""
    wrap(module.Algorithm, "log_result", _log_result)
    return True
