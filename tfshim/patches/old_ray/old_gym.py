"""What the gym of an old Ray's time accepted."""

import copy
from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap_once
from tfshim.tables.rllib_keys import RENAMED_ENVS

_HAS_GYM = "ray.rllib.utils.spaces.space_utils"


@patch("old_ray.env_ids", _HAS_GYM, changed_in=(1, 13))
@patch("old_ray.env_ids", _HAS_GYM, changed_in=(2, 0))
def env_ids(module: Any) -> bool:
    """Registers `Pendulum-v0` and `FrozenLake-v0` again, as the tasks of their next versions."""
    registry = module.gym.envs.registry
    specs = getattr(registry, "env_specs", registry)
    missing = [old for old in RENAMED_ENVS if old not in specs]
    for old in missing:
        specs[old] = copy.copy(specs[RENAMED_ENVS[old]])
        specs[old].id, specs[old].version = old, 0
    return bool(missing)


def _contains(original: Callable[..., Any], box: Any, value: Any) -> Any:
    import numpy as np

    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        return original(box, value)
    return bool(value.shape == box.shape and np.all(value >= box.low) and np.all(value <= box.high))


@patch("old_ray.boxes", _HAS_GYM, changed_in=(1, 6))
def boxes(module: Any) -> bool:
    """A `Box` contains an array of any type of number that has its shape and lies within its bounds."""
    return wrap_once(module.gym.spaces.Box, "contains", _contains)
