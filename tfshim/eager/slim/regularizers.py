"""contrib's regularizers. Each gives None, not zero, when its scale is 0."""

import numbers
from typing import Any, Callable, Iterable, Optional

import tensorflow as tf

from tfshim.eager.scopes import keeper

Regularizer = Callable[[Any], Any]


def l1_regularizer(scale: Any, scope: Optional[str] = None) -> Regularizer:
    return _scaled(scale, lambda weights: tf.reduce_sum(tf.abs(weights)))


def l2_regularizer(scale: Any, scope: Optional[str] = None) -> Regularizer:
    """`scale * sum(w ** 2) / 2`: half of what Keras's `l2` gives for the same scale."""
    return _scaled(scale, tf.nn.l2_loss)


def l1_l2_regularizer(scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: Optional[str] = None) -> Any:
    return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)])


def sum_regularizer(regularizer_list: Iterable[Any], scope: Optional[str] = None) -> Optional[Regularizer]:
    regularizers = [regularizer for regularizer in regularizer_list if regularizer is not None]

    def total(weights: Any) -> Any:
        penalties = [regularizer(weights) for regularizer in regularizers]
        penalties = [penalty for penalty in penalties if penalty is not None]
        return tf.add_n(penalties) if penalties else None

    return total if regularizers else None


def apply_regularization(regularizer: Regularizer, weights_list: Any = None) -> Any:
    """The total penalty on `weights_list`, which also joins the store's regularization losses."""
    weights_list = weights_list or keeper().get_collection(tf.compat.v1.GraphKeys.WEIGHTS)
    if not weights_list:
        raise ValueError("There are no weights to regularize.")
    with keeper().name_scope("get_regularization_penalty"):
        penalties = [regularizer(weights) for weights in weights_list]
        total = tf.add_n([tf.constant(0.0) if penalty is None else penalty for penalty in penalties])
        keeper().add_to_collection(tf.compat.v1.GraphKeys.REGULARIZATION_LOSSES, total)
    return total


def _scaled(scale: Any, norm: Regularizer) -> Regularizer:
    if isinstance(scale, numbers.Real):
        if scale < 0:
            raise ValueError(f"The scale of a regularizer cannot be negative: {scale}.")
        if scale == 0:
            return lambda weights: None
    return lambda weights: tf.convert_to_tensor(scale, weights.dtype.base_dtype) * norm(weights)
