"""TensorFlow 1.15 with NumPy 1.20 or later."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import is_tf1, release, wrap


def _constant_if_small(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return original(*args, **kwargs)
    except NotImplementedError:
        return None  # the shape holds a tensor; older NumPy said so with a TypeError


@patch("tf115.numpy", "tensorflow")
def newer_numpy(tf: Any) -> bool:
    """Lets TensorFlow 1.15 build `tf.zeros` and `tf.ones` of a symbolic shape under NumPy 1.20 and later.

    Every LSTM does that for its first state, and fails with "Cannot convert a symbolic Tensor".
    """
    import numpy
    from tensorflow.python.ops import array_ops

    if not is_tf1(tf) or release(numpy.__version__) < (1, 20):
        return False
    wrap(array_ops, "_constant_if_small", _constant_if_small)
    return True
