"""Finds the checkpoint that a path means, and reads it in its format."""

import os
import re
from pathlib import Path
from typing import Any

from tfshim.weights import npz_format, rllib_format, saver_format
from tfshim.weights.checkpoint import Checkpoint, WeightsError, listing

_SAVER_PART = re.compile(r"\.(index|meta|data-\d{5}-of-\d{5})$")


def read(path: Any) -> Checkpoint:
    """Reads an RLlib checkpoint, a Saver's or an .npz, without Ray or TensorFlow.

    `path` is the checkpoint's file, folder or prefix, or a folder that holds only one checkpoint.
    """
    try:
        return _read(Path(os.path.expanduser(os.fspath(path))))
    except (WeightsError, OSError) as error:
        raise WeightsError("cannot read {}: {}".format(path, error)) from None
    except MemoryError:
        raise WeightsError("cannot read {}: its arrays do not fit in memory".format(path)) from None


def _read(path: Path) -> Checkpoint:
    if path.is_dir():
        return _read_folder(path)
    prefix = _SAVER_PART.sub("", str(path))
    if saver_format.is_prefix(prefix):
        return saver_format.read(prefix)
    if not path.exists():
        raise WeightsError("there is no such file, folder or Saver prefix")
    if not path.is_file():
        raise WeightsError("it is not a regular file")
    if path.name in (rllib_format.ALGORITHM_STATE, "rllib_checkpoint.json"):
        return rllib_format.read_folder(path.parent)
    if path.suffix == ".tune_metadata":
        return rllib_format.read_file(path.with_suffix(""))
    with path.open("rb") as stream:
        head = stream.read(2)
        stream.seek(max(0, path.stat().st_size - len(saver_format.TABLE_MAGIC)))
        if stream.read() == saver_format.TABLE_MAGIC:
            raise WeightsError("it has the Saver format of TensorFlow 0.11; restore and save it once in 1.x")
    return npz_format.read(path) if head == b"PK" else rllib_format.read_file(path)


def _read_folder(folder: Path) -> Checkpoint:
    markers = (rllib_format.ALGORITHM_STATE, rllib_format.POLICY_STATE, "rllib_checkpoint.json")
    if any((folder / marker).is_file() for marker in markers):
        return rllib_format.read_folder(folder)
    latest = saver_format.latest_prefix(folder)
    return _read(_only_checkpoint(folder)) if latest is None else saver_format.read(latest)


def _only_checkpoint(folder: Path) -> Path:
    found = [path for path in sorted(folder.iterdir()) if _looks_like_checkpoint(path)]
    if len(found) > 1:
        raise WeightsError("it holds several checkpoints; name one of: " + listing(p.name for p in found))
    if found:
        return found[0]
    if not (folder / "saved_model.pb").is_file():
        raise WeightsError("the folder holds no checkpoint")
    return folder / "variables"


def _looks_like_checkpoint(path: Path) -> bool:
    return path.name.endswith(".index") or re.fullmatch(r"checkpoint[-_]\d+", path.name) is not None
