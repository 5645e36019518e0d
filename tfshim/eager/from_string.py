"""What TF1's layers meant by a string given as an activation, an initializer or a regularizer."""

import re
from functools import partial
from typing import Any, Dict

import tensorflow as tf

_v1 = tf.compat.v1.initializers

_ACTIVATIONS = {
    "elu": tf.nn.elu,
    "exponential": tf.exp,
    "hard_sigmoid": lambda x: tf.clip_by_value(0.2 * x + 0.5, 0.0, 1.0),
    "linear": None,
    "relu": tf.nn.relu,
    "selu": tf.nn.selu,
    "sigmoid": tf.sigmoid,
    "softmax": tf.nn.softmax,
    "softplus": tf.nn.softplus,
    "softsign": tf.nn.softsign,
    "tanh": tf.tanh,
}

# Keras gave the three plain distributions a scale of 0.05, where TensorFlow's own default is 1.
_INITIALIZERS = {
    "glorot_normal": _v1.glorot_normal,
    "glorot_uniform": _v1.glorot_uniform,
    "he_normal": _v1.he_normal,
    "he_uniform": _v1.he_uniform,
    "identity": _v1.identity,
    "lecun_normal": _v1.lecun_normal,
    "lecun_uniform": _v1.lecun_uniform,
    "normal": partial(_v1.random_normal, stddev=0.05),
    "one": _v1.ones,
    "ones": _v1.ones,
    "orthogonal": _v1.orthogonal,
    "random_normal": partial(_v1.random_normal, stddev=0.05),
    "random_uniform": partial(_v1.random_uniform, -0.05, 0.05),
    "truncated_normal": partial(_v1.truncated_normal, stddev=0.05),
    "uniform": partial(_v1.random_uniform, -0.05, 0.05),
    "variance_scaling": _v1.variance_scaling,
    "zero": _v1.zeros,
    "zeros": _v1.zeros,
}

_REGULARIZERS = {
    "l1": lambda x: 0.01 * tf.reduce_sum(tf.abs(x)),
    "l2": lambda x: 0.01 * tf.reduce_sum(tf.square(x)),
    "l1_l2": lambda x: 0.01 * tf.reduce_sum(tf.abs(x) + tf.square(x)),
}


def activation(given: Any) -> Any:
    """A function, never None: no activation is the identity."""
    function = _look_up(_ACTIVATIONS, given, "activation") if isinstance(given, str) else given
    return (lambda x: x) if function is None else function


def initializer(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    # Keras also knew them by their classes: "RandomNormal" is "random_normal".
    return _look_up(_INITIALIZERS, re.sub(r"(?<=[a-z])(?=[A-Z])", "_", given).lower(), "initializer")()


def regularizer(given: Any) -> Any:
    return _look_up(_REGULARIZERS, given, "regularizer") if isinstance(given, str) else given


def _look_up(table: Dict[str, Any], name: str, kind: str) -> Any:
    if name not in table:
        raise ValueError(f"Unknown {kind} {name!r}. Pass the object itself, or one of: {', '.join(table)}.")
    return table[name]
