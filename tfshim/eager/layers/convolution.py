"""The convolutions of `tf.layers`."""

from typing import Any, Dict

import tensorflow as tf

from tfshim.eager.arguments import (
    ZEROS,
    channels_last,
    is_channels_first,
    known_size,
    one_of,
    per_axis,
    sizes,
)
from tfshim.eager.layers.affine import Affine


class _Sliding(Affine):
    """A window that slides over `rank` axes. Subclasses see their inputs with the channels last."""

    rank = 2
    paddings: Any = ("valid", "same")

    def __init__(self, arguments: Dict[str, Any]) -> None:
        super().__init__(arguments)
        self.filters = int(arguments["filters"])
        self.kernel_size = per_axis(arguments["kernel_size"], self.rank, "kernel_size")
        self.strides = per_axis(arguments["strides"], self.rank, "strides")
        self.dilation_rate = per_axis(arguments.get("dilation_rate", 1), self.rank, "dilation_rate")
        self.padding = one_of(arguments["padding"], self.paddings, "padding")
        self._channels_first = is_channels_first(arguments["data_format"])

    def call(self, inputs: Any) -> Any:
        outputs = channels_last(inputs, self._channels_first, lambda x: self._biased(self._slide(x)))
        return self.activation(outputs)

    def _channels(self, input_shape: Any) -> int:
        shape = tf.TensorShape(input_shape).with_rank(self.rank + 2)
        return known_size(shape, 1 if self._channels_first else -1, self.name)

    def _slide(self, inputs: Any) -> Any:
        raise NotImplementedError


class _Conv(_Sliding):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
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

    def build(self, input_shape: Any) -> None:
        self.kernel = self._add("kernel", [*self.kernel_size, self._channels(input_shape), self.filters])
        self._add_bias(self.filters)

    def _slide(self, inputs: Any) -> Any:
        padding = self.padding
        if padding == "causal":
            reach = self.dilation_rate[0] * (self.kernel_size[0] - 1)
            inputs, padding = tf.pad(inputs, [[0, 0], [reach, 0], [0, 0]]), "valid"
        # This goes through space-to-batch where it dilates: the native kernels have no gradient on a CPU.
        layout = ("NWC", "NHWC", "NDHWC")[self.rank - 1]  # The eager gradient fails on the default, None.
        return tf.compat.v1.nn.convolution(
            inputs,
            self.kernel,
            padding.upper(),
            list(self.strides),
            list(self.dilation_rate),
            data_format=layout,
        )


class Conv1D(_Conv):
    """A convolution over one axis. Its padding may also be "causal"."""

    rank = 1
    paddings = ("valid", "same", "causal")


class Conv2D(_Conv):
    """A convolution over two axes."""


class Conv3D(_Conv):
    """A convolution over three axes."""

    rank = 3


class _ConvTranspose(_Sliding):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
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

    def build(self, input_shape: Any) -> None:
        self.kernel = self._add("kernel", [*self.kernel_size, self.filters, self._channels(input_shape)])
        self._add_bias(self.filters)

    def _slide(self, inputs: Any) -> Any:
        batch, *lengths, _ = sizes(inputs)
        shape = [batch]
        for axis, length in enumerate(lengths):
            overhang = max(self.kernel_size[axis] - self.strides[axis], 0) if self.padding == "valid" else 0
            shape.append(length * self.strides[axis] + overhang)
        shape.append(self.filters)
        transpose = tf.nn.conv2d_transpose if self.rank == 2 else tf.nn.conv3d_transpose
        outputs = transpose(inputs, self.kernel, tf.stack(shape), [1, *self.strides, 1], self.padding.upper())
        outputs.set_shape([size if isinstance(size, int) else None for size in shape])
        return outputs


class Conv2DTranspose(_ConvTranspose):
    """The gradient of a convolution over two axes, which enlarges its input."""


class Conv3DTranspose(_ConvTranspose):
    """The gradient of a convolution over three axes, which enlarges its input."""

    rank = 3


class SeparableConv2D(_Sliding):
    """A convolution of each channel alone, then one that mixes the channels of each pixel."""

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        depth_multiplier: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: Any = None,
        pointwise_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        depthwise_regularizer: Any = None,
        pointwise_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        depthwise_constraint: Any = None,
        pointwise_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals())
        self.depth_multiplier = depth_multiplier

    def build(self, input_shape: Any) -> None:
        channels, depth = self._channels(input_shape), self.depth_multiplier
        self.depthwise_kernel = self._add("depthwise_kernel", [*self.kernel_size, channels, depth])
        self.pointwise_kernel = self._add("pointwise_kernel", [1, 1, channels * depth, self.filters])
        self._add_bias(self.filters)

    def _slide(self, inputs: Any) -> Any:
        return tf.compat.v1.nn.separable_conv2d(
            inputs,
            self.depthwise_kernel,
            self.pointwise_kernel,
            [1, *self.strides, 1],
            self.padding.upper(),
            rate=self.dilation_rate,
        )
