"""Acting with a recurrent state."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import source_has, wrap


def compute_actions(
    self: Any,
    obs_batch: Any,
    state_batches: Any = None,
    prev_action_batch: Any = None,
    prev_reward_batch: Any = None,
    info_batch: Any = None,
    episodes: Any = None,
    explore: Any = None,
    timestep: Any = None,
    **kwargs: Any,
) -> Any:
    """The actions, next states and extra outputs for a batch of observations."""
    from ray.rllib.policy.sample_batch import SampleBatch

    columns = {"obs": obs_batch, "prev_actions": prev_action_batch, "prev_rewards": prev_reward_batch}
    for index, state in enumerate(() if state_batches is None else state_batches):
        columns["state_in_{}".format(index)] = state
    batch = SampleBatch({name: column for name, column in columns.items() if column is not None})
    if info_batch is not None:
        batch["infos"] = info_batch
    return self.compute_actions_from_input_dict(
        input_dict=batch, explore=explore, timestep=timestep, episodes=episodes, **kwargs
    )


@patch("rllib.recurrent_actions", "ray.rllib.policy.eager_tf_policy_v2")
def recurrent_actions(module: Any) -> bool:
    """Makes `policy.compute_actions(obs, state_batches)` work in Ray 2's eager policies.

    RLlib stores every state under the literal key "state_in_{i}".
    """
    if not source_has(module.EagerTFPolicyV2.compute_actions, '["state_in_{i}"]'):
        return False
    module.EagerTFPolicyV2.compute_actions = compute_actions
    return True


def _act(original: Callable[..., Any], policy: Any, input_dict: Any, states: Any, *args: Any, **kwargs: Any) -> Any:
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
    return _eager_policies.mend_classes(module, lambda cls: wrap(cls, "_compute_actions_helper", _act))
