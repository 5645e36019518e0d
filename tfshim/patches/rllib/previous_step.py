"""A model that reads the previous action or reward, on Ray 1.13."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import source_near


def _postprocess(original: Callable[..., Any], policy: Any, *args: Any, **kwargs: Any) -> Any:
    model = _eager_policies.model_v2(policy)
    for column in ("prev_actions", "prev_rewards") if model is not None else ():
        # The trial run has acted by now, and has cleared this flag for the columns that it did not read.
        needed = policy.view_requirements.get(column)
        if needed is not None and needed.used_for_compute_actions:
            model.view_requirements.setdefault(column, needed)
    return original(policy, *args, **kwargs)


@patch("rllib.previous_step", _eager_policies.BUILT, mode="tf2")
def previous_step(module: Any) -> bool:
    """Gives a model `prev_actions` and `prev_rewards` for the value of a last observation, if it reads them.

    Before Ray 1.1 a model always got them. Ray 1.13 leaves them out of that one call unless the model lists
    them in its `view_requirements`.
    """
    # Importing that module here would be circular.
    if "policy.model.view_requirements" not in source_near(module, "../evaluation/postprocessing.py"):
        return False
    return _eager_policies.wrap_method(module, "postprocess_trajectory", _postprocess)
