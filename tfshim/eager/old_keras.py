"""What the Keras of TensorFlow 1's time computed, where no newer Keras does."""

import functools
from typing import Any, Dict

import numpy as np
import tensorflow as tf

from tfshim.eager.arguments import choose

__all__ = ["BatchNormalization", "Huber", "categorical_crossentropy", "predict_classes"]

_EPSILON = 1e-7


def categorical_crossentropy(y_true: Any, y_pred: Any) -> Any:
    """The cross-entropy of probabilities, whose gradient is right for any labels.

    Newer Keras goes back to the logits of a softmax, with a gradient that holds only if the labels sum to
    one. A policy gradient's labels, which are advantages, do not.
    """
    shares = tf.clip_by_value(y_pred / tf.reduce_sum(y_pred, -1, keepdims=True), _EPSILON, 1 - _EPSILON)
    return -tf.reduce_sum(tf.cast(y_true, shares.dtype) * tf.math.log(shares), -1)


def predict_classes(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> np.ndarray:
    """The likeliest class of each row or, for a model with one output unit, whether that is above a half."""
    scores = np.asarray(model.predict(x, batch_size=batch_size, verbose=verbose))
    return np.asarray(scores.argmax(-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32"))


class Huber(tf.keras.losses.Loss):  # type: ignore[misc]
    """One loss for each element, which weights and the reduction then work on."""

    def __init__(self, delta: float = 1.0, reduction: str = "auto", name: str = "huber_loss") -> None:
        super().__init__(reduction="sum_over_batch_size" if reduction == "auto" else reduction, name=name)
        self.delta = delta

    def call(self, y_true: Any, y_pred: Any) -> Any:
        error = tf.abs(
            tf.cast(y_pred, tf.keras.backend.floatx()) - tf.cast(y_true, tf.keras.backend.floatx())
        )
        quadratic = tf.minimum(error, self.delta)
        return 0.5 * tf.square(quadratic) + self.delta * (error - quadratic)

    def get_config(self) -> Dict[str, Any]:
        return {**super().get_config(), "delta": self.delta}


class BatchNormalization(tf.keras.layers.BatchNormalization):  # type: ignore[misc]
    """Normalizes by the batch in training even while it is frozen. Its averages then stay as they are."""

    def call(self, inputs: Any, training: Any = None) -> Any:
        if self.trainable:
            return super().call(inputs, training=training)
        if training is None and hasattr(tf.keras.backend, "learning_phase"):
            training = tf.keras.backend.learning_phase()
        from_averages = functools.partial(super().call, inputs, training=False)
        return choose(training, lambda: self._from_batch(inputs), from_averages)

    def _from_batch(self, inputs: Any) -> Any:
        rank = len(inputs.shape)
        kept = [axis % rank for axis in ([self.axis] if isinstance(self.axis, int) else self.axis)]
        shape = [int(inputs.shape[axis]) if axis in kept else 1 for axis in range(rank)]
        mean, variance = tf.nn.moments(
            inputs, [axis for axis in range(rank) if axis not in kept], keepdims=True
        )
        beta = tf.reshape(self.beta, shape) if self.center else None
        gamma = tf.reshape(self.gamma, shape) if self.scale else None
        return tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, self.epsilon)


# So that saved models load.
for _stand_in in (categorical_crossentropy, Huber, BatchNormalization):
    tf.keras.utils.register_keras_serializable("tfshim")(_stand_in)
