"""Newer mathematical operations, built from the ones that 1.15 has. All of them have gradients."""

import math
from typing import Any, Callable, Dict, Optional, Tuple

import tensorflow as tf
from tensorflow.python.ops.distributions import special_math

_SQRT_2 = math.sqrt(2)


def gelu(features: Any, approximate: bool = False, name: Optional[str] = None) -> Any:
    x = tf.convert_to_tensor(features)
    if approximate:
        step = tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    else:
        step = tf.math.erf(x / _SQRT_2)
    return tf.multiply(0.5 * x, 1 + step, name)


def silu(features: Any, beta: Any = 1.0) -> Any:
    x = tf.convert_to_tensor(features)
    return x * tf.sigmoid(tf.cast(beta, x.dtype) * x)


def ndtri(x: Any, name: Optional[str] = None) -> Any:
    return special_math.ndtri(x, name or "ndtri")


def erfinv(x: Any, name: Optional[str] = None) -> Any:
    return ndtri(0.5 * tf.convert_to_tensor(x) + 0.5, name) / _SQRT_2


def erfcinv(x: Any, name: Optional[str] = None) -> Any:
    return -ndtri(0.5 * tf.convert_to_tensor(x), name) / _SQRT_2


def xlog1py(x: Any, y: Any, name: Optional[str] = None) -> Any:
    x = tf.convert_to_tensor(x)
    y = tf.convert_to_tensor(y, x.dtype)
    # Where x is 0 the result is 0 even if the logarithm is not finite.
    return tf.multiply(x, tf.math.log1p(tf.compat.v2.where(tf.equal(x, 0), tf.zeros_like(y), y)), name)


def _triangles(lower_upper: Any) -> Tuple[Any, Any]:
    ones = tf.ones_like(tf.linalg.diag_part(lower_upper))
    lower = tf.linalg.set_diag(tf.linalg.band_part(lower_upper, -1, 0), ones)
    return lower, tf.linalg.band_part(lower_upper, 0, -1)


def _permutation(perm: Any, like: Any) -> Any:
    return tf.one_hot(perm, tf.shape(like)[-1], dtype=like.dtype)


def lu_reconstruct(
    lower_upper: Any, perm: Any, validate_args: bool = False, name: Optional[str] = None
) -> Any:
    lower, upper = _triangles(lower_upper)
    return tf.matmul(_permutation(perm, lower), lower @ upper, transpose_a=True, name=name)


def lu_solve(
    lower_upper: Any, perm: Any, rhs: Any, validate_args: bool = False, name: Optional[str] = None
) -> Any:
    lower, upper = _triangles(lower_upper)
    permuted = tf.matmul(_permutation(perm, lower), tf.convert_to_tensor(rhs, lower.dtype))
    batch = tf.zeros_like(permuted[..., :1])  # The solver of 1.15 does not broadcast.
    halfway = tf.linalg.triangular_solve(lower + batch, permuted)
    return tf.linalg.triangular_solve(upper + batch, halfway, lower=False, name=name)


def lu_matrix_inverse(
    lower_upper: Any, perm: Any, validate_args: bool = False, name: Optional[str] = None
) -> Any:
    lower_upper = tf.convert_to_tensor(lower_upper)
    return lu_solve(lower_upper, perm, tf.eye(tf.shape(lower_upper)[-1], dtype=lower_upper.dtype), name=name)


def kaiser_window(
    window_length: Any, beta: Any = 12.0, dtype: Any = tf.float32, name: Optional[str] = None
) -> Any:
    radius = (tf.cast(window_length, dtype) - 1) / 2
    offset = tf.math.divide_no_nan(tf.cast(tf.range(window_length), dtype) - radius, radius)
    beta = tf.cast(beta, dtype)
    argument = beta * tf.sqrt(1 - offset**2)
    # The scaled Bessel function does not overflow.
    return tf.multiply(tf.exp(argument - beta), tf.math.bessel_i0e(argument) / tf.math.bessel_i0e(beta), name)


def kaiser_bessel_derived_window(
    window_length: Any, beta: Any = 12.0, dtype: Any = tf.float32, name: Optional[str] = None
) -> Any:
    sums = tf.cumsum(kaiser_window(window_length // 2 + 1, beta, dtype))
    rising = tf.sqrt(sums[:-1] / sums[-1])
    return tf.concat([rising, rising[::-1]], 0, name or "concat")


def vorbis_window(window_length: Any, dtype: Any = tf.float32, name: Optional[str] = None) -> Any:
    position = (tf.cast(tf.range(window_length), dtype) + 0.5) / tf.cast(window_length, dtype)
    return tf.sin(math.pi / 2 * tf.sin(math.pi * position) ** 2, name)


def _scattering(reduce_segments: Callable[..., Any], combine: Callable[..., Any]) -> Callable[..., Any]:
    def scatter(tensor: Any, indices: Any, updates: Any, name: Optional[str] = None) -> Any:
        tensor, indices = tf.convert_to_tensor(tensor), tf.cast(indices, tf.int32)
        depth = tf.shape(indices)[-1]
        indexed = tf.shape(tensor)[:depth]
        count = tf.reduce_prod(indexed)
        # Looking the positions up, unlike computing them, rejects an index that is out of range.
        segments = tf.gather_nd(tf.reshape(tf.range(count), indexed), indices)
        extremes = reduce_segments(tf.convert_to_tensor(updates, tensor.dtype), segments, count)
        is_hit = tf.math.unsorted_segment_sum(tf.ones_like(segments), segments, count) > 0
        rows = tf.reshape(tensor, tf.shape(extremes))
        result = tf.reshape(tf.compat.v1.where(is_hit, combine(rows, extremes), rows), tf.shape(tensor), name)
        result.set_shape(tensor.shape)
        return result

    return scatter


def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    sparse = [item for item in tf.nest.flatten([args, kwargs]) if isinstance(item, tf.SparseTensor)]
    if not sparse:
        raise ValueError("map_values needs a SparseTensor among its arguments.")
    first = sparse[0]
    checks = [tf.debugging.assert_equal(first.indices, other.indices) for other in sparse[1:]]
    checks += [tf.debugging.assert_equal(first.dense_shape, other.dense_shape) for other in sparse[1:]]
    args, kwargs = tf.nest.map_structure(
        lambda item: item.values if isinstance(item, tf.SparseTensor) else item, (args, kwargs)
    )
    with tf.control_dependencies([check for check in checks if check is not None]):
        return tf.SparseTensor(first.indices, op(*args, **kwargs), first.dense_shape)


NAMES: Dict[str, Any] = {
    "linalg.lu_matrix_inverse": lu_matrix_inverse,
    "linalg.lu_reconstruct": lu_reconstruct,
    "linalg.lu_solve": lu_solve,
    "math.erfcinv": erfcinv,
    "math.erfinv": erfinv,
    "math.ndtri": ndtri,
    "math.xlog1py": xlog1py,
    "nn.gelu": gelu,
    "nn.silu": silu,
    "signal.kaiser_bessel_derived_window": kaiser_bessel_derived_window,
    "signal.kaiser_window": kaiser_window,
    "signal.vorbis_window": vorbis_window,
    "sparse.map_values": map_values,
    "tensor_scatter_nd_max": _scattering(tf.math.unsorted_segment_max, tf.maximum),
    "tensor_scatter_nd_min": _scattering(tf.math.unsorted_segment_min, tf.minimum),
}
