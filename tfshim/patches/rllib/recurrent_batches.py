"""A traced recurrent policy whose batch size changes."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import source_has


def _act(
    original: Callable[..., Any], policy: Any, input_dict: Any, states: Any, *args: Any, **kwargs: Any
) -> Any:
    import tensorflow as tf

    if states and type(input_dict) is dict:
        obs = tf.nest.flatten(input_dict["obs"])[0]
        if tf.compat.dimension_value(obs.shape[0]) is None:
            input_dict = dict({"seq_lens": tf.ones(tf.shape(obs)[:1], tf.int32)}, **input_dict)
            if not _eager_policies.is_v2(policy):
                # These policies ignore the column, but the model finds both it and its state in the dict.
                states = []
    return original(policy, input_dict, states, *args, **kwargs)


@patch("rllib.recurrent_batches", *_eager_policies.MODULES)
def recurrent_batches(module: Any) -> bool:
    """Lets a traced recurrent policy act on batches of changing size, as with several agents or environments.

    Once tracing has relaxed the batch size to None, RLlib calls `tf.ones(None)`: "None values not supported".
    """
    if not source_has(module, "seq_lens = tf.ones(batch_size, dtype=tf.int32)"):
        return False
    return _eager_policies.wrap_method(module, "_compute_actions_helper", _act)
