"""What trainers, workers and Tune's analyses gave, and Ray 2's no longer do."""

import os
from typing import Any, Dict, List, Optional, Tuple

__all__ = ["checkpoint_paths", "plain_batch", "preprocessors", "save_checkpoint", "trainer_name"]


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


def preprocessors(worker: Any) -> Dict[str, Any]:
    """The preprocessor of each of a worker's policies. Ray 2 keeps them inside its connectors."""
    from ray.rllib.models import ModelCatalog

    found = {}
    for name in worker.policy_map.keys():  # noqa: SIM118  (a PolicyMap keeps only some policies in its dict)
        policy = worker.policy_map[name]
        space = getattr(policy.observation_space, "original_space", policy.observation_space)
        found[name] = ModelCatalog.get_preprocessor_for_space(space, policy.config["model"])
    return found


def trainer_name(trainer: Any) -> str:
    """What `_name` was: "PPO" for a `PPO` or a `PPOTrainer`."""
    name = type(trainer).__name__
    return name[: -len("Trainer")] if name.endswith("Trainer") else name
