"""The type of a replay buffer on Ray 2.61."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import source_has, wrap


def _create(original: Callable[..., Any], algorithm: Any, config: Any) -> Any:
    settings = config.get("replay_buffer_config")
    if not settings or settings.get("no_local_replay_buffer") or not isinstance(settings.get("type"), type):
        return original(algorithm, config)
    from ray.rllib.utils.from_config import from_config
    from ray.rllib.utils.replay_buffers import ReplayBuffer

    if "EpisodeReplayBuffer" in settings["type"].__name__:
        settings["metrics_num_episodes_for_smoothing"] = algorithm.config.metrics_num_episodes_for_smoothing
    return from_config(ReplayBuffer, settings)


@patch("rllib.replay_buffer", "ray.rllib.algorithms.algorithm")
def replay_buffer(module: Any) -> bool:
    """Lets DQN and SAC make their replay buffer on Ray 2.61.

    RLlib turns the buffer's name into a class and then searches it as text: "'ABCMeta' is not iterable".
    """
    name = "_create_local_replay_buffer_if_necessary"
    create = getattr(module.Algorithm, name, None)
    if create is None or not source_has(create, '" in config["replay_buffer_config"]["type"]'):
        return False
    wrap(module.Algorithm, name, _create)
    return True
