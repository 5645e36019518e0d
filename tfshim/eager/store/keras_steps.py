"""Keras 2's update formulas. Each gives the change of one weight, and its slots with their new values."""

from typing import Any, Callable, Dict, List, Tuple

import tensorflow as tf

_Config = Dict[str, Any]
_Update = Tuple[Any, List[Tuple[Any, Any]]]


def _slot(param: Any, start: float = 0.0) -> Any:
    return tf.Variable(tf.constant(start, param.dtype, param.shape), trainable=False, name="slot")


def _average(param: Any, value: Any, keep: float) -> Tuple[Any, Any]:
    """A new slot, and its value after it has moved towards `value`."""
    slot = _slot(param)
    return slot, keep * slot + (1.0 - keep) * value


def _sgd(config: _Config, param: Any, gradient: Any, rate: Any, step: Any) -> _Update:
    moment = _slot(param)
    velocity = config["momentum"] * moment - rate * gradient
    delta = config["momentum"] * velocity - rate * gradient if config["nesterov"] else velocity
    return delta, [(moment, velocity)]


def _rmsprop(config: _Config, param: Any, gradient: Any, rate: Any, step: Any) -> _Update:
    slots = [_average(param, tf.square(gradient), config["rho"])]
    spread = slots[0][1]
    if config.get("centered"):
        slots.append(_average(param, gradient, config["rho"]))
        spread -= tf.square(slots[1][1])
    if not config.get("momentum"):
        return -rate * gradient / (tf.sqrt(spread) + config["epsilon"]), slots
    # With momentum Keras used a fused kernel, which has epsilon under the root.
    moment = _slot(param)
    velocity = config["momentum"] * moment - rate * gradient / tf.sqrt(spread + config["epsilon"])
    return velocity, [*slots, (moment, velocity)]


def _adagrad(config: _Config, param: Any, gradient: Any, rate: Any, step: Any) -> _Update:
    slot = _slot(param, config["initial_accumulator_value"])
    total = slot + tf.square(gradient)
    return -rate * gradient / (tf.sqrt(total) + config["epsilon"]), [(slot, total)]


def _adadelta(config: _Config, param: Any, gradient: Any, rate: Any, step: Any) -> _Update:
    rho, epsilon = config["rho"], config["epsilon"]
    squares, square = _average(param, tf.square(gradient), rho)
    moves = _slot(param)
    move = gradient * tf.sqrt(moves + epsilon) / tf.sqrt(square + epsilon)
    return -rate * move, [(squares, square), (moves, rho * moves + (1.0 - rho) * tf.square(move))]


def _adam(config: _Config, param: Any, gradient: Any, rate: Any, step: Any) -> _Update:
    beta_1, beta_2 = config["beta_1"], config["beta_2"]
    slots = [_average(param, gradient, beta_1), _average(param, tf.square(gradient), beta_2)]
    if config.get("amsgrad"):
        peak = _slot(param)
        slots.append((peak, tf.maximum(peak, slots[1][1])))
    corrected = rate * tf.sqrt(1.0 - tf.pow(beta_2, step)) / (1.0 - tf.pow(beta_1, step))
    return -corrected * slots[0][1] / (tf.sqrt(slots[-1][1]) + config["epsilon"]), slots


def _adamax(config: _Config, param: Any, gradient: Any, rate: Any, step: Any) -> _Update:
    means, mean = _average(param, gradient, config["beta_1"])
    peaks = _slot(param)
    peak = tf.maximum(config["beta_2"] * peaks, tf.abs(gradient))
    corrected = rate / (1.0 - tf.pow(config["beta_1"], step))
    return -corrected * mean / (peak + config["epsilon"]), [(means, mean), (peaks, peak)]


def _nadam(config: _Config, param: Any, gradient: Any, rate: Any, step: Any) -> _Update:
    decay = config.get("decay", 0.004)
    now, then = (config["beta_1"] * (1.0 - 0.5 * tf.pow(0.96, decay * at)) for at in (step, step + 1.0))
    means, mean = _average(param, gradient, config["beta_1"])
    squares, square = _average(param, tf.square(gradient), config["beta_2"])
    products = tf.Variable(1.0, trainable=False, name="slot")
    product = products * now
    ahead = (1.0 - now) * gradient / (1.0 - product) + then * mean / (1.0 - product * then)
    scale = tf.sqrt(square / (1.0 - tf.pow(config["beta_2"], step))) + config["epsilon"]
    return -rate * ahead / scale, [(means, mean), (squares, square), (products, product)]


STEPS: Dict[str, Callable[[_Config, Any, Any, Any, Any], _Update]] = {
    "SGD": _sgd,
    "RMSprop": _rmsprop,
    "Adagrad": _adagrad,
    "Adadelta": _adadelta,
    "Adam": _adam,
    "Adamax": _adamax,
    "Nadam": _nadam,
}
