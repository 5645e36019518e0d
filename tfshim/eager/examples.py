"""Made-up inputs for a rehearsal, of a size that the code accepts."""

import re
from typing import Any, Callable, Optional

import tensorflow as tf

# What made-up inputs can cause in code that is right: a reshape that does not fit, a singular matrix.
_MISFITS = (tf.errors.OpError, ValueError, IndexError, ArithmeticError)
_MAX_ATTEMPTS = 8
_MAX_SIZE = 10_000


def example(spec: Any, size: int = 2) -> Any:
    """Zeros that fit a spec, with `size` where it leaves one open."""
    is_sparse = isinstance(spec, tf.SparseTensorSpec)
    # What is fed without a shape is mostly a rate or a flag, or else a sparse matrix.
    sizes = ([None, None] if is_sparse else []) if spec.shape.rank is None else spec.shape.as_list()
    shape = [size if known is None else known for known in sizes]
    if is_sparse:
        return tf.SparseTensor(tf.zeros([1, len(shape)], tf.int64), tf.zeros([1], spec.dtype), shape)
    return tf.zeros(shape, spec.dtype)


def fitting_size(
    attempt: Callable[[int], Any], first: int = 2, attempts: int = _MAX_ATTEMPTS
) -> Optional[int]:
    """The first size with which `attempt` does not raise. An error's own numbers are the next guesses."""
    sizes = [first]
    for size in sizes:
        try:
            attempt(size)
        except _MISFITS as error:
            guesses = dict.fromkeys([*map(int, re.findall(r"\b\d+\b", str(error))), 1])
            sizes += [guess for guess in guesses if 0 < guess < _MAX_SIZE and guess not in sizes]
            del sizes[attempts:]
        else:
            return size
    return None
