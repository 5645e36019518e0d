"""slim's layers that have no variables."""

from typing import Any, Optional

import tensorflow as tf

from tfshim.eager import layers
from tfshim.eager.slim.argument_scope import add_arg_scope
from tfshim.eager.slim.outputs import finish, layout


@add_arg_scope
def flatten(inputs: Any, outputs_collections: Any = None, scope: Any = None) -> Any:
    return finish(layers.flatten(inputs), None, outputs_collections)


@add_arg_scope
def dropout(
    inputs: Any,
    keep_prob: Any = 0.5,
    noise_shape: Any = None,
    is_training: Any = True,
    outputs_collections: Any = None,
    scope: Any = None,
    seed: Optional[int] = None,
) -> Any:
    """Unlike `layers.dropout`, this takes the share to keep, and is on by default."""
    outputs = layers.dropout(inputs, 1 - keep_prob, noise_shape, seed, is_training)
    return finish(outputs, None, outputs_collections)


def _pooling(pool: Any, name: str) -> Any:
    def function(
        inputs: Any,
        kernel_size: Any,
        stride: Any = 2,
        padding: str = "VALID",
        data_format: str = "NHWC",
        outputs_collections: Any = None,
        scope: Any = None,
    ) -> Any:
        outputs = pool(inputs, kernel_size, stride, padding, layout(data_format))
        return finish(outputs, None, outputs_collections)

    function.__name__ = function.__qualname__ = name
    return add_arg_scope(function)


max_pool2d = _pooling(layers.max_pooling2d, "max_pool2d")
avg_pool2d = _pooling(layers.average_pooling2d, "avg_pool2d")


@add_arg_scope
def one_hot_encoding(
    labels: Any,
    num_classes: Any,
    on_value: Any = 1.0,
    off_value: Any = 0.0,
    outputs_collections: Any = None,
    scope: Any = None,
) -> Any:
    return finish(tf.one_hot(labels, num_classes, on_value, off_value), None, outputs_collections)


@add_arg_scope
def softmax(logits: Any, scope: Any = None) -> Any:
    return tf.nn.softmax(logits)
