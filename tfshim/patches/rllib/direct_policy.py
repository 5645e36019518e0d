"""Policies that a program constructs itself, outside an algorithm."""

from typing import Any

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import source_has


def _setting(key: str, args: Any, kwargs: Any) -> Any:
    config = args[2] if len(args) > 2 else kwargs.get("config")
    return config.get(key) if hasattr(config, "get") else None


def _new_eager(cls: Any, *args: Any, **kwargs: Any) -> Any:
    traced = any(base.__name__.endswith("_traced") for base in cls.__mro__)
    if _setting("eager_tracing", args, kwargs) and not traced:
        cls = cls.with_tracing()
    return object.__new__(cls)


def _new_graph(cls: Any, *args: Any, **kwargs: Any) -> Any:
    # The eager form of a subclass would lack what the subclass adds.
    if _setting("framework", args, kwargs) in ("tf2", "tfe") and "as_eager" in vars(cls):
        return cls.as_eager()(*args, **kwargs)
    return object.__new__(cls)


def _mend(cls: Any) -> None:
    cls.__new__ = staticmethod(_new_eager)


@patch("rllib.direct_policy", *_eager_policies.MODULES, mode="tf2")
def direct_policy(module: Any) -> bool:
    """Makes a policy that you construct yourself obey `eager_tracing` and, where it can, `framework`.

    RLlib reads these only when an algorithm makes the policy. A class from `build_tf_policy` gives its eager
    form under `framework="tf2"`, and every eager class gives its traced form under `eager_tracing=True`.
    """
    return not source_has(module, "def __new__") and _eager_policies.mend_classes(module, _mend)


@patch("rllib.direct_policy", "ray.rllib.policy.dynamic_tf_policy", mode="tf2")
def _graph_classes(module: Any) -> bool:
    if not source_has(module, '"_tf_policy_handles_more_than_one_loss"'):  # older than Ray 1.13's policies
        return False
    module.DynamicTFPolicy.__new__ = staticmethod(_new_graph)
    return True
