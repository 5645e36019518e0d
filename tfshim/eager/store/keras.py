"""What programs did with the Keras backend's graph: `K.function`, `get_updates`, and a fed `training`."""

import functools
from typing import Any, Callable, Iterable, List, Optional, Sequence

import tensorflow as tf

from tfshim.eager.store.building import trace
from tfshim.eager.store.functions import Function
from tfshim.eager.store.keras_steps import STEPS
from tfshim.eager.variables import tf_variables


def keras_function(
    inputs: Any, outputs: Any, updates: Optional[Iterable[Any]] = None, name: Optional[str] = None
) -> Callable[[Any], Any]:
    """A function from a list of arrays to `outputs`. An update is an operation or (variable, value)."""
    effects = trace(lambda: [tf.compat.v1.assign(*u) if isinstance(u, tuple) else u for u in updates or []])
    flat = tf.nest.flatten(inputs)
    function = Function((outputs, trace(lambda: tf.group(effects))), {"inputs": flat})
    return lambda values: function(_one_for_each(flat, values))[0]


def _one_for_each(inputs: List[Any], values: Any) -> Sequence[Any]:
    """`tf.keras` took any nest of arrays. Keras itself took a list, of arrays or of lists of numbers."""
    if isinstance(values, (list, tuple)) and len(values) >= len(inputs):
        return values
    flat: List[Any] = tf.nest.flatten(values)
    is_short_list = isinstance(values, (list, tuple)) and len(flat) != len(inputs)
    return list(values) if is_short_list else flat


def keras_by_phase(layer: Any) -> Callable[..., Any]:
    """`layer`, for a call whose `training` is a tensor. Keras 3 takes only a Python value there."""

    def call(*args: Any, training: Any, **kwargs: Any) -> Any:
        in_phase = functools.partial(layer, *args, **kwargs)
        is_keras_3 = not hasattr(tf.keras.layers.Layer, "get_input_at")
        if not is_keras_3 or not tf.is_tensor(training):
            return in_phase(training=training)
        is_training = tf.cast(training, tf.bool)
        return tf.cond(is_training, lambda: in_phase(training=True), lambda: in_phase(training=False))

    return call


def keras_updates(optimizer: Any, loss: Any, params: Iterable[Any]) -> List[Any]:
    """One step of a Keras optimizer on `loss`, by Keras 2's formulas: Keras 3 has moved RMSprop's epsilon."""
    kind = type(optimizer).__name__
    with tf.init_scope():
        config = optimizer.get_config()
    if kind not in STEPS or config.get("weight_decay") or config.get("use_ema"):
        raise NotImplementedError(f"keras_updates does not support {kind} with {config}")
    params = tf_variables(params)
    gradients = tf.gradients(loss, params)
    if any(gradient is None for gradient in gradients):
        raise ValueError("The loss has no gradient for some of the weights")
    gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
    if config.get("clipnorm") or config.get("global_clipnorm"):
        gradients, _ = tf.clip_by_global_norm(gradients, config.get("clipnorm") or config["global_clipnorm"])
    if config.get("clipvalue"):
        gradients = [tf.clip_by_value(g, -config["clipvalue"], config["clipvalue"]) for g in gradients]

    # Keras counted steps for each optimizer, however many losses it served.
    if not hasattr(optimizer, "_tfshim_steps"):
        vars(optimizer)["_tfshim_steps"] = tf.Variable(0.0, trainable=False, name=kind + "/iterations")
    steps = tf.identity(optimizer._tfshim_steps)
    decay = 0.0 if kind == "Nadam" else config.get("decay", 0.0)  # Nadam's is that of its momentum
    rate = tf.convert_to_tensor(optimizer.learning_rate) / (1.0 + decay * steps)
    changes = [(optimizer._tfshim_steps, steps + 1.0)]
    for param, gradient in zip(params, gradients):
        delta, slots = STEPS[kind](config, param, gradient, rate, steps + 1.0)
        constraint = param.constraint or tf.identity
        changes += [*slots, (param, constraint(param + delta))]
    return [variable.assign(value, read_value=False) for variable, value in changes]
