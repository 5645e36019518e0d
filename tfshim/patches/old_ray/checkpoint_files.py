"""A checkpoint that is named by its file, as `tfshim.eager.trainers.save_checkpoint` gives one."""

import os
import pickle
import re
from pathlib import Path, PurePath
from typing import Any, Callable, Optional

from tfshim.eager.trainers import NATIVE_FOLDER, folder_name, old_files, write_file
from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap

_EXPERIMENT = "ray.tune.experiment.experiment"


def _is_file(path: Any) -> bool:
    """Tune's `Checkpoint` is path-like too, but only to raise an error."""
    return isinstance(path, (str, PurePath)) and os.path.isfile(path)


def _folder_of(path: Any) -> Any:
    """The checkpoint's folder, for a file that lies in it or would have. Anything else as it is."""
    if isinstance(path, (str, PurePath)) and not os.path.exists(path):
        return _written_by_tune(Path(path)) or path
    if not _is_file(path) or not os.path.basename(path).startswith("checkpoint-"):
        return path
    folder = os.path.dirname(os.path.abspath(path))
    if old_files(folder) != [os.path.abspath(path)]:
        return path
    native = os.path.join(folder, NATIVE_FOLDER)
    return native if _is_ray_2s(native) else folder


def _written_by_tune(old: Path) -> Optional[str]:
    """Where `checkpoint_7/checkpoint-7` is now, whatever number its folder has."""
    iteration = re.fullmatch(r"checkpoint-(\d+)", old.name)
    if not iteration:
        return None
    for state in sorted(old.parent.parent.glob("checkpoint_*/**/algorithm_state.pkl")):
        if pickle.loads(state.read_bytes()).get("training_iteration") == int(iteration.group(1)):
            return str(state.parent)
    return None


def _is_ray_2s(folder: Any) -> bool:
    return os.path.exists(os.path.join(folder, "rllib_checkpoint.json"))


def _save(original: Callable[..., Any], algorithm: Any, checkpoint_dir: str) -> Any:
    """Tune's checkpoints get the layout of `save_checkpoint`, which itself comes here for Ray's own form."""
    if not getattr(algorithm, "_storage", None) or os.path.basename(checkpoint_dir) == NATIVE_FOLDER:
        return original(algorithm, checkpoint_dir)
    native = os.path.join(checkpoint_dir, NATIVE_FOLDER)
    os.makedirs(native, exist_ok=True)
    original(algorithm, native)
    write_file(algorithm, checkpoint_dir)
    return None


def _load(original: Callable[..., Any], algorithm: Any, folder: Any) -> Any:
    if isinstance(folder, str) and _is_ray_2s(os.path.join(folder, NATIVE_FOLDER)):
        return original(algorithm, os.path.join(folder, NATIVE_FOLDER))
    is_old = isinstance(folder, str) and os.path.isdir(folder) and not _is_ray_2s(folder)
    files = old_files(folder) if is_old else []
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

    That may be one that the old Ray wrote: `tfshim.weights.restore` then reads it. Tune's checkpoints have
    such a file again, and Ray's own form beside it in the folder `algorithm`, so they take twice the room.
    """
    if module.__name__ == _EXPERIMENT:
        wrap(module.Experiment, "__init__", _new_experiment)
    else:
        wrap(module.Algorithm, "restore", _restore)
        wrap(module.Algorithm, "save_checkpoint", _save)
        wrap(module.Algorithm, "load_checkpoint", _load)
    return True


def _next_number(original: Callable[..., None], storage: Any, metrics: Any) -> None:
    original(storage, metrics)
    # Never a number twice: Tune deletes the folder of a checkpoint that it no longer keeps.
    storage.current_checkpoint_index = max(
        storage.current_checkpoint_index, metrics.get("training_iteration", 0)
    )


@patch("old_ray.checkpoint_files", "ray.train._internal.storage", changed_in=(2, 7))
def numbered_by_iteration(module: Any) -> bool:
    """Tune numbers a checkpoint's folder by its iteration. Since Ray 2.7 it counts them from 0."""
    wrap(module.StorageContext, "_update_checkpoint_index", _next_number)
    module.StorageContext._make_checkpoint_dir_name = staticmethod(folder_name)
    return True


def _make_folder(
    original: Callable[..., Any], checkpoint_dir: str, index: Any, *args: Any, **kwargs: Any
) -> Any:
    return original(checkpoint_dir, str(index), *args, **kwargs)


@patch("old_ray.checkpoint_files", "ray.tune.utils.trainable", changed_in=(1, 3))
def _on_ray_1(module: Any) -> bool:
    """The number in a folder's name has no leading zeros, as before Ray 1.3."""
    wrap(module.TrainableUtil, "make_checkpoint_dir", _make_folder)
    return True
