"""Reads one array in NumPy's format, without trusting the size that its header claims."""

from typing import IO, Any, Callable

import numpy as np

# Deflate cannot pack bytes more tightly than this.
BEST_DEFLATE_RATIO = 1032


def read_array(open_stream: Callable[[], IO[bytes]], most_bytes: int) -> np.ndarray:
    """NumPy allocates what the header says before it reads. Raises ValueError if that cannot be there."""
    formats: Any = np.lib.format
    with open_stream() as stream:
        is_first = formats.read_magic(stream) == (1, 0)
        shape, _, dtype = (formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0)(
            stream
        )
    size = max(1, dtype.itemsize)
    for length in shape:
        size *= length
    if not 0 <= size <= most_bytes:
        raise ValueError("a header claims the shape {}, which the file is too small to hold".format(shape))
    with open_stream() as stream:
        return np.asarray(formats.read_array(stream, allow_pickle=False))
