"""What an episode tells a callback about an agent's latest step."""

from typing import Any, Callable, Dict, List

from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap

_SOLE_AGENT = "agent0"


def _history(episode: Any, agent_id: Any) -> Dict[str, Any]:
    histories: Dict[Any, Dict[str, Any]] = vars(episode).setdefault("_tfshim_histories", {})
    return histories.setdefault(agent_id, {})


def _observe(
    original: Callable[..., Any], runner: Any, unfiltered_obs: Any, *args: Any, **kwargs: Any
) -> Any:
    runner._worker._tfshim_raw_obs = dict(unfiltered_obs)
    return original(runner, unfiltered_obs, *args, **kwargs)


def _observe_reset(original: Callable[..., Any], runner: Any, env_id: Any, obs: Any, *args: Any) -> Any:
    runner._worker._tfshim_raw_obs[env_id] = obs[env_id]
    return original(runner, env_id, obs, *args)


def _remember(episode: Any, agent_id: Any, **latest: Any) -> None:
    raw = getattr(episode.worker, "_tfshim_raw_obs", {}).get(episode.env_id, {})
    _history(episode, agent_id).update(latest, raw_obs=raw.get(agent_id))


def _start(original: Callable[..., Any], episode: Any, **step: Any) -> Any:
    _remember(episode, step["agent_id"], obs=step["init_obs"])
    return original(episode, **step)


def _step(original: Callable[..., Any], episode: Any, agent_id: Any, values: Dict[str, Any]) -> Any:
    before = _history(episode, agent_id).get("action")
    _remember(episode, agent_id, obs=values.get("new_obs"), action=values.get("actions"), prev_action=before)
    return original(episode, agent_id, values)


def last_observation_for(episode: Any, agent_id: Any = _SOLE_AGENT) -> Any:
    return _history(episode, agent_id).get("obs")


def last_raw_obs_for(episode: Any, agent_id: Any = _SOLE_AGENT) -> Any:
    return _history(episode, agent_id).get("raw_obs")


def _action(episode: Any, agent_id: Any, which: str) -> Any:
    """Flat, and all zeros until there is one."""
    import numpy
    from ray.rllib.utils.spaces.space_utils import flatten_to_single_ndarray

    action = _history(episode, agent_id).get(which)
    if action is not None:
        return flatten_to_single_ndarray(action)
    space = episode.policy_map[episode.policy_for(agent_id)].action_space
    return numpy.zeros_like(flatten_to_single_ndarray(space.sample()))


def last_action_for(episode: Any, agent_id: Any = _SOLE_AGENT) -> Any:
    return _action(episode, agent_id, "action")


def prev_action_for(episode: Any, agent_id: Any = _SOLE_AGENT) -> Any:
    return _action(episode, agent_id, "prev_action")


def _rewards(episode: Any, agent_id: Any) -> List[float]:
    return [0.0, 0.0, *episode._agent_reward_history.get(agent_id, [])[-2:]]


def last_reward_for(episode: Any, agent_id: Any = _SOLE_AGENT) -> float:
    return _rewards(episode, agent_id)[-1]


def prev_reward_for(episode: Any, agent_id: Any = _SOLE_AGENT) -> float:
    return _rewards(episode, agent_id)[-2]


def last_done_for(episode: Any, agent_id: Any = _SOLE_AGENT) -> bool:
    return bool(episode.is_done(agent_id))


@patch("rllib.episode_history", "ray.rllib.evaluation.env_runner_v2")
def episode_history(module: Any) -> bool:
    """Gives Ray 2's episodes `last_observation_for()` and its kin back.

    They tell a callback an agent's latest observation (preprocessed or raw), action and reward, whether it
    is done, and the action and the reward before those.
    """
    episode, runner = module.EpisodeV2, module.EnvRunnerV2
    if hasattr(episode, "last_observation_for"):
        return False
    wrap(runner, "_process_observations", _observe)
    wrap(runner, "_EnvRunnerV2__process_resetted_obs_for_eval", _observe_reset)
    wrap(episode, "add_init_obs", _start)
    wrap(episode, "add_action_reward_done_next_obs", _step)
    latest = (last_observation_for, last_raw_obs_for, last_action_for, last_reward_for, last_done_for)
    for method in (*latest, prev_action_for, prev_reward_for):
        setattr(episode, method.__name__, method)
    return True
