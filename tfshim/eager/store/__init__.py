"""Variables by name, for code that builds its network in scopes, loops and helpers."""

import tensorflow as tf

from tfshim.eager.store.averages import ExponentialMovingAverage
from tfshim.eager.store.building import OptionalSpec, set_random_seed, tensor_for, trace
from tfshim.eager.store.collected import (
    add_to_collection,
    add_to_collections,
    add_update,
    apply_updates,
    get_collection,
    get_collection_ref,
    global_variables,
    is_tracing,
    local_variables,
    trainable_variables,
)
from tfshim.eager.store.creator import collect_all_variables
from tfshim.eager.store.exports import load_saved_model, loaded_tensor, simple_save
from tfshim.eager.store.functions import function
from tfshim.eager.store.initializing import Initializer, initialize, load
from tfshim.eager.store.iterators import iterator
from tfshim.eager.store.keras import keras_function, keras_updates, tf_variables
from tfshim.eager.store.scope import AUTO_REUSE, VariableScope
from tfshim.eager.store.scoping import (
    get_name_scope,
    get_variable_scope,
    make_template,
    name_scope,
    unique_scope_name,
    variable_scope,
)
from tfshim.eager.store.state import Store, current, is_entered, reset
from tfshim.eager.store.variables import get_global_step, get_or_create_global_step, get_variable, variable

# They keep their counts in local variables, and work only under `trace`.
metrics = tf.compat.v1.metrics

__all__ = [
    "AUTO_REUSE",
    "ExponentialMovingAverage",
    "Initializer",
    "OptionalSpec",
    "Store",
    "make_template",
    "metrics",
    "collect_all_variables",
    "load_saved_model",
    "loaded_tensor",
    "simple_save",
    "iterator",
    "load",
    "tensor_for",
    "VariableScope",
    "add_to_collection",
    "add_to_collections",
    "add_update",
    "apply_updates",
    "current",
    "function",
    "get_collection",
    "get_collection_ref",
    "get_global_step",
    "get_name_scope",
    "get_or_create_global_step",
    "get_variable",
    "get_variable_scope",
    "global_variables",
    "initialize",
    "is_entered",
    "is_tracing",
    "keras_function",
    "keras_updates",
    "local_variables",
    "name_scope",
    "reset",
    "set_random_seed",
    "tf_variables",
    "trace",
    "trainable_variables",
    "unique_scope_name",
    "variable",
    "variable_scope",
]
