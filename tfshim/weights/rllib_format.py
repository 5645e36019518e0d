"""Reads RLlib's checkpoints.

Up to Ray 2.0 a checkpoint is one pickle whose `worker` entry is another pickle. Later it is a folder
with a pickle for the algorithm and one for each policy, or for each module of the new API stack.
"""

import base64
import io
import json
import zlib
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional, Tuple

import numpy as np

from tfshim.weights import npy, pickles
from tfshim.weights.checkpoint import (
    DEFAULT_POLICY,
    NO_POLICY,
    Arrays,
    Checkpoint,
    Moments,
    SavedPolicy,
    WeightsError,
)
from tfshim.weights.filters import MOMENT_FIELDS, STATS_FIELDS
from tfshim.weights.lstm import HARD_GATES_KEY

FORMAT = "RLlib"
ALGORITHM_STATE = "algorithm_state.pkl"
POLICY_STATE = "policy_state.pkl"
MODULE_STATE = "module_state.pkl"
OPTIMIZER_STATE, KL_COEFFICIENT = "optimizer state", "KL coefficient"
_UNREAD = {
    "_optimizer_variables": OPTIMIZER_STATE,
    "_exploration_state": "exploration state",
    "current_kl_coeff": KL_COEFFICIENT,
}
_PROGRESS = ("iteration", "timesteps_total", "time_total", "episodes_total")


def read_file(path: Path) -> Checkpoint:
    """A checkpoint of Ray 2.0 or older, one policy's state, or a pickled `get_weights()`."""
    with _pickle(path) as state:
        policies = _policies(state, path.parent.name if path.name in (POLICY_STATE, MODULE_STATE) else None)
        # Tune counts steps only for some algorithms; the others keep their own count.
        steps = _entry(state, "train_exec_impl", "counters", "num_steps_sampled")
        progress = _numbers({"timesteps_total": steps or _entry(state, "optimizer", "num_steps_sampled")})
    metadata_path = Path(str(path) + ".tune_metadata")
    if not metadata_path.is_file():
        return Checkpoint(str(path), FORMAT, policies, progress=progress)
    with _pickle(metadata_path) as metadata:
        metadata = metadata if isinstance(metadata, dict) else {}
        version = metadata.get("ray_version")
        for counts in (metadata.get("last_result"), metadata):
            progress.update(_numbers({key: _entry(counts, key) for key in _PROGRESS}))
    return Checkpoint(str(path), FORMAT, policies, version if isinstance(version, str) else None, progress)


def read_folder(folder: Path) -> Checkpoint:
    """A checkpoint of Ray 2.1 or newer: an algorithm's or a policy's."""
    files = sorted(folder.glob("policies/*/" + POLICY_STATE)) or sorted(folder.glob(POLICY_STATE))
    files = files or sorted(folder.glob("learner_group/learner/rl_module/*/" + MODULE_STATE))
    policies = {}
    for file in files:
        policies.update(read_file(file).policies)
    progress = {}
    if (folder / ALGORITHM_STATE).is_file():
        with _pickle(folder / ALGORITHM_STATE) as state:
            worker = _entry(state, "worker")
            policies = _with_filters(policies or _policies(state, None), _entry(worker, "filters"))
            steps = _entry(state, "counters", "num_env_steps_sampled")
            progress = _numbers({"iteration": _entry(state, "training_iteration"), "timesteps_total": steps})
    if not policies:
        raise WeightsError("it holds no policy_state.pkl (the msgpack format is not read)")
    return Checkpoint(str(folder), FORMAT, policies, folder_version(folder), progress)


def training_states(checkpoint: Checkpoint) -> Dict[str, Tuple[Arrays, Optional[float]]]:
    """What `read` leaves on disk: each policy's optimizer variables by name, and its KL coefficient."""
    path, found = Path(checkpoint.path), {}
    for file in [path] if path.is_file() else sorted(path.glob("policies/*/" + POLICY_STATE)):
        with _pickle(file) as state:
            states = _policy_states(_worker(state)) or {file.parent.name: state}
            for policy_id, saved in states.items():
                slots = _entry(saved, "_optimizer_variables")
                arrays = (
                    {str(k): pickles.as_array(v) for k, v in slots.items()} if isinstance(slots, dict) else {}
                )
                coefficient = _numbers({"kl": _entry(saved, "current_kl_coeff")}).get("kl")
                found[str(policy_id)] = {k: v for k, v in arrays.items() if v is not None}, coefficient
    return found


def folder_version(folder: Path) -> Optional[str]:
    """The Ray that wrote a checkpoint folder, if it says."""
    try:
        return str(json.loads((folder / "rllib_checkpoint.json").read_text("utf-8"))["ray_version"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def is_of_algorithm(checkpoint: Checkpoint) -> bool:
    """Whether an algorithm's `save` wrote it. An export and a policy's folder name their Ray too."""
    path = Path(checkpoint.path)
    return checkpoint.format == FORMAT and (path.is_file() or (path / ALGORITHM_STATE).is_file())


@contextmanager
def _pickle(path: Path) -> Iterator[Any]:
    with path.open("rb") as stream:
        yield pickles.parse(pickles.whole(stream))


def _entry(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _numbers(values: Dict[str, Any]) -> Dict[str, Any]:
    numbers = {}
    for key, value in values.items():
        array = pickles.as_array(value)
        value = array.item() if array is not None and array.size == 1 else value
        if isinstance(value, (int, float)):
            numbers[key] = value
    return numbers


def _worker(state: Any) -> Any:
    # "evaluator" is the worker's name up to Ray 0.7.0.
    worker = _entry(state, "worker") or _entry(state, "evaluator") or state
    blob = pickles.as_blob(worker)
    return pickles.parse(blob) if blob else worker


def _policy_states(worker: Any) -> Optional[Dict[Any, Any]]:
    states = _entry(worker, "policy_states") or _entry(worker, "state")
    return states if isinstance(states, dict) else None


def _policies(state: Any, folder_name: Optional[str]) -> Dict[str, SavedPolicy]:
    worker = _worker(state)
    states = _policy_states(worker)
    if states is not None:
        policies = {str(policy_id): _policy(saved) for policy_id, saved in states.items()}
        policies = _with_filters(policies, worker.get("filters"))
    elif _entry(state, "filter") is not None:  # ES and ARS keep one flat vector and its filter.
        policies = _with_filters({DEFAULT_POLICY: _policy(state)}, {DEFAULT_POLICY: state["filter"]})
    elif isinstance(state, dict) and not any(map(_is_weights, (state, state.get("weights")))):
        policies = {str(key): _policy(value) for key, value in state.items() if _is_weights(value)}
    else:
        named = _entry(state, "policy_spec", "config", "__policy_id")
        policies = {named if isinstance(named, str) else folder_name or NO_POLICY: _policy(state)}
    if not any(policy.weights for policy in policies.values()):
        raise WeightsError("it is a pickle, but holds no weights")
    return policies


def _is_weights(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return any(isinstance(item, pickles.Record) and "numpy" in item.name for item in items)


def _policy(state: Any) -> SavedPolicy:
    unread = [words for key, words in _UNREAD.items() if _entry(state, key)]
    weights = state["weights"] if isinstance(state, dict) and "weights" in state else state
    if isinstance(weights, list) and len(weights) == 2 and isinstance(weights[1], float):
        weights, unread = weights[0], ["exploration state"]  # DQN kept its epsilon so until Ray 0.8.1.
    entries: Dict[Any, Any]
    if isinstance(weights, (list, tuple)):
        keyed_by, entries = "order", dict(enumerate(weights))
    elif isinstance(weights, dict):
        keyed_by, entries = "names", weights
    else:
        keyed_by, entries = "flat", {} if weights is None else {"flat": weights}
    arrays = {str(name): pickles.as_array(value) for name, value in entries.items() if name not in _UNREAD}
    unread += ["{} (it is no array of numbers)".format(name) for name in arrays if arrays[name] is None]
    return SavedPolicy(
        {name: array for name, array in arrays.items() if array is not None},
        keyed_by,
        _connector_moments(_entry(state, "connector_configs", "agent")),
        unread,
        _entry(state, "policy_spec", "config", HARD_GATES_KEY) is True,
    )


def _with_filters(policies: Dict[str, SavedPolicy], filters: Any) -> Dict[str, SavedPolicy]:
    saved = {str(key): value for key, value in filters.items()} if isinstance(filters, dict) else {}
    return {
        policy_id: policy._replace(moments=_filter_moments(saved.get(policy_id)) or policy.moments)
        for policy_id, policy in policies.items()
    }


def _filter_moments(saved: Any) -> List[Moments]:
    attributes = saved.attributes if isinstance(saved, pickles.Record) else {}
    stats = [attributes[field] for field in STATS_FIELDS if field in attributes]
    return [_moments(stat.attributes) for stat in _leaves(stats)]


def _leaves(structure: Any, depth: int = 0) -> Iterator[pickles.Record]:
    """The records in nested containers, in the order of `tree.flatten`."""
    if depth > 50:
        raise WeightsError("its observation filter is damaged")
    if isinstance(structure, dict):
        structure = [structure[key] for key in sorted(structure, key=str)]
    if isinstance(structure, pickles.Record):
        yield structure
    elif isinstance(structure, (list, tuple)):
        for item in structure:
            yield from _leaves(item, depth + 1)


def _connector_moments(pipeline: Any) -> Optional[List[Moments]]:
    """A policy's own checkpoint keeps the filter among its connectors, as (name, state) pairs."""
    connectors = pipeline[1] if isinstance(pipeline, tuple) and len(pipeline) == 2 else None
    for connector in connectors if isinstance(connectors, list) else ():
        stats = _entry(connector[-1], "running_stats") if isinstance(connector, tuple) and connector else None
        if isinstance(stats, list):
            return [_moments(stat) for stat in stats]
    return None


def _moments(stat: Any) -> Moments:
    for fields in MOMENT_FIELDS:
        pushes, mean, squares = (_entry(stat, field) for field in fields)
        mean, squares = _stat_array(mean), _stat_array(squares)
        count = _numbers({"pushes": pushes})
        if count and mean is not None and squares is not None:
            return Moments(int(count["pushes"]), mean, squares)
    raise WeightsError("its observation filter has a layout that is not known")


def _stat_array(value: Any) -> Optional[np.ndarray]:
    if not isinstance(value, str):
        return pickles.as_array(value)
    try:
        data = zlib.decompress(base64.b64decode(value))
        return npy.read_array(lambda: io.BytesIO(data), len(data))
    except (ValueError, EOFError, zlib.error):
        return None
