"""What programs did with the Keras backend's graph: `K.function` and `optimizer.get_updates`."""

from typing import Any, Callable, Iterable, List, Optional, Sequence

import tensorflow as tf

from tfshim.eager.store.building import trace
from tfshim.eager.store.functions import Function
from tfshim.eager.store.keras_steps import STEPS
from tfshim.eager.variables import tf_variables


def keras_function(
    inputs: Sequence[Any], outputs: Any, updates: Optional[Iterable[Any]] = None, name: Optional[str] = None
) -> Callable[[Sequence[Any]], Any]:
    """A function from a list of arrays to `outputs`. An update is an operation or (variable, value)."""
    effects = trace(lambda: [tf.compat.v1.assign(*u) if isinstance(u, tuple) else u for u in updates or []])
    function = Function((outputs, trace(lambda: tf.group(effects))), {"inputs": list(inputs)})
    return lambda values: function(values)[0]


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
