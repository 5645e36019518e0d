"""The losses of `tf.contrib.seq2seq` and `tf.contrib.legacy_seq2seq`."""

from typing import Any, Callable, Optional, Sequence

import tensorflow as tf

from tfshim.eager.arguments import refuse

_Loss = Optional[Callable[..., Any]]


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: _Loss = None,
    name: Optional[str] = None,
) -> Any:
    """The weighted cross-entropy of logits that are shaped [batch, time, classes]."""
    refuse("sequence_loss", sum_over_timesteps=sum_over_timesteps, sum_over_batch=sum_over_batch)
    with tf.name_scope(name or "sequence_loss"):
        shape = tf.shape(logits)
        flat = (softmax_loss_function or _cross_entropy)(
            labels=tf.reshape(targets, [-1]), logits=tf.reshape(logits, [-1, shape[2]])
        )
        weights = tf.reshape(weights, shape[:2])
        weighted = tf.reshape(flat, shape[:2]) * weights
        axes = [0] * average_across_batch + [1] * average_across_timesteps
        if not axes:
            return weighted
        return tf.math.divide_no_nan(tf.reduce_sum(weighted, axes), tf.reduce_sum(weights, axes))


def sequence_loss_by_example(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    softmax_loss_function: _Loss = None,
    name: Optional[str] = None,
) -> Any:
    """The weighted cross-entropy of each example, from lists that have one tensor for each time step."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError("logits, targets and weights must have one length")
    with tf.name_scope(name or "sequence_loss_by_example"):
        loss, steps = softmax_loss_function or _cross_entropy, zip(logits, targets, weights)
        total = tf.add_n([loss(labels=y, logits=x) * weight for x, y, weight in steps])
        return total / (tf.add_n(list(weights)) + 1e-12) if average_across_timesteps else total


def _cross_entropy(labels: Any, logits: Any) -> Any:
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.reshape(labels, [-1]), logits=logits)
