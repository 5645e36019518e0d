"""contrib's initializers. Their truncated normal is a little wider than that of Keras's namesakes."""

import math
from typing import Any, Callable, Optional

import numpy as np
import tensorflow as tf


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: Optional[int] = None,
    dtype: Any = tf.float32,
) -> Callable[..., Any]:
    """Values with a variance of about `factor` over the number of inputs, of outputs, or their mean."""
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"`mode` must be FAN_IN, FAN_OUT or FAN_AVG, not {mode!r}.")

    def initializer(shape: Any, dtype: Any = dtype, partition_info: Any = None) -> Any:
        shape = [int(size) for size in shape]
        *window, inputs, outputs = shape if len(shape) > 1 else (shape or [1]) * 2
        fan = {"FAN_IN": inputs, "FAN_OUT": outputs, "FAN_AVG": (inputs + outputs) / 2}[mode]
        variance = factor / (fan * float(np.prod(window)))
        dtype = dtype or tf.float32
        if uniform:
            limit = math.sqrt(3 * variance)
            return tf.random.uniform(shape, -limit, limit, dtype, seed=seed)
        return tf.random.truncated_normal(shape, 0.0, math.sqrt(1.3 * variance), dtype, seed=seed)

    return initializer


def xavier_initializer(
    uniform: bool = True, seed: Optional[int] = None, dtype: Any = tf.float32
) -> Callable[..., Any]:
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


XAVIER = xavier_initializer()
