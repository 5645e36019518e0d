"""PPO's value loss, and the divergence that adapts its KL coefficient."""

from collections import ChainMap
from typing import Any, Callable

from tfshim import _emulated
from tfshim.patches.old_ray import _losses
from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap
from tfshim.tables.rllib_keys import PPO_CAPS_THE_ERROR

_POLICIES = "ray.rllib.algorithms.ppo.ppo_tf_policy"


def _loss(original: Callable[..., Any], policy: Any, model: Any, dist_class: Any, train_batch: Any) -> Any:
    import tensorflow as tf

    config = policy.config
    policy.config = ChainMap({"use_critic": False}, config)
    try:
        without_critic = original(policy, model, dist_class, train_batch)
    finally:
        policy.config = config
    if not config["use_gae" if _emulated.is_before(1, 4) else "use_critic"]:
        return without_critic
    values, before, targets = policy._value_fn_out, train_batch["vf_preds"], train_batch["value_targets"]
    limited = before + tf.clip_by_value(values - before, -config["vf_clip_param"], config["vf_clip_param"])
    errors = tf.maximum(tf.square(values - targets), tf.square(limited - targets))
    if model.get_initial_state() or "state_in_0" in model.view_requirements:
        lengths = train_batch["seq_lens"]
        is_step = tf.sequence_mask(lengths, tf.shape(errors)[0] // tf.shape(lengths)[0])
        errors = tf.boolean_mask(errors, tf.reshape(is_step, [-1]))
    policy._mean_vf_loss = tf.reduce_mean(errors)
    policy._total_loss = without_critic + config["vf_loss_coeff"] * policy._mean_vf_loss
    return policy._total_loss


@patch("old_ray.ppo_value_loss", _POLICIES, *_losses.MODULES, changed_in=PPO_CAPS_THE_ERROR)
def ppo_value_loss(module: Any) -> bool:
    """Makes `vf_clip_param` limit how far a value moves in one iteration, in PPO's TensorFlow policies.

    It now caps the squared error, so that a value that is further off is not trained at all. Before Ray 1.4
    there was no value loss under `use_gae=False`.
    """
    if module.__name__ != _POLICIES:
        return _losses.wrap_built(module, "ppo_surrogate_loss", _loss)
    for cls in (module.PPOTF1Policy, module.PPOTF2Policy):
        wrap(cls, "loss", _loss)
    return True


def _epochs(
    original: Callable[..., Any], batch: Any, policies: Any, worker: Any, epochs: int, *rest: Any
) -> Any:
    if epochs > 1:
        original(batch, policies, worker, epochs - 1, *rest)
    return original(batch, policies, worker, min(epochs, 1), *rest)


@patch("old_ray.last_epoch", "ray.rllib.execution.train_ops", changed_in=(1, 7))
def last_epoch(module: Any) -> bool:
    """Takes an eager learner's statistics from the last epoch, where RLlib now averages over all.

    PPO adapts its KL coefficient to that divergence, and the early epochs have hardly any.
    """
    wrap(module, "do_minibatch_sgd", _epochs)
    return True
