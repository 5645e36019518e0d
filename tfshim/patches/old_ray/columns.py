"""The columns of a sampled batch."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _algorithms

_BATCH_HOOKS = ("on_postprocess_trajectory", "on_sample_end", "on_learn_on_batch")


def _shows_batches(callbacks: Any) -> bool:
    hooks = (getattr(callbacks, name, None) for name in _BATCH_HOOKS)
    is_class = isinstance(callbacks, type)
    return bool(callbacks) and (
        not is_class or any(not hook.__module__.startswith("ray.") for hook in hooks if hook)
    )


def _make(make: Callable[[Any], Any], observation_space: Any, action_space: Any, config: Any) -> Any:
    from ray.rllib.policy.view_requirement import ViewRequirement

    policy = make(action_space)
    if _shows_batches(config.get("callbacks")) and hasattr(policy, "view_requirements"):
        columns = policy._get_default_view_requirements()
        columns.update(
            (name, ViewRequirement()) for name in ("action_prob", "action_logp", "action_dist_inputs")
        )
        for name, column in columns.items():
            column.used_for_compute_actions = False
            policy.view_requirements.setdefault(name, column)
        for column in policy.view_requirements.values():
            column.used_for_training = True
    return policy


@patch("old_ray.columns", *_algorithms.POLICY_MAKERS, changed_in=(1, 1))
def columns(module: Any) -> bool:
    """Keeps all of a batch's columns, such as `new_obs` and `prev_actions`, if a callback sees batches.

    RLlib now drops those that the policy itself does not read.
    """
    return _algorithms.wrap_policy_making(module, _make)
