"""What a checkpoint holds, whichever format it was read from."""

from typing import Any, Dict, List, NamedTuple, Optional

import numpy as np

DEFAULT_POLICY = "default_policy"
#: The id under which weights that belong to no policy are kept: a Saver's, or a plain dict's.
NO_POLICY = ""

Arrays = Dict[str, np.ndarray]


class WeightsError(ValueError):
    """A checkpoint cannot be read, or does not fit its target. Nothing was changed."""


class Moments(NamedTuple):
    """The running statistics of a mean-std filter, for one part of the observation."""

    pushes: int
    mean: np.ndarray
    squares: np.ndarray  # The sum of squared differences from the mean.


class SavedPolicy(NamedTuple):
    """One policy's part of a checkpoint."""

    weights: Arrays
    #: "names"; "order" for an eager policy's bare list; "flat" for the single vector of Ray 0.7.
    keyed_by: str = "names"
    moments: Optional[List[Moments]] = None
    #: What else the checkpoint holds for this policy, in words. None of it is read.
    unread: Optional[List[str]] = None
    #: Whether its built-in LSTM is known to have run with the gates of TensorFlow 1's Keras.
    hard_gates: bool = False


class Checkpoint(NamedTuple):
    """The weights of a checkpoint, by policy."""

    path: str
    format: str
    policies: Dict[str, SavedPolicy]
    ray_version: Optional[str] = None
    #: How far training had come: iteration, timesteps_total, time_total, episodes_total.
    progress: Optional[Dict[str, Any]] = None

    def only(self, policy_id: str) -> "Checkpoint":
        """The same checkpoint with one policy."""
        if policy_id not in self.policies:
            raise WeightsError(
                "{} has no policy {!r}; it has: {}".format(self.path, policy_id, listing(self.policies))
            )
        return self._replace(policies={policy_id: self.policies[policy_id]})


def listing(names: Any, most: int = 8) -> str:
    """Names for an error message, cut short if there are many."""
    shown = [str(name) or "(weights of no policy)" for name in names]
    more = " and {} more".format(len(shown) - most) if len(shown) > most else ""
    return ", ".join(shown[:most]) + more if shown else "none"
