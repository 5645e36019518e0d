"""What RLlib's trainers and episodes did, and Ray 2's no longer do."""

import os
from typing import Any, Optional

import numpy

__all__ = ["last_in_episode", "save_checkpoint"]


def save_checkpoint(trainer: Any, checkpoint_dir: Optional[str] = None) -> str:
    """Save into a folder named after the iteration, under `checkpoint_dir` or the trainer's log folder.

    Returns the path to give to `trainer.restore`.
    """
    folder = os.path.join(checkpoint_dir or trainer.logdir, "checkpoint_%06d" % trainer.iteration)
    return str(trainer.save(os.path.abspath(folder)).checkpoint.path)


def last_in_episode(episode: Any, column: str, agent_id: Any = "agent0") -> Any:
    """An agent's latest "obs", "actions" or "rewards", as `episode.last_observation_for()` and its kin gave.

    It is None until there is one.
    """
    collector = episode._agent_collectors.get(agent_id)
    parts = collector.buffers.get(column) if collector else None
    if not parts:
        return None
    # RLlib keeps a list for each leaf of a nested value.
    latest = [part[-1] for part in parts]
    return latest[0] if len(latest) == 1 else numpy.concatenate([numpy.ravel(each) for each in latest])
