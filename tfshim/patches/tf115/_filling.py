"""Adds names to TensorFlow's public modules, and never replaces one."""

import sys
import types
from typing import Any, Dict, Iterator

import tensorflow as tf

# The packages whose new names TensorFlow 2 also lists under `compat.v1`.
_ALSO_V1 = ("config.", "data.", "debugging.", "io.", "keras.", "linalg.", "math.", "signal.", "sparse.")


def fill(names: Dict[str, Any]) -> bool:
    """Give each dotted name its value wherever it is missing, and say whether any was."""
    changed = False
    for dotted, value in names.items():
        path, _, name = dotted.rpartition(".")
        for owner in _owners(path, dotted.startswith(_ALSO_V1)):
            changed |= add(owner, name, value)
        if isinstance(value, types.ModuleType):
            sys.modules.setdefault("tensorflow." + dotted, value)
    return changed


def add(owner: Any, name: str, value: Any) -> bool:
    if hasattr(owner, name):
        return False
    setattr(owner, name, value)
    return True


def namespace(dotted: str, **members: Any) -> types.ModuleType:
    module = types.ModuleType("tensorflow." + dotted)
    vars(module).update(members)
    return module


def public_names(module: Any) -> Iterator[str]:
    return (name for name in dir(module) if not name.startswith("_"))


def _owners(path: str, also_v1: bool) -> Iterator[Any]:
    """TensorFlow 1.15 has a separate module object for each way of reaching a package."""
    for owner in [tf, tf.compat.v2] + [tf.compat.v1] * also_v1:
        for part in filter(None, path.split(".")):
            owner = getattr(owner, part, None)
        if owner is not None:
            yield owner
    for root in ("tensorflow", "tensorflow.compat.v2", "tensorflow.compat.v1")[: 2 + also_v1]:
        if f"{root}.{path}" in sys.modules:
            yield sys.modules[f"{root}.{path}"]
