"""Puts the variables of `tf.Variable`, Keras layers and optimizers into the store, under TF1's names."""

import contextlib
import re
from typing import Any, Dict

import tensorflow as tf
from tensorflow.python.eager import context

from tfshim.eager.store import variables
from tfshim.eager.store.scoping import get_variable_scope
from tfshim.eager.store.state import current

_never_closed = contextlib.ExitStack()


def collect_all_variables() -> None:
    """From now on, the store also gets the variables that this thread makes outside a trace.

    TF1 collected the weights of a Keras model when it was built, for savers and optimizers to find.
    """
    _never_closed.enter_context(tf.variable_creator_scope(create_in_store))


def create_in_store(next_creator: Any, **arguments: Any) -> Any:
    is_nameless_counter = arguments.get("name") is None and tf.executing_eagerly()
    if is_nameless_counter or is_keras_bookkeeping(arguments):
        return next_creator(**arguments)
    return create_named(full_name(arguments), arguments)


def full_name(arguments: Dict[str, Any]) -> str:
    """The name that TF1 would have tried first."""
    name: str = arguments.get("name") or "Variable"
    if name.endswith("/"):
        # A slot. TensorFlow numbers them over the whole process; TF1 did so for each graph.
        return get_variable_scope().full_name(re.sub(r"(_\d+)?/$", "", name))
    return _name_scope() + name


def create_named(name: str, arguments: Dict[str, Any]) -> Any:
    options = {key: arguments[key] for key in ("constraint", "shape") if arguments.get(key) is not None}
    if arguments.get("validate_shape") is False:
        options["shape"] = tf.TensorShape(None)
    trainable = arguments.get("trainable")
    variable = variables.create(
        current().unique_name(name),
        arguments["initial_value"],
        trainable is None or trainable,
        arguments.get("dtype"),
        **options,
    )
    variables.collect(variable, arguments.get("collections"))
    return variable


def is_keras_bookkeeping(arguments: Dict[str, Any]) -> bool:
    """Later versions of Keras keep step counters, metrics and seeds in variables that TF1 did not have."""
    name = arguments.get("name")
    if name is None:
        return bool(arguments.get("aggregation") == tf.VariableAggregation.ONLY_FIRST_REPLICA)
    is_metric = arguments.get("synchronization") == tf.VariableSynchronization.ON_READ and name in (
        "total",
        "count",
    )
    return (is_metric and not arguments.get("collections")) or name == "seed_generator_state"


def _name_scope() -> str:
    if tf.executing_eagerly():
        return str(context.context().scope_name)
    scope = tf.compat.v1.get_default_graph().get_name_scope()
    return scope + "/" if scope else ""
