"""Keras's losses as TensorFlow 2 defines them. Those that `tf.keras.losses` has already stay as they are."""

from typing import Any, Dict, Optional

import tensorflow as tf
from tensorflow.python.keras.losses import LossFunctionWrapper

from tfshim.patches.tf115._filling import public_names

_v2 = tf.compat.v2.losses
_AUTO = _v2.Reduction.AUTO


def huber(y_true: Any, y_pred: Any, delta: float = 1.0) -> Any:
    floatx = tf.keras.backend.floatx()
    error = tf.abs(tf.cast(y_pred, floatx) - tf.cast(y_true, floatx))
    within = tf.minimum(error, delta)
    return tf.reduce_mean(within * (error - within / 2), -1)


def cosine_similarity(y_true: Any, y_pred: Any, axis: int = -1) -> Any:
    """Negative, so that it can be minimized. That of 1.15 has the other sign."""
    return -tf.reduce_sum(tf.math.l2_normalize(y_true, axis) * tf.math.l2_normalize(y_pred, axis), axis)


def binary_focal_crossentropy(
    y_true: Any,
    y_pred: Any,
    gamma: float = 2.0,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Any:
    y_pred = tf.convert_to_tensor(y_pred)
    y_true = tf.cast(y_true, y_pred.dtype) * (1 - label_smoothing) + label_smoothing / 2
    yes = tf.sigmoid(y_pred) if from_logits else y_pred
    wrong = y_true * (1 - yes) + (1 - y_true) * yes
    return tf.reduce_mean(
        wrong**gamma * tf.keras.backend.binary_crossentropy(y_true, y_pred, from_logits), axis
    )


class Huber(LossFunctionWrapper):  # type: ignore[misc]
    """One loss for each example. That of 1.15 has one for each element, and so other sums and weights."""

    def __init__(
        self, delta: float = 1.0, reduction: str = _AUTO, name: Optional[str] = "huber_loss"
    ) -> None:
        super().__init__(huber, reduction, name, delta=delta)


class CosineSimilarity(LossFunctionWrapper):  # type: ignore[misc]
    def __init__(
        self, axis: int = -1, reduction: str = _AUTO, name: Optional[str] = "cosine_similarity"
    ) -> None:
        super().__init__(cosine_similarity, reduction, name, axis=axis)


class BinaryFocalCrossentropy(LossFunctionWrapper):  # type: ignore[misc]
    def __init__(
        self,
        gamma: float = 2.0,
        from_logits: bool = False,
        label_smoothing: float = 0.0,
        axis: int = -1,
        reduction: str = _AUTO,
        name: Optional[str] = "binary_focal_crossentropy",
    ) -> None:
        options = {
            "gamma": gamma,
            "from_logits": from_logits,
            "label_smoothing": label_smoothing,
            "axis": axis,
        }
        super().__init__(binary_focal_crossentropy, reduction, name, **options)


# Both `losses` and `metrics` list these.
FUNCTIONS = {
    "binary_focal_crossentropy": binary_focal_crossentropy,
    "kl_divergence": _v2.kullback_leibler_divergence,
    "log_cosh": _v2.logcosh,
    "logcosh": _v2.logcosh,
}

LOSSES = {
    **{name: getattr(_v2, name) for name in public_names(_v2)},
    **FUNCTIONS,
    "BinaryFocalCrossentropy": BinaryFocalCrossentropy,
    "CosineSimilarity": CosineSimilarity,
    "Huber": Huber,
    "cosine_similarity": cosine_similarity,
    "huber": huber,
}

NAMES: Dict[str, Any] = {
    f"{package}.{name}": value for package in ("losses", "keras.losses") for name, value in LOSSES.items()
}
