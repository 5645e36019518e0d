"""What dense and convolutional layers share: a kernel, then a bias, then an activation."""

from typing import Any, Dict, Sequence

import tensorflow as tf

from tfshim.eager import from_string
from tfshim.eager.layers.base import Layer

_SETTINGS = ("initializer", "regularizer", "constraint")


class Affine(Layer):
    """`arguments` are those of the subclass's constructor: each weight has up to three of them."""

    def __init__(self, arguments: Dict[str, Any]) -> None:
        super().__init__(
            arguments["trainable"],
            arguments["name"],
            activity_regularizer=arguments["activity_regularizer"],
            **arguments["kwargs"],
        )
        self.activation = from_string.activation(arguments["activation"])
        self.use_bias = bool(arguments["use_bias"])
        self.bias: Any = None
        self._settings = {key: value for key, value in arguments.items() if key.endswith(_SETTINGS)}

    def _add(self, name: str, shape: Sequence[int]) -> Any:
        """The weight `name`. The settings of `depthwise_kernel` are `depthwise_initializer` and so on."""
        stem = name.partition("_")[0]
        options = {key: self._settings[f"{stem}_{key}"] for key in _SETTINGS}
        return self.add_weight(name, shape, **options)

    def _add_bias(self, size: int) -> None:
        if self.use_bias:
            self.bias = self._add("bias", [size])
        self.built = True

    def _biased(self, outputs: Any) -> Any:
        """Add the bias along the last axis."""
        return outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias)
