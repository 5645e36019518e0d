"""Devices, tracing, datasets and random generators: mostly things that 1.15 has under another name."""

import enum
import os
from typing import Any, Dict, Iterator

import tensorflow as tf
from tensorflow.python.data.ops import iterator_ops
from tensorflow.python.data.util import structure
from tensorflow.python.eager import context, def_function
from tensorflow.python.framework import errors_impl, ops
from tensorflow.python.training.tracking import tracking

from tfshim.patches.tf115._filling import namespace

_config = tf.config.experimental
_data = tf.data.experimental
_random = tf.random.experimental


class Algorithm(enum.IntEnum):
    PHILOX = 1
    THREEFRY = 2


def create_rng_state(seed: Any, alg: Any) -> Any:
    return _random.create_rng_state(seed, Algorithm[alg.upper()] if isinstance(alg, str) else alg)


def functions_run_eagerly() -> bool:
    return bool(def_function.RUN_FUNCTIONS_EAGERLY)


def get_current_name_scope() -> str:
    scope = context.context().scope_name if tf.executing_eagerly() else ops.get_name_scope()
    return str(scope or "").rstrip("/")


def disable_traceback_filtering() -> None:
    """TensorFlow 1.15 always shows whole tracebacks."""


def as_numpy_iterator(dataset: Any) -> Iterator[Any]:
    if not tf.executing_eagerly():
        raise RuntimeError("`as_numpy_iterator()` needs eager execution.")
    return (tf.nest.map_structure(lambda tensor: tensor.numpy(), element) for element in dataset)


def join(path: Any, *paths: Any) -> str:
    return str(os.path.join(os.fspath(path), *paths))


NAMES: Dict[str, Any] = {
    "autodiff": namespace("autodiff", GradientTape=tf.GradientTape),
    "config.LogicalDevice": context.LogicalDevice,
    "config.LogicalDeviceConfiguration": _config.VirtualDeviceConfiguration,
    "config.PhysicalDevice": context.PhysicalDevice,
    "config.experimental_functions_run_eagerly": functions_run_eagerly,
    "config.functions_run_eagerly": functions_run_eagerly,
    "config.get_logical_device_configuration": _config.get_virtual_device_configuration,
    "config.get_visible_devices": _config.get_visible_devices,
    "config.list_logical_devices": _config.list_logical_devices,
    "config.list_physical_devices": _config.list_physical_devices,
    "config.run_functions_eagerly": def_function.run_functions_eagerly,
    "config.set_logical_device_configuration": _config.set_virtual_device_configuration,
    "config.set_visible_devices": _config.set_visible_devices,
    "data.AUTOTUNE": _data.AUTOTUNE,
    "data.INFINITE_CARDINALITY": _data.INFINITE_CARDINALITY,
    "data.IteratorSpec": iterator_ops.IteratorSpec,
    "data.ThreadingOptions": _data.ThreadingOptions,
    "data.UNKNOWN_CARDINALITY": _data.UNKNOWN_CARDINALITY,
    "data.Dataset.as_numpy_iterator": as_numpy_iterator,
    "data.Dataset.cardinality": _data.cardinality,
    "debugging.disable_traceback_filtering": disable_traceback_filtering,
    "debugging.is_traceback_filtering_enabled": lambda: False,
    "errors.OperatorNotAllowedInGraphError": errors_impl.OperatorNotAllowedInGraphError,
    "feature_column.shared_embeddings": tf.compat.v2.feature_column.shared_embeddings,
    "get_current_name_scope": get_current_name_scope,
    "inside_function": ops.inside_function,
    "io.gfile.join": join,
    "nn.RNNCellDeviceWrapper": tf.compat.v2.nn.RNNCellDeviceWrapper,
    "nn.RNNCellDropoutWrapper": tf.compat.v2.nn.RNNCellDropoutWrapper,
    "nn.RNNCellResidualWrapper": tf.compat.v2.nn.RNNCellResidualWrapper,
    "random.Algorithm": Algorithm,
    "random.Generator": _random.Generator,
    "random.create_rng_state": create_rng_state,
    "random.get_global_generator": _random.get_global_generator,
    "random.set_global_generator": _random.set_global_generator,
    "random.set_seed": tf.compat.v2.random.set_seed,
    "saved_model.Asset": tracking.TrackableAsset,
    "type_spec_from_value": structure.type_spec_from_value,
}
