"""Variables by name, for code that builds its network in scopes, loops and helpers."""

import tensorflow as tf

from tfshim.eager.store.arguments import inputs_named, name_of
from tfshim.eager.store.averages import ExponentialMovingAverage, assign_moving_average
from tfshim.eager.store.building import (
    OptionalSpec,
    gradient_override_map,
    set_random_seed,
    tensor_for,
    trace,
)
from tfshim.eager.store.collected import (
    add_penalty,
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
from tfshim.eager.store.initializing import Initializer, initialize, load, restart
from tfshim.eager.store.iterators import iterator, iterator_for
from tfshim.eager.store.keras import keras_by_phase, keras_function, keras_updates
from tfshim.eager.store.scoping import (
    get_name_scope,
    get_variable_scope,
    make_template,
    name_scope,
    unique_scope_name,
    variable_scope,
)
from tfshim.eager.store.state import AUTO_REUSE, Store, VariableScope, current, is_entered, reset
from tfshim.eager.store.variables import get_global_step, get_or_create_global_step, get_variable, variable
from tfshim.eager.variables import tf_variables

# They keep their counts in local variables, and work only under `trace`.
metrics = tf.compat.v1.metrics

__all__ = [
    "AUTO_REUSE",
    "ExponentialMovingAverage",
    "Initializer",
    "OptionalSpec",
    "Store",
    "VariableScope",
    "add_penalty",
    "add_to_collection",
    "add_to_collections",
    "add_update",
    "apply_updates",
    "assign_moving_average",
    "collect_all_variables",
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
    "gradient_override_map",
    "initialize",
    "inputs_named",
    "is_entered",
    "is_tracing",
    "iterator",
    "iterator_for",
    "keras_by_phase",
    "keras_function",
    "keras_updates",
    "load",
    "load_saved_model",
    "loaded_tensor",
    "local_variables",
    "make_template",
    "metrics",
    "name_of",
    "name_scope",
    "reset",
    "restart",
    "set_random_seed",
    "simple_save",
    "tensor_for",
    "tf_variables",
    "trace",
    "trainable_variables",
    "unique_scope_name",
    "variable",
    "variable_scope",
]
