"""slim's layers with weights. Unlike those of `tf.layers`, they end in a ReLU unless told otherwise."""

import functools
from typing import Any, Callable, Dict, Optional

import tensorflow as tf

from tfshim.eager import layers
from tfshim.eager.arguments import ZEROS, channels_last, known_size
from tfshim.eager.scopes import keeper
from tfshim.eager.slim.argument_scope import add_arg_scope
from tfshim.eager.slim.initializers import XAVIER
from tfshim.eager.slim.outputs import finish, layout
from tfshim.eager.slim.variables import collect, model_getter, model_variable

_NAMES = {
    "kernel": "weights",
    "bias": "biases",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
}


def _apply(given: Dict[str, Any], default_scope: str, make_layer: Callable[..., Any]) -> Any:
    """Run a layer of `tf.layers` by slim's conventions. `given` holds the arguments of the slim call."""
    normalizer, reuse = given["normalizer_fn"], given["reuse"]
    getter = model_getter(_NAMES)
    with keeper().variable_scope(given["scope"], default_scope, reuse=reuse, custom_getter=getter) as scope:
        layer = make_layer(
            use_bias=not normalizer and given["biases_initializer"] is not None,
            bias_initializer=given["biases_initializer"],
            bias_regularizer=given["biases_regularizer"],
            trainable=given["trainable"],
            _scope=scope,
            _reuse=reuse,
        )
        outputs = layer(tf.convert_to_tensor(given["inputs"]))
        for weights in layer.variables:
            kind = "biases" if weights is layer.bias else "weights"
            collect(given["variables_collections"], **{kind: weights})
        if normalizer is not None:
            outputs = normalizer(outputs, **(given["normalizer_params"] or {}))
        return finish(outputs, given["activation_fn"], given["outputs_collections"])


def _with_kernel(given: Dict[str, Any], layer_class: Any, *args: Any) -> Callable[..., Any]:
    return functools.partial(
        layer_class,
        given["num_outputs"],
        *args,
        kernel_initializer=given["weights_initializer"],
        kernel_regularizer=given["weights_regularizer"],
    )


@add_arg_scope
def fully_connected(
    inputs: Any,
    num_outputs: int,
    activation_fn: Any = tf.nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    given = dict(locals())
    return _apply(given, "fully_connected", _with_kernel(given, layers.Dense))


linear = functools.partial(fully_connected, activation_fn=None)
relu = functools.partial(fully_connected, activation_fn=tf.nn.relu)


def _convolution(name: str) -> Any:
    """One function for each name, since `arg_scope` keeps their defaults apart."""

    def function(
        inputs: Any,
        num_outputs: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: str = "SAME",
        data_format: Optional[str] = None,
        rate: Any = 1,
        activation_fn: Any = tf.nn.relu,
        normalizer_fn: Any = None,
        normalizer_params: Any = None,
        weights_initializer: Any = XAVIER,
        weights_regularizer: Any = None,
        biases_initializer: Any = ZEROS,
        biases_regularizer: Any = None,
        reuse: Any = None,
        variables_collections: Any = None,
        outputs_collections: Any = None,
        trainable: bool = True,
        scope: Any = None,
    ) -> Any:
        given = dict(locals())
        rank = tf.convert_to_tensor(inputs).shape.rank
        if rank not in (3, 4, 5) or name not in ("convolution", f"convolution{rank - 2}d"):
            raise ValueError(f"{name} cannot take an input of rank {rank}.")
        layer_class = (layers.Conv1D, layers.Conv2D, layers.Conv3D)[rank - 3]
        make = _with_kernel(given, layer_class, kernel_size, stride, padding, layout(data_format), rate)
        return _apply(given, "Conv", make)

    function.__name__ = function.__qualname__ = name  # `repeat` and `stack` name their scopes after it.
    return add_arg_scope(function)


convolution = _convolution("convolution")
conv1d = _convolution("convolution1d")
conv2d = _convolution("convolution2d")
conv3d = _convolution("convolution3d")


@add_arg_scope
def convolution2d_transpose(
    inputs: Any,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    activation_fn: Any = tf.nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    given = dict(locals())
    make = _with_kernel(given, layers.Conv2DTranspose, kernel_size, stride, padding, layout(data_format))
    return _apply(given, "Conv2d_transpose", make)


class _Depthwise(layers.SeparableConv2D):
    """The first half of a separable convolution."""

    def build(self, input_shape: Any) -> None:
        channels, depth = self._channels(input_shape), self.depth_multiplier
        self.depthwise_kernel = self._add("depthwise_kernel", [*self.kernel_size, channels, depth])
        self._add_bias(channels * depth)

    def _slide(self, inputs: Any) -> Any:
        return tf.compat.v1.nn.depthwise_conv2d(
            inputs,
            self.depthwise_kernel,
            [1, *self.strides, 1],
            self.padding.upper(),
            rate=self.dilation_rate,
        )


@add_arg_scope
def separable_convolution2d(
    inputs: Any,
    num_outputs: Optional[int],
    kernel_size: Any,
    depth_multiplier: int = 1,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Any = 1,
    activation_fn: Any = tf.nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    pointwise_initializer: Any = None,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    """With `num_outputs=None` the channels are not mixed."""
    given = dict(locals())
    make = functools.partial(
        _Depthwise if num_outputs is None else layers.SeparableConv2D,
        num_outputs or 0,
        kernel_size,
        stride,
        padding,
        layout(data_format),
        rate,
        depth_multiplier,
        depthwise_initializer=weights_initializer,
        pointwise_initializer=pointwise_initializer or weights_initializer,
        depthwise_regularizer=weights_regularizer,
        pointwise_regularizer=weights_regularizer,
    )
    return _apply(given, "SeparableConv2d", make)


conv2d_transpose = convolution2d_transpose
separable_conv2d = separable_convolution2d


@add_arg_scope
def bias_add(
    inputs: Any,
    activation_fn: Any = None,
    initializer: Any = ZEROS,
    regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Any:
    inputs = tf.convert_to_tensor(inputs)
    is_first = layout(data_format) == "channels_first"
    with keeper().variable_scope(scope, "BiasAdd", reuse=reuse):
        size = known_size(inputs.shape, 1 if is_first else -1, "bias_add")
        biases = model_variable(
            "biases",
            shape=[size],
            dtype=inputs.dtype,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
        )
        collect(variables_collections, biases=biases)
        outputs = channels_last(inputs, is_first, lambda x: tf.nn.bias_add(x, biases))
        return finish(outputs, activation_fn, outputs_collections)
