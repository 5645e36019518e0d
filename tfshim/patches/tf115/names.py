"""TensorFlow 2's names on TensorFlow 1.15. docs/backfills.md lists them."""

import importlib
import sys
from typing import Any

from tfshim.patches.registry import patch
from tfshim.patches.tools import is_tf1

# `from tensorflow.keras.utils import x` runs that module again, and its copy then replaces `tf.keras.utils`.
_KERAS_MODULES = [
    f"{root}.keras.{name}"
    for root in ("tensorflow", "tensorflow.compat.v1", "tensorflow.compat.v2")
    for name in (
        *("activations", "initializers", "losses", "metrics"),
        *("optimizers", "optimizers.schedules", "regularizers", "utils"),
    )
]


def _fill_from(*modules: str) -> bool:
    if not is_tf1(sys.modules["tensorflow"]):
        return False
    from tfshim.patches.tf115._filling import fill

    tables = [importlib.import_module(f"{__package__}.{module}").NAMES for module in modules]
    return fill({name: value for table in tables for name, value in table.items()})


@patch("tf115.runtime", "tensorflow")
def runtime_names(_tf: Any) -> bool:
    """Adds TensorFlow 2's names for devices, tracing, datasets and random generators to TensorFlow 1.15.

    Among them are `tf.config.list_physical_devices`, `tf.data.AUTOTUNE` and `tf.random.set_seed`.
    """
    return _fill_from("_runtime")


@patch("tf115.ops", "tensorflow")
def op_names(_tf: Any) -> bool:
    """Adds TensorFlow 2's newer operations to TensorFlow 1.15, built from the older ones.

    Among them are `tf.nn.gelu`, `tf.math.erfinv` and the stateless random functions of `tf.image`.
    """
    return _fill_from("_maths", "_images")


@patch("tf115.keras", "tensorflow", *_KERAS_MODULES)
def keras_names(_module: Any) -> bool:
    """Adds the Keras names of TensorFlow 2 to TensorFlow 1.15.

    These are the classes of `tf.losses`, `tf.metrics`, `tf.initializers` and `tf.optimizers`,
    `register_keras_serializable`, the `gelu` and `swish` activations, and `optimizers.legacy`.
    """
    return _fill_from("_losses", "_metrics", "_keras")
