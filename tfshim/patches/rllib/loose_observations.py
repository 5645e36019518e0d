"""Observations that are lists, or the arrays of objects that NumPy made of `[place, np.array([speed])]`."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap_once


def _with_numbers(original: Callable[..., Any], preprocessor: Any, observation: Any, *args: Any) -> Any:
    import numpy as np

    if isinstance(observation, np.ndarray) and observation.dtype == object:
        cells = [np.ravel(cell) for cell in observation.flat]
        if all(cell.size == 1 and cell.dtype.kind in "biuf" for cell in cells):
            observation = np.array(cells).reshape(observation.shape)
    return original(preprocessor, observation, *args)


def _write(original: Callable[..., Any], preprocessor: Any, observation: Any, *args: Any) -> Any:
    import numpy as np

    return _with_numbers(original, preprocessor, np.asarray(observation), *args)


@patch("rllib.loose_observations", "ray.rllib.models.preprocessors", mode="tf2")
@patch("rllib.loose_observations", "ray.rllib.models.preprocessors", changed_in=(2, 0))
def loose_observations(module: Any) -> bool:
    """Makes numbers of an observation that is an array of objects, as feeding it to a placeholder did.

    A part of a `Dict` or `Tuple` observation may be a list, which RLlib refuses on NumPy 2.
    """
    cls = module.NoPreprocessor
    return wrap_once(cls, "transform", _with_numbers) and wrap_once(cls, "write", _write)
