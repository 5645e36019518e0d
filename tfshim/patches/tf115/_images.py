"""The stateless random functions of `tf.image`: a seed gives the image that it gives on TensorFlow 2."""

from typing import Any, Dict, Optional

import tensorflow as tf


def _draw(seed: Any, low: Any, high: Any, limits: Any) -> Any:
    if not limits[0] <= low <= high <= limits[1]:
        raise ValueError(f"The range from {low} to {high} must rise, and stay within {limits}.")
    return tf.random.stateless_uniform([], seed, low, high)


_ANY = (-float("inf"), float("inf"))
_POSITIVE = (0, float("inf"))


def stateless_random_brightness(image: Any, max_delta: float, seed: Any) -> Any:
    return tf.image.adjust_brightness(image, _draw(seed, -max_delta, max_delta, _ANY))


def stateless_random_contrast(image: Any, lower: float, upper: float, seed: Any) -> Any:
    return tf.image.adjust_contrast(image, _draw(seed, lower, upper, _POSITIVE))


def stateless_random_hue(image: Any, max_delta: float, seed: Any) -> Any:
    return tf.image.adjust_hue(image, _draw(seed, -max_delta, max_delta, (-0.5, 0.5)))


def stateless_random_saturation(image: Any, lower: float, upper: float, seed: Any = None) -> Any:
    return tf.image.adjust_saturation(image, _draw(seed, lower, upper, _POSITIVE))


def stateless_random_crop(value: Any, size: Any, seed: Any, name: Optional[str] = None) -> Any:
    size = tf.convert_to_tensor(size, tf.int32)
    positions = tf.shape(value) - size + 1
    draws = tf.random.stateless_uniform(tf.shape(size), seed, 0, tf.int32.max, tf.int32)
    return tf.slice(value, draws % tf.maximum(positions, 1), size, name)


def _flip(image: Any, axis: int, seed: Any) -> Any:
    image = tf.convert_to_tensor(image)
    if image.shape.rank not in (3, 4):
        raise ValueError(f"An image must be known to have 3 or 4 axes, but its shape is {image.shape}.")
    draws = tf.random.stateless_uniform(tf.shape(image)[:-3], seed)
    # TensorFlow 2 flips a single image on a low draw, and an image of a batch on a high one.
    flips = draws < 0.5 if image.shape.rank == 3 else draws > 0.5
    flipped = tf.compat.v2.where(flips[..., None, None, None], tf.reverse(image, [axis]), image)
    flipped.set_shape(image.shape)
    return flipped


def stateless_random_flip_left_right(image: Any, seed: Any) -> Any:
    return _flip(image, -2, seed)


def stateless_random_flip_up_down(image: Any, seed: Any) -> Any:
    return _flip(image, -3, seed)


NAMES: Dict[str, Any] = {
    "image.resize_with_pad": tf.compat.v2.image.resize_with_pad,
    "io.encode_png": tf.image.encode_png,
    **{f"image.{name}": value for name, value in globals().items() if name.startswith("stateless_")},
}
