"""Tensors as the inputs of an eager model."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import eager_program, wrap


def _as_fed(value: Any) -> Any:
    """What a placeholder would have made of `value`. RLlib gave float64 spaces float32 placeholders."""
    import numpy as np
    import tensorflow as tf

    def feed(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biuf":
            leaf = tf.convert_to_tensor(leaf)
        if isinstance(leaf, tf.Tensor) and leaf.dtype == tf.float64:
            leaf = tf.cast(leaf, tf.float32)
        return leaf

    return tf.nest.map_structure(feed, value)


def _convert_batch(original: Callable[..., Any], value: Any, *args: Any, **kwargs: Any) -> Any:
    import numpy as np

    if isinstance(value, np.ndarray) and value.dtype == np.float64:
        value = value.astype(np.float32)
    return original(value, *args, **kwargs)


def _call_model(
    original: Callable[..., Any], model: Any, input_dict: Any, state: Any = None, seq_lens: Any = None
) -> Any:
    # A model that is called by another model gets what that one chose to give it.
    if not eager_program() or "obs_flat" in input_dict:
        return original(model, input_dict, state, seq_lens)
    if not hasattr(input_dict, "set_get_interceptor"):
        inputs = input_dict.copy()
        inputs.update((key, _as_fed(value)) for key, value in input_dict.items())
        return original(model, inputs, _as_fed(state), _as_fed(seq_lens))
    # A SampleBatch converts on access, and records which columns were read.
    inputs = input_dict.copy(shallow=True)
    inputs.set_get_interceptor(_as_fed)
    result = original(model, inputs, _as_fed(state), _as_fed(seq_lens))
    for record in ("accessed_keys", "added_keys", "deleted_keys"):
        setattr(input_dict, record, getattr(inputs, record))
    return result


@patch("rllib.model_inputs", _eager_policies.BUILT)
def model_inputs(module: Any) -> bool:
    """Gives an eager model and loss tensors, with float64 cast to float32, as placeholders did.

    RLlib passes `forward()` NumPy arrays when it asks for the value of a last observation. On Ray 1.13 that
    crashes its own recurrent models in `add_time_dimension`.
    """
    if _eager_policies.builder_name(module) is None:
        return False
    from ray.rllib.models.tf.tf_modelv2 import TFModelV2

    wrap(TFModelV2, "__call__", _call_model)
    wrap(module, "_convert_to_tf", _convert_batch)
    return True
