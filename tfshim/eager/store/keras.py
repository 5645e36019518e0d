"""What programs did with the Keras backend's graph: `K.function` and `optimizer.get_updates`."""

from typing import Any, Callable, Dict, Iterable, List, Optional, Sequence, Tuple

import tensorflow as tf

from tfshim.eager.store.building import trace
from tfshim.eager.store.functions import Function
from tfshim.eager.variables import tf_variables

_Step = Callable[[Dict[str, Any], Any, Any, Any, Any], Tuple[Any, List[Tuple[Any, Any]]]]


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
    unsupported = [key for key in ("centered", "amsgrad", "weight_decay", "use_ema") if config.get(key)]
    if kind not in _STEPS or unsupported or (kind == "RMSprop" and config.get("momentum")):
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
    rate = tf.convert_to_tensor(optimizer.learning_rate) / (1.0 + config.get("decay", 0.0) * steps)
    changes = [(optimizer._tfshim_steps, steps + 1.0)]
    for param, gradient in zip(params, gradients):
        delta, slots = _STEPS[kind](config, param, gradient, rate, steps + 1.0)
        constraint = param.constraint or tf.identity
        changes += [*slots, (param, constraint(param + delta))]
    return [variable.assign(value, read_value=False) for variable, value in changes]


def _slot(param: Any, start: float = 0.0) -> Any:
    return tf.Variable(tf.constant(start, param.dtype, param.shape), trainable=False, name="slot")


def _sgd(config: Dict[str, Any], param: Any, gradient: Any, rate: Any, step: Any) -> Any:
    moment = _slot(param)
    velocity = config["momentum"] * moment - rate * gradient
    delta = config["momentum"] * velocity - rate * gradient if config["nesterov"] else velocity
    return delta, [(moment, velocity)]


def _rmsprop(config: Dict[str, Any], param: Any, gradient: Any, rate: Any, step: Any) -> Any:
    average = _slot(param)
    square = config["rho"] * average + (1.0 - config["rho"]) * tf.square(gradient)
    return -rate * gradient / (tf.sqrt(square) + config["epsilon"]), [(average, square)]


def _adam(config: Dict[str, Any], param: Any, gradient: Any, rate: Any, step: Any) -> Any:
    beta_1, beta_2 = config["beta_1"], config["beta_2"]
    first, second = _slot(param), _slot(param)
    mean = beta_1 * first + (1.0 - beta_1) * gradient
    square = beta_2 * second + (1.0 - beta_2) * tf.square(gradient)
    corrected = rate * tf.sqrt(1.0 - tf.pow(beta_2, step)) / (1.0 - tf.pow(beta_1, step))
    return -corrected * mean / (tf.sqrt(square) + config["epsilon"]), [(first, mean), (second, square)]


_STEPS: Dict[str, _Step] = {"SGD": _sgd, "RMSprop": _rmsprop, "Adam": _adam}
