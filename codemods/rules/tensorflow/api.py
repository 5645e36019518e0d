"""Only the old lifter still reads this."""

from tfshim.tables.tensorflow_api import words

__all__ = ["words"]
