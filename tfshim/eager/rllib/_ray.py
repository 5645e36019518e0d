"""The few RLlib names that live in different places in Ray 1.13 and Ray 2."""

import importlib
from typing import Any

import ray

RAY_2 = not ray.__version__.startswith("1.")


def find(in_ray_1: str, in_ray_2: str) -> Any:
    """The object with one of these two dotted names under ``ray.rllib``."""
    module, _, name = (in_ray_2 if RAY_2 else in_ray_1).rpartition(".")
    return getattr(importlib.import_module("ray.rllib." + module), name)


def as_dict(config: Any) -> Any:
    """A config as a new plain dict, whether it was one or an AlgorithmConfig."""
    return dict(config) if isinstance(config, dict) else config.to_dict()
