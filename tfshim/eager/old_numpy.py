"""What NumPy 1 did, where NumPy 1.24 or 2 raises or gives other numbers."""

import warnings
from typing import Any

import numpy as np


def widened(value: Any) -> Any:
    """A NumPy scalar in 64 bits, as arithmetic with a Python number made it. An array keeps its type."""
    if isinstance(value, np.floating):
        return np.float64(value)
    return np.int64(value) if isinstance(value, np.integer) and value.itemsize < 8 else value


def array(rows: Any) -> Any:
    """`np.array`, which made an array of objects from rows that mix arrays and numbers."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # NumPy 1.19 to 1.23 warn, and do the same.
            return np.array(rows)
    except ValueError:
        return np.array(rows, dtype=object)
