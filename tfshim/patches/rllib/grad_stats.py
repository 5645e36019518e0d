"""Where an eager policy reports the statistics of its gradients."""

import functools
from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import source_has, wrap


def _stats(function: Any, original: Callable[..., Any], policy: Any, *args: Any) -> Any:
    fetches = original(policy, *args)
    stats = function(policy, *args[-2:]) if function else policy.grad_stats_fn(*args[-2:])
    fetches.setdefault("learner_stats", {}).update(stats)
    return fetches


def _build(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    cls = original(*args, **kwargs)
    if kwargs.get("grad_stats_fn"):
        wrap(cls, "_stats", functools.partial(_stats, kwargs["grad_stats_fn"]))
    return cls


@patch("rllib.grad_stats", *_eager_policies.MODULES, mode="tf2")
def grad_stats(module: Any) -> bool:
    """Makes eager policies report what `grad_stats_fn` gives under `learner_stats`, like graph ones.

    RLlib puts it beside `learner_stats`, where it stays as well.
    """
    if not _eager_policies.is_known(module) or not source_has(module, "grad_stats_fn(s"):
        return False
    if not _eager_policies.wrap_builder(module, _build):
        wrap(module.EagerTFPolicyV2, "_stats", functools.partial(_stats, None))
    return True
