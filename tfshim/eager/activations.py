"""Activations whose Keras namesakes have changed their numbers."""

from typing import Any

import tensorflow as tf

__all__ = ["hard_sigmoid"]


def hard_sigmoid(x: Any) -> Any:
    """Keras 2's `hard_sigmoid`, whose slope is 1/5. Keras 3 made it 1/6."""
    return tf.clip_by_value(0.2 * x + 0.5, 0.0, 1.0)


tf.keras.utils.register_keras_serializable("tfshim")(hard_sigmoid)  # So that saved models load.
