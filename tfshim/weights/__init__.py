"""Trained weights by name: read from old checkpoints, taken from and put into running policies.

Importing this needs NumPy, and neither Ray nor TensorFlow.
"""

from tfshim.weights.access import by_name, get
from tfshim.weights.checkpoint import WeightsError
from tfshim.weights.loading import load
from tfshim.weights.reading import read
from tfshim.weights.restoring import restore

__all__ = ["WeightsError", "by_name", "get", "load", "read", "restore"]
