"""Observations that are arrays of objects, as NumPy made of `[position, np.array([speed])]`."""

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


@patch("rllib.object_observations", "ray.rllib.models.preprocessors", mode="tf2")
@patch("rllib.object_observations", "ray.rllib.models.preprocessors", changed_in=(2, 0))
def object_observations(module: Any) -> bool:
    """Makes numbers of an observation that is an array of objects, as feeding it to a placeholder did."""
    wrapped = [wrap_once(module.NoPreprocessor, name, _with_numbers) for name in ("transform", "write")]
    return any(wrapped)
