"""The layers that have no variables, and so need no scope and no store."""

import functools
import operator
from typing import Any, Optional

import tensorflow as tf

from tfshim.eager.arguments import channels_last, choose, is_channels_first, one_of, per_axis, sizes


class _Weightless:
    """`unused` takes the keywords of every TF1 layer, such as `dtype`, which change nothing for these."""

    def __init__(self, name: Optional[str], **unused: Any) -> None:
        unknown = set(unused) - {"dtype", "input_shape", "trainable"}
        if unknown:
            raise TypeError(f"{type(self).__name__} takes no {', '.join(sorted(unknown))}.")
        self.name = name

    @property
    def variables(self) -> Any:
        return []

    trainable_variables = non_trainable_variables = losses = updates = variables
    weights = trainable_weights = non_trainable_weights = variables

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self.call(tf.convert_to_tensor(inputs), *args, **kwargs)

    apply = __call__

    def call(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError


class Flatten(_Weightless):
    """One row for each example. Channels that come first are moved last beforehand."""

    def __init__(self, data_format: Optional[str] = None, name: Optional[str] = None, **kwargs: Any) -> None:
        super().__init__(name, **kwargs)
        self._channels_first = is_channels_first(data_format)

    def call(self, inputs: Any) -> Any:
        if inputs.shape.rank is None:
            return tf.reshape(inputs, [tf.shape(inputs)[0], -1])
        if self._channels_first and inputs.shape.rank > 1:
            inputs = tf.transpose(inputs, [0, *range(2, inputs.shape.rank), 1])
        batch, *rest = sizes(inputs)
        return tf.reshape(inputs, [batch, functools.reduce(operator.mul, rest, 1)])


def flatten(inputs: Any, name: Optional[str] = None, data_format: str = "channels_last") -> Any:
    return Flatten(data_format, name)(inputs)


class Dropout(_Weightless):
    """Zeroes a share `rate` of its input and scales up the rest, but only when called with `training`."""

    def __init__(
        self,
        rate: Any = 0.5,
        noise_shape: Any = None,
        seed: Optional[int] = None,
        name: Optional[str] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name, **kwargs)
        self.rate = rate
        self.noise_shape = noise_shape
        self.seed = seed

    def call(self, inputs: Any, training: Any = False) -> Any:
        shape = self.noise_shape
        if isinstance(shape, (list, tuple)):
            shape = [tf.shape(inputs)[axis] if size is None else size for axis, size in enumerate(shape)]
            shape = tf.stack(shape)
        return choose(
            training,
            lambda: tf.nn.dropout(inputs, rate=self.rate, noise_shape=shape, seed=self.seed),
            lambda: tf.identity(inputs),
        )


def dropout(
    inputs: Any,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: Optional[int] = None,
    training: Any = False,
    name: Optional[str] = None,
) -> Any:
    return Dropout(rate, noise_shape, seed, name)(inputs, training)


class _Pooling(_Weightless):
    rank: int
    takes_maximum: bool

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Optional[str] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name, **kwargs)
        self.pool_size = per_axis(pool_size, self.rank, "pool_size")
        self.strides = per_axis(strides, self.rank, "strides")
        self.padding = one_of(padding, ("valid", "same"), "padding")
        self._channels_first = is_channels_first(data_format)

    def call(self, inputs: Any) -> Any:
        return channels_last(inputs, self._channels_first, self._pool)

    def _pool(self, inputs: Any) -> Any:
        size, strides, padding = [1, *self.pool_size, 1], [1, *self.strides, 1], self.padding.upper()
        if self.rank == 3:
            pool = tf.nn.max_pool3d if self.takes_maximum else tf.nn.avg_pool3d
            return pool(inputs, size, strides, padding)
        pool = tf.nn.max_pool2d if self.takes_maximum else tf.nn.avg_pool2d
        if self.rank == 2:
            return pool(inputs, size, strides, padding)
        return tf.squeeze(pool(tf.expand_dims(inputs, 1), [1, *size], [1, *strides], padding), 1)


class MaxPooling1D(_Pooling):
    """The maximum of each window over one axis."""

    rank, takes_maximum = 1, True


class MaxPooling2D(_Pooling):
    """The maximum of each window over two axes."""

    rank, takes_maximum = 2, True


class MaxPooling3D(_Pooling):
    """The maximum of each window over three axes."""

    rank, takes_maximum = 3, True


class AveragePooling1D(_Pooling):
    """The mean of each window over one axis."""

    rank, takes_maximum = 1, False


class AveragePooling2D(_Pooling):
    """The mean of each window over two axes."""

    rank, takes_maximum = 2, False


class AveragePooling3D(_Pooling):
    """The mean of each window over three axes."""

    rank, takes_maximum = 3, False
