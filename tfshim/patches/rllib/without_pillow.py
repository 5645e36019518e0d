"""Algorithms by name, where pillow is not installed."""

import importlib.util
import os
from typing import Any

from tfshim.patches.registry import patch


@patch("rllib.without_pillow", "ray.rllib.algorithms.registry")
def without_pillow(registry: Any) -> bool:
    """Lets `tune.run("PPO")` work on Ray 2.61 without pillow, by leaving DreamerV3 off the list of names.

    To look up one name Tune imports every algorithm. DreamerV3 imports pillow, which `ray[rllib]` does not
    install.
    """
    debugging = os.path.join(os.path.dirname(registry.__file__), "dreamerv3", "utils", "debugging.py")
    if not os.path.exists(debugging) or importlib.util.find_spec("PIL") is not None:
        return False
    with open(debugging, encoding="utf-8") as source:
        return "\nfrom PIL " in source.read() and registry.ALGORITHMS.pop("DreamerV3", None) is not None
