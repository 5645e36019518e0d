"""Checkpoints that hold no patched code."""

from typing import Any, Callable, Dict

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import wrap

_RECIPE = "_tfshim_recipe"


def _unpatched(part: Any) -> Any:
    """What RLlib had where a patch has put a function of its own."""
    while getattr(part, "__module__", "").startswith("tfshim.patches"):
        part = getattr(part, "__wrapped__", None)
    return part


def _build(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    cls = original(*args, **kwargs)
    if not args:
        setattr(cls, _RECIPE, {key: _unpatched(value) for key, value in kwargs.items()})
        wrap(cls, "get_state", _get_state)
    return cls


def _get_state(original: Callable[..., Dict[str, Any]], policy: Any) -> Dict[str, Any]:
    from ray.rllib.policy.tf_policy_template import build_tf_policy

    state = original(policy)
    cls = type(policy)
    built = cls.__base__ if cls.__name__.endswith("_traced") else cls
    if "policy_spec" in state and _RECIPE in vars(built):
        state["policy_spec"]["policy_class"] = build_tf_policy(**vars(built)[_RECIPE])
    return state


@patch("rllib.portable_checkpoints", _eager_policies.BUILT)
def portable_checkpoints(module: Any) -> bool:
    """Keeps the other patches out of the checkpoints of DQN, SAC and `build_tf_policy` on Ray 2.

    RLlib pickles the code of such a policy's eager class. It now saves the class that the eager one is made
    from, so the checkpoint loads with any version of tfshim, or with none.
    """
    return hasattr(module.Policy, "from_state") and _eager_policies.wrap_builder(module, _build)
