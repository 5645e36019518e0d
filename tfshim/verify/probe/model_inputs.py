"""Batches for an RLlib model. They follow from its spaces alone, so both sides make the same."""

from typing import Any, Dict, List, NamedTuple

import numpy as np

# Two sequences, padded to the first one's length.
_LENGTHS = (3, 2)
_ROWS = len(_LENGTHS) * _LENGTHS[0]


class Batch(NamedTuple):
    columns: Dict[str, Any]
    state: List[Any]
    seq_lens: Any


def make_batch(model: Any, seed: int) -> Batch:
    rng = np.random.RandomState(seed)
    space = model.obs_space
    obs = _sample(space, rng)
    if hasattr(space, "original_space"):
        # The flat space has lost the bounds of the parts, and an action mask must keep its own.
        flat = _flattened(space.original_space, rng)
        obs = flat.reshape(obs.shape) if flat.size == obs.size else obs
    actions = _sample(model.action_space, rng) if model.action_space.shape is not None else np.zeros(_ROWS)
    columns = {
        "obs": obs.astype(np.float32) if obs.dtype.kind == "f" else obs.astype(space.dtype),
        "prev_actions": actions.astype(np.float32 if actions.dtype.kind == "f" else np.int64),
        "prev_rewards": rng.normal(size=_ROWS).astype(np.float32),
    }
    state = [np.asarray(part) for part in model.get_initial_state()]
    state = [(part + rng.normal(0, 0.3, (len(_LENGTHS), *part.shape))).astype(np.float32) for part in state]
    return Batch(columns, state, np.array(_LENGTHS if state else [1] * _ROWS, np.int32))


def _sample(space: Any, rng: Any) -> np.ndarray:
    shape = (_ROWS, *space.shape)
    if hasattr(space, "low"):
        # Huge bounds stand for none.
        low = np.where(space.low < -1e3, np.minimum(space.high, 1) - 2.0, space.low)
        high = np.where(space.high > 1e3, np.maximum(low, -1) + 2.0, space.high)
        values = rng.uniform(low, high, shape)
        return np.asarray(values if np.dtype(space.dtype).kind == "f" else values.round().astype(np.int64))
    counts = space.nvec if hasattr(space, "nvec") else space.n if not space.shape else 2
    return np.asarray(rng.uniform(0, counts, shape).astype(np.int64))


def _flattened(space: Any, rng: Any) -> np.ndarray:
    """A sample as RLlib's preprocessors lay it out: parts side by side, and choices one-hot."""
    if hasattr(space, "spaces"):
        parts = space.spaces.values() if isinstance(space.spaces, dict) else space.spaces
        return np.concatenate([_flattened(part, rng) for part in parts], axis=1)
    if space.shape is None:
        return np.zeros((_ROWS, 0))
    values = _sample(space, rng).reshape(_ROWS, -1)
    if type(space).__name__ not in ("Discrete", "MultiDiscrete"):
        return values.astype(np.float64)
    counts = np.ravel(space.nvec if hasattr(space, "nvec") else space.n)
    return np.concatenate([np.eye(count)[column] for count, column in zip(counts, values.T)], axis=1)
