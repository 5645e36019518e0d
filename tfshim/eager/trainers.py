"""What RLlib's trainers did before Ray 2.7."""

import os
from typing import Any, Optional

__all__ = ["save_checkpoint"]


def save_checkpoint(trainer: Any, checkpoint_dir: Optional[str] = None) -> str:
    """Save into a folder named after the iteration, under `checkpoint_dir` or the trainer's log folder.

    Returns the path to give to `trainer.restore`.
    """
    folder = os.path.join(checkpoint_dir or trainer.logdir, "checkpoint_%06d" % trainer.iteration)
    return str(trainer.save(os.path.abspath(folder)).checkpoint.path)
