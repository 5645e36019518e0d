"""What dense and convolutional layers share: a kernel, then a bias, then an activation."""

from typing import Any, Dict, Sequence

import tensorflow as tf

from tfshim.eager import by_name
from tfshim.eager.layers.base import Layer


class Affine(Layer):
    """`arguments` are those of the subclass's constructor: each weight has up to three of them."""

    def __init__(self, arguments: Dict[str, Any]) -> None:
        super().__init__(
            arguments["trainable"],
            arguments["name"],
            activity_regularizer=arguments["activity_regularizer"],
            **arguments["kwargs"],
        )
        self.activation = by_name.activation(arguments["activation"])
        self.use_bias = bool(arguments["use_bias"])
        self.bias: Any = None
        self._settings = {
            key: value
            for key, value in arguments.items()
            if key.endswith(("_initializer", "_regularizer", "_constraint"))
        }

    def _add(self, name: str, shape: Sequence[int], prefix: str) -> Any:
        options = {
            key: self._settings[f"{prefix}_{key}"] for key in ("initializer", "regularizer", "constraint")
        }
        return self.add_weight(name, shape, **options)

    def _add_bias(self, size: int) -> None:
        if self.use_bias:
            self.bias = self._add("bias", [size], "bias")
        self.built = True

    def _biased(self, outputs: Any) -> Any:
        """Add the bias along the last axis."""
        return outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias)
