"""Puts saved statistics into RLlib's mean-std observation filters."""

from typing import Any, List, Sequence

import numpy as np

from tfshim.weights.checkpoint import Moments

#: Where a MeanStdFilter keeps its statistics, by age of Ray.
STATS_FIELDS = ("rs", "running_stats")
#: What a RunningStat calls the fields of `Moments`, by age of Ray.
MOMENT_FIELDS = (
    ("_n", "_M", "_S"),
    ("num_pushes", "mean_array", "std_array"),
    ("num_pushes", "mean_array", "sum_sq_diff_array"),
)


def running_stats(observation_filter: Any) -> List[Any]:
    """The filter's RunningStat for each part of the observation; none if it keeps no statistics."""
    for field in STATS_FIELDS:
        if hasattr(observation_filter, field):
            import tree  # RLlib's own dependency.

            return list(tree.flatten(getattr(observation_filter, field)))
    return []


def of_policy(policy: Any) -> Any:
    """The filter among a policy's connectors, or None. Before Ray 2 only workers have filters."""
    connectors = getattr(getattr(policy, "agent_connectors", None), "connectors", ())
    return next((connector.filter for connector in connectors if hasattr(connector, "filter")), None)


def from_ray_0(moments: Moments) -> Moments:
    """Ray 0 divided by `std + 1e-8`, and later ones by `std + 1e-6`. A smaller std keeps the quotient."""
    degrees = max(1, moments.pushes - 1)
    std = np.maximum(np.sqrt(moments.squares / degrees) + 1e-8 - 1e-6, 0)
    return moments._replace(squares=std**2 * degrees)


def assign(observation_filter: Any, moments: Sequence[Moments]) -> None:
    """Replaces the filter's statistics, and drops those that it has not yet passed on."""
    for stat, saved in zip(running_stats(observation_filter), moments):
        fields = next(fields for fields in MOMENT_FIELDS if hasattr(stat, fields[-1]))
        values = (saved.pushes, np.array(saved.mean, np.float64), np.array(saved.squares, np.float64))
        for field, value in zip(fields, values):
            setattr(stat, field, value)
    (getattr(observation_filter, "reset_buffer", None) or observation_filter.clear_buffer)()
