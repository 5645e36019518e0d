"""SAC's critic loss."""

from typing import Any, Callable

from tfshim.patches.old_ray import _losses
from tfshim.patches.registry import patch

_POLICIES = tuple(
    "ray.rllib.{}.sac.sac_{}_policy".format(package, framework)
    for package in ("agents", "algorithms")
    for framework in ("tf", "torch")
)


def _half_square(error: Any) -> Any:
    return 0.5 * error * error


def _unweighted(original: Callable[..., Any], policy: Any, model: Any, dist_class: Any, batch: Any) -> Any:
    import tensorflow as tf

    columns = {key: batch[key] for key in ("obs", "new_obs", "actions", "rewards")}
    columns["dones"] = columns["terminateds"] = batch["terminateds" if "terminateds" in batch else "dones"]
    return original(policy, model, dist_class, dict(columns, weights=tf.ones_like(columns["rewards"])))


@patch("old_ray.sac_critic_loss", *_POLICIES, *_losses.MODULES, changed_in=(1, 1))
def sac_critic_loss(module: Any) -> bool:
    """Makes SAC's critic loss half the squared error, where it is now Huber's.

    In TensorFlow policies it also ignores the weights of a prioritized buffer again.
    """
    if module.__name__ not in _POLICIES:
        return _losses.wrap_built(module, "sac_actor_critic_loss", _unweighted)
    module.huber_loss = _half_square
    return True
