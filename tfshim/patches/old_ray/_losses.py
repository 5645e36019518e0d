"""Reaches the loss of a policy that RLlib builds from functions, in graph mode and in eager mode."""

import functools
from typing import Any, Callable, Dict

from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import wrap

MODULES = (_eager_policies.BUILT, "ray.rllib.policy.dynamic_tf_policy")


def wrap_built(module: Any, name: str, around: Callable[..., Any]) -> bool:
    """Where RLlib's function `name` is the loss, call `around(loss, policy, model, dist_class, batch)`."""

    def build(original: Callable[..., Any], *args: Any, **parts: Any) -> Any:
        return original(*args, **_with_loss(parts, name, around))

    if module.__name__ == _eager_policies.BUILT:
        return _eager_policies.wrap_builder(module, build)
    wrap(module.DynamicTFPolicy, "__init__", build)
    return True


def _with_loss(parts: Dict[str, Any], name: str, around: Callable[..., Any]) -> Dict[str, Any]:
    loss: Any = parts.get("loss_fn")
    if getattr(loss, "__name__", None) != name or not loss.__module__.startswith("ray.rllib."):
        return parts
    wrapper: Any = functools.partial(around, loss)
    wrapper.__module__, wrapper.__wrapped__ = __name__, loss  # so that checkpoints can leave it out
    return dict(parts, loss_fn=wrapper)
