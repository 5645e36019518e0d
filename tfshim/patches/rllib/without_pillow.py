"""Algorithms by name, where pillow is not installed."""

import importlib.util
from typing import Any

from tfshim.patches.registry import patch
from tfshim.patches.tools import source_near


@patch("rllib.without_pillow", "ray.rllib.algorithms.registry")
def without_pillow(registry: Any) -> bool:
    """Lets `tune.run("PPO")` work on Ray 2.61 without pillow, by leaving DreamerV3 off the list of names.

    To look up one name Tune imports every algorithm. DreamerV3 imports pillow, which `ray[rllib]` does not
    install.
    """
    needs_it = "\nfrom PIL " in source_near(registry, "dreamerv3/utils/debugging.py")
    if not needs_it or importlib.util.find_spec("PIL") is not None:
        return False
    return registry.ALGORITHMS.pop("DreamerV3", None) is not None
