"""`tf.layers.Dense`."""

from typing import Any

import tensorflow as tf

from tfshim.eager.arguments import ZEROS, known_size
from tfshim.eager.layers.affine import Affine


class Dense(Affine):
    """`activation(inputs @ kernel + bias)`, along the last axis."""

    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals())
        self.units = int(units)

    def build(self, input_shape: Any) -> None:
        if self.dtype is not None and not (self.dtype.is_floating or self.dtype.is_complex):
            raise TypeError(f"A dense layer needs floating-point inputs, not {self.dtype.name}.")
        self.kernel = self._add("kernel", [known_size(input_shape, -1, self.name), self.units])
        self._add_bias(self.units)

    def call(self, inputs: Any) -> Any:
        if isinstance(inputs, tf.SparseTensor):
            outputs = tf.sparse.sparse_dense_matmul(inputs, self.kernel)
        elif inputs.shape.rank > 2:
            outputs = tf.tensordot(inputs, self.kernel, [[inputs.shape.rank - 1], [0]])
            outputs.set_shape(inputs.shape[:-1].concatenate([self.units]))
        else:
            outputs = tf.matmul(tf.cast(inputs, self.kernel.dtype), self.kernel)
        return self.activation(self._biased(outputs))
