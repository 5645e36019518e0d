"""`algorithm.restore(path)` for checkpoints of any age."""

import functools
import os
import sys
from pathlib import Path
from typing import Any, Dict

from tfshim.weights import algorithms, lstm, rllib_format, training_state
from tfshim.weights.checkpoint import Checkpoint, WeightsError
from tfshim.weights.loading import load, logger
from tfshim.weights.reading import read


def restore(algorithm: Any, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Any:
    """Restores with RLlib what this Ray wrote in this mode, and loads any other checkpoint by name.

    RLlib fails on a checkpoint of another version or of graph mode, or loads nothing without a word.
    Anything that is no algorithm with TensorFlow policies gets its own `restore` called.
    """
    native = functools.partial(algorithm.restore, checkpoint_path, *args, **kwargs)
    path = _local_path(checkpoint_path)
    if not algorithms.is_algorithm(algorithm) or not os.path.exists(path) or not _has_tf_policies(algorithm):
        return native()
    try:
        checkpoint = read(path)
    except WeightsError:
        if _is_this_ray(rllib_format.folder_version(Path(path))):  # Such as the msgpack format.
            return native()
        raise
    if not _is_native(checkpoint, algorithm):
        _load_with_training_state(algorithm, checkpoint)
        _resume(algorithm, checkpoint.progress or {})
        return None
    # RLlib wants the file before Ray 2 and the folder after, and a string.
    result = algorithm.restore(checkpoint.path, *args, **kwargs) if _is_path(checkpoint_path) else native()
    hardened = [key for key, policy in checkpoint.policies.items() if policy.hard_gates]
    if hardened:
        algorithms.on_every_worker(algorithm, functools.partial(_harden_gates, hardened))
    return result


def _load_with_training_state(algorithm: Any, checkpoint: Checkpoint) -> None:
    states = rllib_format.training_states(checkpoint) if checkpoint.format == rllib_format.FORMAT else {}
    carried = (rllib_format.OPTIMIZER_STATE, rllib_format.KL_COEFFICIENT)
    saved = {
        key: policy._replace(unread=[x for x in policy.unread or () if key not in states or x not in carried])
        for key, policy in checkpoint.policies.items()
    }
    report = load(algorithm, checkpoint._replace(policies=saved))
    policies = algorithms.policies_of(algorithms.local_worker(algorithm))
    for key, policy in ((str(key), policy) for key, policy in policies.items() if str(key) in report.loaded):
        saved_id = key if key in saved else next(iter(saved))
        optimizer, coefficient = states.get(saved_id, ({}, None))
        if coefficient is not None:
            training_state.set_kl_coefficient(policy, coefficient)
        was_saved = saved_id in states and carried[0] in (checkpoint.policies[saved_id].unread or ())
        if was_saved and not training_state.set_optimizer(policy, key, report.loaded[key], optimizer):
            logger.warning("%s: the optimizer state of %s does not fit its optimizer", checkpoint.path, key)


def _is_path(value: Any) -> bool:
    # The Checkpoint of Ray 2 has an `__fspath__` too, which only raises.
    return isinstance(value, (str, os.PathLike)) and not hasattr(value, "filesystem")


def _local_path(checkpoint: Any) -> str:
    """The path of a checkpoint, of Ray's Checkpoint object, or of the result of `save()`."""
    if not _is_path(checkpoint):
        checkpoint = getattr(getattr(checkpoint, "checkpoint", checkpoint), "path", "")
    return os.path.expanduser(str(os.fspath(checkpoint))) if _is_path(checkpoint) else ""


def _has_tf_policies(algorithm: Any) -> bool:
    try:
        policies = algorithms.policies_of(algorithms.local_worker(algorithm))
    except WeightsError:
        return False
    return any(map(algorithms.is_tf_policy, policies.values()))


def _is_this_ray(version: Any) -> bool:
    return str(version).split(".")[:2] == str(sys.modules["ray"].__version__).split(".")[:2]


def _is_native(checkpoint: Checkpoint, algorithm: Any) -> bool:
    """Whether RLlib can restore it: this Ray wrote it in this mode, for a whole algorithm."""
    if not rllib_format.is_of_algorithm(checkpoint):
        return False
    policies = algorithms.policies_of(algorithms.local_worker(algorithm))
    eager = any(map(algorithms.is_eager_policy, policies.values()))
    keyed_by = {policy.keyed_by for policy in checkpoint.policies.values() if policy.weights}
    if not _is_this_ray(checkpoint.ray_version) or keyed_by != {"order" if eager else "names"}:
        return False
    # In graph mode RLlib skips each name that it does not know, and names change with TensorFlow.
    return eager or all(
        set(saved.weights) == set(policies[key].get_weights())
        for key, saved in checkpoint.policies.items()
        if saved.weights and key in policies
    )


def _resume(algorithm: Any, progress: Dict[str, Any]) -> None:
    """Carries the counters on, so that stop conditions and schedules do not start again."""
    for key, value in progress.items():
        setattr(algorithm, "_" + key, value)
    steps = progress.get("timesteps_total")
    if steps:
        counters = getattr(algorithm, "_counters", {})
        counters.update(num_env_steps_sampled=steps, num_agent_steps_sampled=steps)
        algorithms.on_every_worker(algorithm, functools.partial(_set_timestep, steps))


def _set_timestep(steps: int, worker: Any) -> None:
    worker.set_global_vars({"timestep": steps})


def _harden_gates(policy_ids: Any, worker: Any) -> None:
    for key in policy_ids:
        if key in worker.policy_map and lstm.has_soft_gates(worker.policy_map[key]):
            lstm.harden_gates(worker.policy_map[key])
