"""What an algorithm does to an observation and to an action when the program asks it to act."""

import functools
from typing import Any, Callable

from tfshim import _emulated
from tfshim.patches.registry import patch
from tfshim.patches.rllib import _algorithms
from tfshim.patches.tools import source_has, temporarily, wrap, wrap_once

# After the observation and the state.
_POLICY_PARAMETERS = ("prev_action", "prev_reward", "info", "episode", "clip_actions", "explore", "timestep")


def _clipped(noun: str, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if _emulated.is_since(1, 8):
        return original(*args, **{"unsquash_" + noun: False, "clip_" + noun: False, **kwargs})
    # RLlib reads "clip_actions" only if it is told whether to unsquash.
    unsquashes = _emulated.is_since(1, 5) and args[0].config["normalize_actions"]
    return original(*args, **{"unsquash_" + noun: unsquashes, **kwargs})


def _policy_action(original: Callable[..., Any], policy: Any, *args: Any, **kwargs: Any) -> Any:
    import numpy as np
    from ray.rllib.utils.spaces.space_utils import clip_action

    kwargs.update(zip(_POLICY_PARAMETERS, args[2:]))
    clips = kwargs.pop("clip_actions", False)
    if args and isinstance(args[0], list) and policy.observation_space.shape:
        args = (np.asarray(args[0]), *args[1:])
    action, *rest = original(policy, *args[:2], **kwargs)
    return (clip_action(action, policy.action_space_struct) if clips else action, *rest)


@patch("old_ray.clipped_actions", "ray.rllib.policy.policy", changed_in=(1, 8))
def _of_policies(module: Any) -> bool:
    """A policy's own `compute_single_action` takes `clip_actions`, arguments by position and lists again."""
    wrap(module.Policy, "compute_single_action", _policy_action)
    return True


@patch("old_ray.clipped_actions", *_algorithms.MODULES, changed_in=(1, 11))
def clipped_actions(module: Any) -> bool:
    """Makes an algorithm's `compute_single_action` and `compute_actions` obey `clip_actions`.

    Before Ray 1.5 they leave `normalize_actions` to the environment's wrapper. From 1.8 to 1.10 they obey
    neither setting, and return the policy's own action.
    """
    cls = _algorithms.base_class(module)
    if cls is None:
        return False
    wrap(cls, "compute_single_action", functools.partial(_clipped, "action"))
    wrap(cls, "compute_actions", functools.partial(_clipped, "actions"))
    return True


def _unsquash(original: Callable[..., Any], action: Any, space: Any) -> Any:
    from ray.rllib.evaluation.rollout_worker import get_global_worker
    from ray.rllib.utils.spaces.space_utils import clip_action

    worker = get_global_worker()
    config = getattr(worker, "config", None) or worker.policy_config
    return original(clip_action(action, space) if config.get("clip_actions") else action, space)


@patch(
    "old_ray.clipped_first",
    "ray.rllib.evaluation.sampler",
    "ray.rllib.connectors.action.normalize",
    changed_in=(1, 5),
)
def clipped_first(module: Any) -> bool:
    """Clips a sampled action to the environment's bounds before `normalize_actions` stretches it to them.

    So where those bounds do not hold -1 and 1, SAC reaches only a part of its actions, as it did.
    """
    return hasattr(module, "unsquash_action") and wrap_once(module, "unsquash_action", _unsquash)


def _connector(policy: Any, name: str) -> Any:
    connectors = getattr(getattr(policy, "agent_connectors", None), "connectors", ())
    return next((connector for connector in connectors if hasattr(connector, name)), None)


def _keeps_learning(original: Callable[..., Any], algorithm: Any, *args: Any, **kwargs: Any) -> Any:
    """The newest Ray applies the filter, but leaves it in evaluation mode."""
    connector = _connector(algorithm.get_policy(kwargs.get("policy_id", "default_policy")), "filter")
    was_learning = connector is not None and connector._is_training
    try:
        return original(algorithm, *args, **kwargs)
    finally:
        if was_learning:
            connector.in_training()


def _applies_filter(original: Callable[..., Any], algorithm: Any, *args: Any, **kwargs: Any) -> Any:
    """Ray 2.8 and 2.9 preprocess the observation and hand it straight to the policy."""
    policy = algorithm.get_policy(kwargs.get("policy_id", "default_policy"))
    connector = _connector(policy, "filter")
    if connector is None:
        return original(algorithm, *args, **kwargs)
    act = policy.compute_single_action

    def act_on_filtered(**given: Any) -> Any:
        holder = given.get("input_dict", given)
        holder["obs"] = connector.filter(holder["obs"], update=False)
        return act(**given)

    with temporarily(vars(policy), "compute_single_action", act_on_filtered):
        return original(algorithm, *args, **kwargs)


def _preprocessed(
    original: Callable[..., Any], algorithm: Any, observations: Any, *args: Any, **kwargs: Any
) -> Any:
    connector = _connector(algorithm.get_policy(kwargs.get("policy_id", "default_policy")), "_preprocessor")
    if connector is not None:
        observations = {agent: connector._preprocessor.transform(obs) for agent, obs in observations.items()}
    return original(algorithm, observations, *args, **kwargs)


@patch("old_ray.filtered_observations", _algorithms.MODULES[1], changed_in=(2, 3))
def filtered_observations(module: Any) -> bool:
    """Makes an algorithm preprocess and filter the observations that it is asked to act on.

    `compute_single_action` skips `MeanStdFilter` on Ray 2.9, and on the newest Ray stops it from learning
    for the rest of the run. `compute_actions` skips the preprocessor.
    """
    filters = source_has(module, "MeanStdObservationFilterAgentConnector")
    wrap(module.Algorithm, "compute_single_action", _keeps_learning if filters else _applies_filter)
    wrap(module.Algorithm, "compute_actions", _preprocessed)
    return True


def _set_state(original: Callable[..., None], worker: Any, state: Any) -> None:
    from ray.rllib.connectors.util import maybe_get_filters_for_syncing

    original(worker, state)
    for policy_id in worker.policy_map.keys():  # noqa: SIM118  (a PolicyMap keeps only some in its dict)
        maybe_get_filters_for_syncing(worker, policy_id)


@patch("old_ray.restored_filters", "ray.rllib.evaluation.rollout_worker", changed_in=(2, 3))
def restored_filters(module: Any) -> bool:
    """Keeps a restored algorithm's observation filters in step with its workers'.

    Restoring gives each policy a new filter, and RLlib goes on synchronising the old one.
    """
    wrap(module.RolloutWorker, "set_state", _set_state)
    return True
