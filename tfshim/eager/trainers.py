"""What trainers, workers and Tune's analyses gave, and Ray 2's no longer do."""

import os
from typing import Any, List, Optional, Tuple

__all__ = ["checkpoint_paths", "plain_batch", "save_checkpoint"]


def save_checkpoint(trainer: Any, checkpoint_dir: Optional[str] = None) -> str:
    """Save into a folder named after the iteration, under `checkpoint_dir` or the trainer's log folder.

    Returns the path to give to `trainer.restore`.
    """
    folder = os.path.join(checkpoint_dir or trainer.logdir, "checkpoint_%06d" % trainer.iteration)
    return str(trainer.save(os.path.abspath(folder)).checkpoint.path)


def checkpoint_paths(analysis: Any, trial: Any, metric: Optional[str] = None) -> List[Tuple[str, Any]]:
    """The path of each of a trial's checkpoints with its value of `metric`. `trial` may be its folder."""
    if isinstance(trial, str):
        found = [each for each in analysis.trials if os.path.abspath(trial) in (each.path, each.local_path)]
        if not found:
            raise ValueError("no trial of this analysis is in %s" % trial)
        trial = found[0]
    pairs = analysis._get_trial_checkpoints_with_metric(trial, metric)
    return [(checkpoint.path, value) for checkpoint, value in pairs]


def plain_batch(samples: Any) -> Any:
    """The `SampleBatch` of the default policy if the samples hold nothing else; otherwise the samples."""
    batches = getattr(samples, "policy_batches", {})
    return batches["default_policy"] if list(batches) == ["default_policy"] else samples
