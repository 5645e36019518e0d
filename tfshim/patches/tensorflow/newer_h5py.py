"""TensorFlow 1.15 with h5py 3."""

import sys
from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import ThreadFlag, is_tf1, release, wrap

_LOADERS = ("load_model_from_hdf5", "load_weights_from_hdf5_group", "load_weights_from_hdf5_group_by_name")
_loading = ThreadFlag()


def _load(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with _loading.raised():
        return original(*args, **kwargs)


def _attribute(original: Callable[..., Any], attributes: Any, name: str) -> Any:
    value = original(attributes, name)
    if not _loading:
        return value
    if getattr(value, "dtype", None) == "O":
        return [_as_bytes(item) for item in value]
    return _as_bytes(value)


def _as_bytes(value: Any) -> Any:
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


@patch("tf115.h5py", "tensorflow")
def newer_h5py(tf: Any) -> bool:
    """Lets TensorFlow 1.15 load Keras models and weights with h5py 3.

    h5py 3 returns text where Keras expects bytes ("'str' object has no attribute 'decode'"). It returns bytes
    again, but only to Keras's loaders.
    """
    if not is_tf1(tf):
        return False
    from tensorflow.python.keras.saving import hdf5_format

    h5py = hdf5_format.h5py
    if h5py is None or release(h5py.__version__) < (3,):
        return False
    wrap(h5py.AttributeManager, "__getitem__", _attribute)
    # These load under two names each, `tensorflow...` and `tensorflow_core...`, and re-export the loaders.
    endings = (".python.keras.saving", ".python.keras.saving.hdf5_format")
    for module in {module for name, module in list(sys.modules.items()) if name.endswith(endings)}:
        for loader in _LOADERS:
            if hasattr(module, loader):
                wrap(module, loader, _load)
    return True
