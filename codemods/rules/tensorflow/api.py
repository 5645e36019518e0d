"""The former home of `tfshim.tables.tensorflow_api`, for its last readers."""

from tfshim.tables.tensorflow_api import V1, exists, is_removed, is_under, prefixes, words

__all__ = ["V1", "exists", "is_removed", "is_under", "prefixes", "words"]
