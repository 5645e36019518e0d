"""Reaches algorithms, their workers and the making of their policies, on Ray 1.13 and on Ray 2."""

import inspect
import threading
from typing import Any, Callable

from tfshim.patches.tools import wrap

MODULES = ("ray.rllib.agents.trainer", "ray.rllib.algorithms.algorithm")
POLICY_MAKERS = ("ray.rllib.policy.policy_map", "ray.rllib.evaluation.rollout_worker")
RUNNER = "ray.rllib.evaluation.env_runner_v2"


class _Thread(threading.local):
    algorithm: Any = None


_thread = _Thread()


def base_class(module: Any) -> Any:
    """The base of all algorithms in one of `MODULES`. None for a module that only re-exports it."""
    cls = getattr(module, "Algorithm", None) or getattr(module, "Trainer", None)
    is_own = cls is not None and cls.__module__ == module.__name__ and "evaluate" in vars(cls)
    return cls if is_own else None


def _step(original: Callable[..., Any], algorithm: Any) -> Any:
    outer, _thread.algorithm = _thread.algorithm, algorithm
    try:
        return original(algorithm)
    finally:
        _thread.algorithm = outer


def follow_training(module: Any) -> bool:
    """Make `in_training()` work. `module` is one of `MODULES`."""
    cls = base_class(module)
    if cls is not None:
        wrap(cls, "step", _step)
    return cls is not None


def in_training() -> Any:
    """The algorithm whose iteration this thread is running, or None."""
    return _thread.algorithm


def wrap_policy_making(module: Any, around: Callable[..., Any]) -> bool:
    """Have a worker make each policy by `around(make, observation_space, action_space, config)`.

    `make(action_space)` gives the policy. `module` is one of `POLICY_MAKERS`.
    """

    def create(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(original).bind(*args, **kwargs).arguments

        def make(action_space: Any) -> Any:
            policy = original(**dict(given, action_space=action_space))
            return given["self"][given["policy_id"]] if policy is None else policy

        return around(make, given["observation_space"], given["action_space"], given["merged_config"])

    if module.__name__ == POLICY_MAKERS[0]:
        owner, name = module.PolicyMap, "create_policy"
    else:
        owner, name = module, "create_policy_for_framework"
    if not hasattr(owner, name):
        return False
    wrap(owner, name, create)
    return True
