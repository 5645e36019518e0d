"""What the `keras` package of TensorFlow 1's time computed, where no newer Keras does."""

from typing import Any

import numpy as np
import tensorflow as tf

__all__ = ["categorical_crossentropy", "predict_classes"]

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


tf.keras.utils.register_keras_serializable("tfshim")(categorical_crossentropy)  # So that saved models load.
