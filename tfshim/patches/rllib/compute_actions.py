"""`compute_actions` with lists, or with a recurrent state."""

from typing import Any

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import source_has


def _compute_actions(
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


def _mend(cls: Any) -> None:
    cls.compute_actions = _compute_actions


@patch("rllib.compute_actions", *_eager_policies.MODULES)
def compute_actions(module: Any) -> bool:
    """Makes an eager policy's `compute_actions` take states, previous actions and rewards as a graph's does.

    Ray 2 stores every state under the literal key "state_in_{i}", and no version turns a list into a batch.
    """
    raw = source_has(module, "input_dict[SampleBatch.PREV_ACTIONS] = prev_action_batch")
    return raw and _eager_policies.mend_classes(module, _mend)
