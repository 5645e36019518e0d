"""Compares two checkpoints weight by weight."""

from typing import Dict, Iterator, NamedTuple, Optional, Tuple

import numpy as np

from tfshim.weights import names
from tfshim.weights.checkpoint import Arrays, Checkpoint, SavedPolicy


class Difference(NamedTuple):
    """One weight on both sides. A name is None where that side lacks it."""

    policy: str
    first: Optional[str]
    second: Optional[str]
    #: The largest absolute difference; None if the weight has no partner or the shapes differ.
    largest: Optional[float]


def largest_difference(first: np.ndarray, second: np.ndarray) -> Optional[float]:
    """None if the shapes differ. Equal infinities and NaNs count as equal, and others as infinitely far."""
    if first.shape != second.shape:
        return None
    differs = (first != second) & ((first == first) | (second == second))
    wide = np.result_type(first, second, np.float64)
    gaps = np.abs(first[differs].astype(wide) - second[differs].astype(wide))
    return float(np.where(np.isnan(gaps), np.inf, gaps).max()) if gaps.size else 0.0


def compare(first: Checkpoint, second: Checkpoint) -> Iterator[Difference]:
    """Pairs policies by id (or the only two), and weights as `load` does."""
    empty = SavedPolicy({})
    if len(first.policies) == len(second.policies) == 1:
        ids = [(*first.policies, *second.policies)]
    else:
        ids = [(key, key) for key in {**first.policies, **second.policies}]
    for left_id, right_id in ids:
        left, right = first.policies.get(left_id, empty), second.policies.get(right_id, empty)
        if "order" in (left.keyed_by, right.keyed_by):
            pairs = dict(zip(left.weights, right.weights))
        else:
            pairs = _by_name((left_id, left.weights), (right_id, right.weights))
        label = left_id or right_id
        yield from _differences(label, left.weights, right.weights, pairs)
        filters = filter_arrays(left), filter_arrays(right)
        yield from _differences(label, *filters, {name: name for name in filters[0] if name in filters[1]})


def filter_arrays(policy: SavedPolicy) -> Arrays:
    """The observation filter's statistics, under names of their own."""
    arrays = {}
    for index, moments in enumerate(policy.moments or ()):
        arrays["filter/{}/mean".format(index)] = moments.mean
        arrays["filter/{}/std".format(index)] = np.sqrt(moments.squares / max(1, moments.pushes - 1))
    return arrays


def _by_name(*sides: Tuple[str, Arrays]) -> Dict[str, str]:
    local = [names.within_policy(weights, policy_id) for policy_id, weights in sides]
    shapes = [
        {short: side[1][name].shape for short, name in found.items()} for side, found in zip(sides, local)
    ]
    pairing = names.pair(shapes[0], shapes[1], partial=True)
    return {local[0][old]: local[1][new] for new, old in pairing.sources.items()}


def _differences(policy: str, left: Arrays, right: Arrays, pairs: Dict[str, str]) -> Iterator[Difference]:
    for name, array in left.items():
        other = pairs.get(name)
        yield Difference(
            policy, name, other, None if other is None else largest_difference(array, right[other])
        )
    paired = set(pairs.values())
    yield from (Difference(policy, None, name, None) for name in right if name not in paired)
