"""What trainers, workers and Tune's analyses gave, and Ray 2's no longer do."""

import contextlib
import os
import pickle
import re
import tempfile
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

from tfshim import _emulated

__all__ = [
    "CheckpointPaths",
    "checkpoint_paths",
    "collect_episodes",
    "collect_metrics",
    "dones_key",
    "is_multi_agent",
    "learner_stats_by_policy",
    "path_of",
    "plain_batch",
    "preprocessors",
    "remote_workers",
    "restore_from_object",
    "save_checkpoint",
    "save_to_object",
    "trainer_name",
    "with_terminateds",
]

# Beside a checkpoint's file: Ray 2's own form of it. Ray takes any folder with such a file for an old one.
NATIVE_FOLDER = "algorithm"
# Beside a checkpoint's files: the path that `save_checkpoint` returned, from the checkpoint's folder.
_RETURNED_PATH = ".returned_path"


def save_checkpoint(trainer: Any, checkpoint_dir: Optional[str] = None) -> Any:
    """Save into a folder named after the iteration, under `checkpoint_dir` or the trainer's log folder.

    Returns the path to give to `trainer.restore`. In a program that behaves like a Ray before 2.0 that is a
    file, `checkpoint-1`, which holds all of the state and can be copied on its own.
    Ray's own form lies beside it, in the folder `algorithm`.
    Anything but a Tune trainable is left to its own `save`.
    """
    if not any(base.__module__.startswith("ray.tune.") for base in type(trainer).__mro__):
        return trainer.save() if checkpoint_dir is None else trainer.save(checkpoint_dir)
    folder = os.path.join(checkpoint_dir or trainer.logdir, folder_name(trainer.iteration))
    if not _emulated.is_before(2, 0):
        return str(trainer.save(os.path.abspath(folder)).checkpoint.path)
    trainer.save(os.path.abspath(os.path.join(folder, NATIVE_FOLDER)))
    return write_file(trainer, os.path.abspath(folder))


def folder_name(iteration: int) -> str:
    return ("checkpoint_%d" if _emulated.is_before(1, 3) else "checkpoint_%06d") % iteration


def write_file(trainer: Any, folder: str) -> str:
    import ray

    path = os.path.join(folder, "checkpoint-%d" % trainer.iteration)
    Path(path).write_bytes(ray.cloudpickle.dumps(trainer.__getstate__()))
    metadata = {"iteration": trainer.iteration, "ray_version": ray.__version__}
    Path(path + ".tune_metadata").write_bytes(pickle.dumps(metadata))
    return path


def save_to_object(trainer: Any) -> bytes:
    """A checkpoint as bytes: its files by name, in the layout that the method of this name had."""
    with tempfile.TemporaryDirectory() as folder:
        trainer.save(folder)
        files = (path for path in Path(folder).rglob("*") if path.is_file())
        data = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
    return pickle.dumps({"checkpoint_name": ".", "data": data})


def restore_from_object(trainer: Any, obj: bytes) -> None:
    """Restore what `save_to_object` gave, here or on the old Ray."""
    from tfshim.weights import restore

    saved = pickle.loads(obj)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in saved["data"].items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        restore(trainer, str(Path(folder, saved["checkpoint_name"])))


def collect_episodes(
    local_worker: Any = None,
    remote_workers: Any = None,
    to_be_collected: Any = None,
    timeout_seconds: float = 180,
) -> Tuple[List[Any], List[Any]]:
    """The episodes that the workers have finished, and the requests that did not answer in time."""
    import ray

    pending = [worker.apply.remote(lambda worker: worker.get_metrics()) for worker in remote_workers or ()]
    pending += to_be_collected or ()
    answered: List[Any] = []
    if pending:
        answered, pending = ray.wait(pending, num_returns=len(pending), timeout=float(timeout_seconds))
    metrics = ray.get(answered) + ([local_worker.get_metrics()] if local_worker else [])
    return [episode for episodes in metrics for episode in episodes], pending


def collect_metrics(*args: Any, keep_custom_metrics: bool = False, **kwargs: Any) -> Any:
    """The summary of what `collect_episodes` gives for the same arguments."""
    from ray.rllib.evaluation.metrics import summarize_episodes

    episodes, _ = collect_episodes(*args, **kwargs)
    return summarize_episodes(episodes, episodes, keep_custom_metrics=keep_custom_metrics)


def checkpoint_paths(analysis: Any, trial: Any, metric: Optional[str] = None) -> List[Tuple[str, Any]]:
    """The path of each of a trial's checkpoints with its value of `metric`. `trial` may be its folder."""
    if isinstance(trial, str):
        found = [each for each in analysis.trials if os.path.abspath(trial) in (each.path, each.local_path)]
        if not found:
            raise ValueError("no trial of this analysis is in %s" % trial)
        trial = found[0]
    pairs = analysis._get_trial_checkpoints_with_metric(trial, metric)
    return [(path_of(checkpoint), value) for checkpoint, value in pairs]


def path_of(checkpoint: Any) -> Any:
    """The folder of one of Tune's checkpoints, or its file if it has the layout of `save_checkpoint`.

    None, where there was no checkpoint, stays None.
    """
    path = getattr(checkpoint, "path", checkpoint)
    has_a_file = isinstance(path, str) and os.path.isdir(os.path.join(path, NATIVE_FOLDER))
    files = old_files(path) if has_a_file else []
    return files[0] if len(files) == 1 else path


def old_files(folder: Any) -> List[str]:
    names = (name for name in os.listdir(folder) if re.fullmatch(r"checkpoint-\d+", name))
    return [os.path.join(folder, name) for name in names]


def plain_batch(samples: Any) -> Any:
    """The `SampleBatch` of the default policy if the samples hold nothing else; otherwise the samples."""
    batches = getattr(samples, "policy_batches", {})
    return batches["default_policy"] if list(batches) == ["default_policy"] else samples


def dones_key(columns: Any) -> str:
    """The key under which "dones" can be set: "terminateds" for a `SampleBatch`, and "dones" for a dict."""
    return str(getattr(columns, "TERMINATEDS", "dones"))


def with_terminateds(columns: Dict[str, Any]) -> Dict[str, Any]:
    """The columns for a new `SampleBatch`, with "dones" under its new name."""
    return {"terminateds" if key == "dones" else key: values for key, values in columns.items()}


def learner_stats_by_policy(learner: Dict[str, Any]) -> Dict[str, Any]:
    """What a result's `["info"]["learner"]` was before Ray 1.2: each policy's statistics."""
    return {policy: entry.get("learner_stats", entry) for policy, entry in learner.items()}


def is_multi_agent(worker: Any) -> bool:
    """What `worker.multiagent` was: whether it has any policy but the default one."""
    return list(worker.policy_map.keys()) != ["default_policy"]


def remote_workers(workers: Any) -> List[Any]:
    """What `remote_workers()` gave: the actors of a set of workers."""
    return list(workers._worker_manager.actors().values())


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


class CheckpointPaths:
    """A `Trainable` mixin: `save_checkpoint` may return a file's path, and `load_checkpoint` gets it back.

    Since Ray 2.7 Tune refuses any path but the checkpoint's folder, and passes only that.
    """

    def save(self: Any, *args: Any, **kwargs: Any) -> Any:
        with _intercepted(self, "save_checkpoint", _keep_path):
            return super().save(*args, **kwargs)  # type: ignore[misc]

    def restore(self: Any, *args: Any, **kwargs: Any) -> Any:
        with _intercepted(self, "load_checkpoint", _give_path):
            return super().restore(*args, **kwargs)  # type: ignore[misc]


@contextlib.contextmanager
def _intercepted(trainable: Any, name: str, through: Callable[[Any, Any], Any]) -> Iterator[None]:
    """Only Tune's own call is changed: a call through `super()` still gives and takes the path."""
    method = getattr(trainable, name)
    setattr(trainable, name, lambda checkpoint: through(method, checkpoint))
    try:
        yield
    finally:
        delattr(trainable, name)


def _keep_path(save: Callable[[str], Any], folder: str) -> Any:
    saved = save(folder)
    if not isinstance(saved, (str, Path)):
        return saved
    Path(folder, _RETURNED_PATH).write_text(os.path.relpath(str(saved), folder))
    return None


def _give_path(load: Callable[[Any], Any], checkpoint: Any) -> Any:
    if isinstance(checkpoint, str) and Path(checkpoint, _RETURNED_PATH).exists():
        checkpoint = str(Path(checkpoint, Path(checkpoint, _RETURNED_PATH).read_text()))
    return load(checkpoint)
