"""Keras's initializers, activations, regularizers, optimizers and registry, as TensorFlow 2 names them."""

import random
from typing import Any, Callable, Dict, Optional

import numpy as np
import tensorflow as tf
from tensorflow.python import keras
from tensorflow.python.ops import init_ops_v2

from tfshim.patches.tf115 import _losses, _maths, _metrics
from tfshim.patches.tf115._filling import add, namespace, public_names

_v2 = tf.compat.v2
_registered_names: Dict[Any, str] = {}


def _scaling(name: str, scale: float, distribution: str) -> type:
    class Scaling(init_ops_v2.VarianceScaling):  # type: ignore[misc]
        def __init__(self, seed: Optional[int] = None) -> None:
            super().__init__(scale, "fan_in", distribution, seed)

        def get_config(self) -> Dict[str, Any]:
            return {"seed": self.seed}

    Scaling.__name__ = Scaling.__qualname__ = name
    return Scaling


HeNormal = _scaling("HeNormal", 2.0, "truncated_normal")
HeUniform = _scaling("HeUniform", 2.0, "uniform")
LecunNormal = _scaling("LecunNormal", 1.0, "truncated_normal")
LecunUniform = _scaling("LecunUniform", 1.0, "uniform")


def gelu(x: Any, approximate: bool = False) -> Any:
    return _maths.gelu(x, approximate)


def swish(x: Any) -> Any:
    return _maths.silu(x)


class L1(keras.regularizers.L1L2):  # type: ignore[misc]
    def __init__(self, l1: float = 0.01) -> None:
        super().__init__(l1=l1)

    def get_config(self) -> Dict[str, float]:
        return {"l1": float(self.l1)}


class L2(keras.regularizers.L1L2):  # type: ignore[misc]
    def __init__(self, l2: float = 0.01) -> None:
        super().__init__(l2=l2)

    def get_config(self) -> Dict[str, float]:
        return {"l2": float(self.l2)}


def register_keras_serializable(package: str = "Custom", name: Optional[str] = None) -> Callable[[Any], Any]:
    def register(thing: Any) -> Any:
        if isinstance(thing, type) and not hasattr(thing, "get_config"):
            raise ValueError(f"{thing.__name__} cannot be registered: it has no get_config().")
        full_name = _registered_names[thing] = f"{package}>{name or thing.__name__}"
        known = tf.keras.utils.get_custom_objects()
        known[full_name] = thing
        # 1.15 saves the bare name. Taking that from a built-in would change what other models load.
        built_ins = (keras.layers, keras.constraints, *_FOUND_BY_NAME)
        if not any(hasattr(module, thing.__name__) for module in built_ins):
            known[thing.__name__] = thing
        return thing

    return register


def get_registered_name(obj: Any) -> str:
    return _registered_names.get(obj) or str(obj.__name__)


def get_registered_object(name: str, custom_objects: Any = None, module_objects: Any = None) -> Any:
    known = {**(module_objects or {}), **(custom_objects or {}), **tf.keras.utils.get_custom_objects()}
    return known.get(name)


def set_random_seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    _v2.random.set_seed(seed)


_SCALING = {cls.__name__: cls for cls in (HeNormal, HeUniform, LecunNormal, LecunUniform)}
_INITIALIZERS = {
    **{name: getattr(_v2.initializers, name) for name in public_names(_v2.initializers)},
    **_SCALING,
}
_OPTIMIZERS = {
    name: getattr(_v2.optimizers, name) for name in public_names(_v2.optimizers) if name[0].isupper()
}
_ACTIVATIONS = {"gelu": gelu, "swish": swish, "silu": swish}
_REGULARIZERS = {"L1": L1, "L2": L2}
_LEGACY = namespace("keras.optimizers.legacy", **_OPTIMIZERS)

# Keras looks a string, or a saved class name, up among the globals of these modules.
_FOUND_BY_NAME: Dict[Any, Dict[str, Any]] = {
    keras.activations: _ACTIVATIONS,
    keras.initializers: _SCALING,
    init_ops_v2: _SCALING,
    keras.losses: _losses.LOSSES,
    keras.metrics: _metrics.METRICS,
    keras.regularizers: _REGULARIZERS,
    _v2.optimizers: {},
}
for _module, _members in _FOUND_BY_NAME.items():
    for _name, _value in _members.items():
        add(_module, _name, _value)

NAMES: Dict[str, Any] = {
    **{f"initializers.{name}": value for name, value in _INITIALIZERS.items()},
    **{f"keras.initializers.{name}": value for name, value in _INITIALIZERS.items()},
    **{f"keras.activations.{name}": value for name, value in _ACTIVATIONS.items()},
    **{f"keras.regularizers.{name}": value for name, value in _REGULARIZERS.items()},
    "keras.optimizers.legacy": _LEGACY,
    "keras.optimizers.schedules.CosineDecay": tf.keras.experimental.CosineDecay,
    "keras.optimizers.schedules.CosineDecayRestarts": tf.keras.experimental.CosineDecayRestarts,
    "keras.utils.get_registered_name": get_registered_name,
    "keras.utils.get_registered_object": get_registered_object,
    "keras.utils.pad_sequences": tf.keras.preprocessing.sequence.pad_sequences,
    "keras.utils.register_keras_serializable": register_keras_serializable,
    "keras.utils.set_random_seed": set_random_seed,
    "optimizers": _v2.optimizers,
    "optimizers.legacy": _LEGACY,
}
