"""slim's layers as objects, for code that makes a layer once and calls it in several functions."""

from typing import Any

import tensorflow as tf

from tfshim.eager import layers
from tfshim.eager.arguments import ZEROS
from tfshim.eager.slim.initializers import XAVIER

__all__ = ["Conv2D", "FullyConnected"]

_NAMES = {"kernel": "weights", "bias": "biases"}


class _SlimNames(layers.Layer):
    def add_weight(self, name: str, *args: Any, **kwargs: Any) -> Any:
        return super().add_weight(_NAMES[name], *args, **kwargs)


def _options(
    activation_fn: Any = tf.nn.relu,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    trainable: bool = True,
    name: Any = None,
) -> Any:
    return {
        "activation": activation_fn,
        "use_bias": biases_initializer is not None,
        "kernel_initializer": weights_initializer,
        "kernel_regularizer": weights_regularizer,
        "bias_initializer": biases_initializer,
        "bias_regularizer": biases_regularizer,
        "trainable": trainable,
        "name": name,
    }


class FullyConnected(_SlimNames, layers.Dense):
    """`slim.fully_connected`: it ends in a ReLU by default, and has `name/weights` and `name/biases`."""

    def __init__(self, num_outputs: int, activation_fn: Any = tf.nn.relu, **options: Any) -> None:
        super().__init__(num_outputs, **_options(activation_fn, **options))


class Conv2D(_SlimNames, layers.Conv2D):
    """`slim.conv2d`, with the same defaults and names as `FullyConnected`."""

    def __init__(
        self, num_outputs: int, kernel_size: Any, stride: Any = 1, padding: str = "SAME", **options: Any
    ) -> None:
        super().__init__(num_outputs, kernel_size, stride, padding, **_options(**options))
