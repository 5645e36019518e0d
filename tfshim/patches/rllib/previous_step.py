"""A model that reads the previous action or reward, on Ray 1.13."""

import os
from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import wrap


def _postprocess(original: Callable[..., Any], policy: Any, *args: Any, **kwargs: Any) -> Any:
    model = _eager_policies.model_v2(policy)
    for column in ("prev_actions", "prev_rewards") if model is not None else ():
        # The trial run has acted by now, and has cleared this flag for the columns that it did not read.
        needed = policy.view_requirements.get(column)
        if needed is not None and needed.used_for_compute_actions:
            model.view_requirements.setdefault(column, needed)
    return original(policy, *args, **kwargs)


@patch("rllib.previous_step", _eager_policies.BUILT)
def previous_step(module: Any) -> bool:
    """Gives a model `prev_actions` and `prev_rewards` for the value of a last observation, if it reads them.

    Before Ray 1.1 a model always got them. Ray 1.13 leaves them out of that one call unless the model lists
    them in its `view_requirements`.
    """
    # Importing that module here would be circular.
    path = os.path.join(os.path.dirname(module.__file__), os.pardir, "evaluation", "postprocessing.py")
    with open(path, encoding="utf-8") as source:
        if "policy.model.view_requirements" not in source.read():
            return False
    return _eager_policies.mend_classes(module, lambda cls: wrap(cls, "postprocess_trajectory", _postprocess))
