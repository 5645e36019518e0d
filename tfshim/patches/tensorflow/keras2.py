"""Keras 2 as `tf.keras`, where TensorFlow comes with Keras 3."""

import importlib.util
import os
import sys
from typing import Any

from tfshim.patches.registry import patch, warn

_SWITCH = "TF_USE_LEGACY_KERAS"
_ALIASES = ("losses", "metrics", "optimizers", "initializers")


@patch("tensorflow.keras2", "tensorflow", before=True, mode="keras2")
@patch("tensorflow.keras2", "ray.rllib", before=True, mode="tf2")
def keras2(module: Any) -> bool:
    """Makes `tf.keras` Keras 2, in programs that import `tfshim.keras2`, or RLlib and `tfshim.tf2`.

    Neither RLlib nor graph mode works with Keras 3. The patch needs the tf-keras package, and leaves a
    TF_USE_LEGACY_KERAS that you have set alone. It warns if the program has taken names from Keras 3 already.
    """
    if _SWITCH in os.environ or not _has_keras3():
        return False
    if importlib.util.find_spec("tf_keras") is None:
        if module.__name__ == "tensorflow":  # RLlib alone may well be used with PyTorch
            warn("this program needs Keras 2: pip install tf-keras, at the version of your TensorFlow.")
        return False
    os.environ[_SWITCH] = "1"
    tf = sys.modules.get("tensorflow")
    if tf is not None and "keras" in vars(tf):
        _switch_loaded(tf)
    return True


def _has_keras3() -> bool:
    spec = importlib.util.find_spec("keras")
    folders = (spec and spec.submodule_search_locations) or ()
    return any(os.path.isdir(os.path.join(folder, "_tf_keras")) for folder in folders)


def _switch_loaded(tf: Any) -> None:
    """Redo what TensorFlow's `__init__` files do when they see the switch."""
    from tensorflow.python.util.lazy_loader import KerasLazyLoader

    taken = [name for name in sys.modules if (name + ".").startswith("tensorflow.keras.")]
    if taken or not isinstance(tf.keras, KerasLazyLoader):  # it replaces itself when first used
        warn(
            "Keras 3 was in use before Keras 2 could be chosen, and names taken from it stay Keras 3. "
            "Put `import tfshim.keras2` above the other imports."
        )
    for name in taken:
        del sys.modules[name]
    root = os.path.dirname(importlib.import_module("tf_keras").__file__ or "")
    for package, mode in ((tf, None), (tf.compat.v1, "v1"), (tf.compat.v2, "v2")):
        package.__path__ = [os.path.join(root, "api", "_" + (mode or "v2")), *package.__path__]
        package.keras = KerasLazyLoader(vars(package), mode=mode)
        for alias in _ALIASES if mode != "v1" else ():
            setattr(package, alias, KerasLazyLoader(vars(package), mode=mode, submodule=alias, name=alias))
