"""The ids of environments that gym has renamed, for a program that is given one at run time."""

import copy
from typing import Any

from tfshim.patches.registry import patch
from tfshim.tables.rllib_keys import RENAMED_ENVS


@patch("old_ray.env_ids", "ray.rllib.utils.spaces.space_utils", changed_in=(1, 13))
@patch("old_ray.env_ids", "ray.rllib.utils.spaces.space_utils", changed_in=(2, 0))
def env_ids(module: Any) -> bool:
    """Registers `Pendulum-v0` and `FrozenLake-v0` again, as the tasks of their next versions."""
    registry = module.gym.envs.registry
    specs = getattr(registry, "env_specs", registry)
    missing = [old for old in RENAMED_ENVS if old not in specs]
    for old in missing:
        specs[old] = copy.copy(specs[RENAMED_ENVS[old]])
        specs[old].id, specs[old].version = old, 0
    return bool(missing)
