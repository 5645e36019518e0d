"""A checkpoint that is named by its file, as `tfshim.eager.trainers.save_checkpoint` gives one."""

import os
import pickle
import re
from typing import Any, Callable, List

from tfshim.eager.trainers import NATIVE_FOLDER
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
    if _old_files(folder) != [os.path.abspath(path)]:
        return path
    native = os.path.join(folder, NATIVE_FOLDER)
    return native if _is_ray_2s(native) else folder


def _is_ray_2s(folder: Any) -> bool:
    return os.path.exists(os.path.join(folder, "rllib_checkpoint.json"))


def _old_files(folder: Any) -> List[str]:
    names = (name for name in os.listdir(folder) if re.fullmatch(r"checkpoint-\d+", name))
    return [os.path.join(folder, name) for name in names]


def _load(original: Callable[..., Any], algorithm: Any, folder: Any) -> Any:
    is_old = isinstance(folder, str) and os.path.isdir(folder) and not _is_ray_2s(folder)
    files = _old_files(folder) if is_old else []
    if len(files) != 1:
        return original(algorithm, folder)
    from tfshim import weights

    return weights.restore(algorithm, files[0])


def _restore(
    original: Callable[..., Any], algorithm: Any, checkpoint_path: Any, *args: Any, **kwargs: Any
) -> Any:
    path = _folder_of(checkpoint_path)
    if not _is_file(path):
        return original(algorithm, path, *args, **kwargs)
    with open(path, "rb") as file:  # a copy of the file alone
        return algorithm.__setstate__(pickle.load(file))


def _new_experiment(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    original(*args, **dict(kwargs, restore=_folder_of(kwargs.get("restore"))))


@patch("old_ray.checkpoint_files", "ray.rllib.algorithms.algorithm", _EXPERIMENT, changed_in=(2, 0))
def checkpoint_files(module: Any) -> bool:
    """Lets `restore()` and Tune's `restore=` take the file of a checkpoint, which `save()` used to return.

    That may be one that the old Ray wrote: `tfshim.weights.restore` then reads it.
    """
    if module.__name__ == _EXPERIMENT:
        wrap(module.Experiment, "__init__", _new_experiment)
    else:
        wrap(module.Algorithm, "restore", _restore)
        wrap(module.Algorithm, "load_checkpoint", _load)
    return True
