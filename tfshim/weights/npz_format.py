"""The export format: a NumPy archive with one array for each name, and a manifest."""

import functools
import json
import os
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any, Dict

import numpy as np

from tfshim.weights import npy
from tfshim.weights.checkpoint import NO_POLICY, Arrays, Checkpoint, Moments, SavedPolicy, WeightsError

MANIFEST = "__tfshim__"
VERSION = 1
# zipfile takes a damaged header for encryption or an unknown method, which are RuntimeErrors.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, RuntimeError),
    *(ValueError, KeyError, TypeError, AttributeError, OverflowError),
)


def write(checkpoint: Checkpoint, path: Path) -> None:
    """Writes the archive whole or not at all."""
    arrays: Arrays = {}

    def add(policy_id: str, name: str, array: np.ndarray) -> str:
        scoped = policy_id == NO_POLICY or name.startswith(policy_id + "/")
        key = name if scoped else "{}/{}".format(policy_id, name)
        while key in arrays or key == MANIFEST:
            key += "'"
        arrays[key] = array
        return key

    policies = {
        policy_id: {
            "weights": [[name, add(policy_id, name, array)] for name, array in policy.weights.items()],
            "keyed_by": policy.keyed_by,
            "filter": [
                {
                    "pushes": moments.pushes,
                    "mean": add(policy_id, "filter/{}/mean".format(index), moments.mean),
                    "squares": add(policy_id, "filter/{}/squares".format(index), moments.squares),
                }
                for index, moments in enumerate(policy.moments or ())
            ],
            "unread": policy.unread or [],
            "hard_gates": policy.hard_gates,
        }
        for policy_id, policy in checkpoint.policies.items()
    }
    manifest = {
        "version": VERSION,
        "policies": policies,
        "ray_version": checkpoint.ray_version,
        "progress": checkpoint.progress,
    }
    arrays[MANIFEST] = np.array(json.dumps(manifest))
    partial = path.with_name(".{}.{}.partial".format(path.name, os.getpid()))
    try:
        with zipfile.ZipFile(str(partial), "w") as archive:
            for key, array in arrays.items():
                with archive.open(key + ".npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()


def read(path: Path) -> Checkpoint:
    """An export, or any archive of named arrays."""
    try:
        arrays = _arrays(path)
        if MANIFEST not in arrays:
            if not all(array.dtype.kind in "biufc" for array in arrays.values()):
                raise WeightsError("it is an archive, but not of numeric arrays")
            return Checkpoint(str(path), "NumPy archive", {NO_POLICY: SavedPolicy(arrays)})
        manifest = json.loads(arrays[MANIFEST].item())
        if manifest["version"] != VERSION:
            raise WeightsError("its format, version {}, needs a newer tfshim".format(manifest["version"]))
        policies = {policy_id: _policy(saved, arrays) for policy_id, saved in manifest["policies"].items()}
        return Checkpoint(str(path), "tfshim export", policies, manifest["ray_version"], manifest["progress"])
    except WeightsError:
        raise
    except _DAMAGE as error:
        raise WeightsError("it is cut short, or is no NumPy archive ({})".format(error)) from None


def _arrays(path: Path) -> Arrays:
    arrays, file_size = {}, path.stat().st_size
    with zipfile.ZipFile(str(path)) as archive:
        for member in archive.infolist():
            if not member.filename.endswith(".npy"):
                raise WeightsError("it is an archive, but not of numeric arrays")
            # The archive's directory may claim too much as well.
            ratio = 1 if member.compress_type == zipfile.ZIP_STORED else npy.BEST_DEFLATE_RATIO
            most = min(member.file_size, file_size * ratio)
            arrays[member.filename[: -len(".npy")]] = npy.read_array(
                functools.partial(archive.open, member), most
            )
    return arrays


def _policy(saved: Dict[str, Any], arrays: Arrays) -> SavedPolicy:
    return SavedPolicy(
        {name: arrays[key] for name, key in saved["weights"]},
        saved["keyed_by"],
        [Moments(part["pushes"], arrays[part["mean"]], arrays[part["squares"]]) for part in saved["filter"]],
        saved["unread"],
        saved["hard_gates"],
    )
