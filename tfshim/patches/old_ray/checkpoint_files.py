"""A checkpoint that is named by its file, as `tfshim.eager.trainers.save_checkpoint` gives one."""

import os
import pickle
from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap

_EXPERIMENT = "ray.tune.experiment.experiment"


def _is_file(path: Any) -> bool:
    return isinstance(path, (str, os.PathLike)) and os.path.isfile(path)


def _folder_of(path: Any) -> Any:
    """The checkpoint's folder, for a file that still lies in it. Anything else as it is."""
    if not _is_file(path) or not os.path.basename(path).startswith("checkpoint-"):
        return path
    folder = os.path.dirname(os.path.abspath(path))
    return folder if os.path.exists(os.path.join(folder, "rllib_checkpoint.json")) else path


def _restore(
    original: Callable[..., Any], algorithm: Any, checkpoint_path: Any, *args: Any, **kwargs: Any
) -> Any:
    path = _folder_of(checkpoint_path)
    if not _is_file(path):
        return original(algorithm, path, *args, **kwargs)
    with open(path, "rb") as file:
        return algorithm.__setstate__(pickle.load(file))


def _new_experiment(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    original(*args, **dict(kwargs, restore=_folder_of(kwargs.get("restore"))))


@patch("old_ray.checkpoint_files", "ray.rllib.algorithms.algorithm", _EXPERIMENT, changed_in=(2, 0))
def checkpoint_files(module: Any) -> bool:
    """Lets `restore()` and Tune's `restore=` take the file of a checkpoint, which `save()` used to return."""
    if module.__name__ == _EXPERIMENT:
        wrap(module.Experiment, "__init__", _new_experiment)
    else:
        wrap(module.Algorithm, "restore", _restore)
    return True
