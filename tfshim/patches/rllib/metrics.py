"""`metrics()` in eager policies."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.rllib.custom_loss import AFTER_CUSTOM_LOSS
from tfshim.patches.tools import source_has


def _stats(original: Callable[..., Any], policy: Any, *args: Any, **kwargs: Any) -> Any:
    fetches = original(policy, *args, **kwargs)
    model = _eager_policies.model_v2(policy)
    if model is not None:
        vars(model).update(vars(policy).pop(AFTER_CUSTOM_LOSS, {}))
        fetches.setdefault("learner_stats", {})["model"] = model.metrics()
    return fetches


@patch("rllib.metrics", *_eager_policies.MODULES, mode="tf2")
def metrics(module: Any) -> bool:
    """Makes eager policies report the model's `metrics()` under `learner_stats/model`, like graph ones."""
    if source_has(module, ".metrics()"):
        return False
    return _eager_policies.wrap_method(module, "_stats", _stats)
