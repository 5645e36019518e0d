"""Variables of one name in an eager model."""

from typing import Any, Callable, Dict

from tfshim.patches.registry import patch
from tfshim.patches.tools import source_has, wrap


def _find(original: Callable[..., Dict[str, Any]], current_key: str, struct: Any) -> Dict[str, Any]:
    import tensorflow as tf

    found = original(current_key, struct)
    if not isinstance(struct, (tf.Module, tf.keras.Model)) or len(found) == len(struct.variables):
        return found
    unique: Dict[str, Any] = {}
    for variable in struct.variables:
        key = "{}.{}".format(current_key, variable.name.replace("/", "."))
        while unique.setdefault(key, variable) is not variable:
            key += "_"
    return unique


@patch("rllib.same_names", "ray.rllib.models.tf.tf_modelv2", mode="tf2")
def same_names(module: Any) -> bool:
    """Makes RLlib find all the variables of a Keras model or `tf.Module`, even two that have one name.

    A graph made names unique and eager mode does not. RLlib keeps one variable for each name, so the others
    would be neither trained, synchronised nor saved.
    """
    if not source_has(module, "ret[key] = var"):
        return False
    wrap(module.TFModelV2, "_find_sub_modules", _find)
    return True
