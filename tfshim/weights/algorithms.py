"""Recognizes RLlib's algorithms, workers and policies in every version, and leads from one to the next."""

from typing import Any, Callable, Dict, Iterable, List

from tfshim.weights.checkpoint import WeightsError, listing


def is_a(value: Any, *class_names: str) -> bool:
    """Whether `value` is an instance of one of RLlib's classes, whose modules moved between versions."""
    return any(
        cls.__name__ in class_names and cls.__module__.startswith("ray.") for cls in type(value).__mro__
    )


def is_algorithm(value: Any) -> bool:
    return is_a(value, "Algorithm", "Trainer")


def is_tf_policy(value: Any) -> bool:
    return is_a(value, "TFPolicy") or is_eager_policy(value)


def is_eager_policy(value: Any) -> bool:
    return is_a(value, "EagerTFPolicy", "EagerTFPolicyV2")


def policies_of(worker: Any) -> Dict[Any, Any]:
    """A worker's policies by id. Its map is a cache, which only `keys` and look-ups see through."""
    ids = list(worker.policy_map.keys())
    return {key: worker.policy_map[key] for key in ids}


def worker_sets(algorithm: Any) -> List[Any]:
    """The algorithm's workers for training and, if it has any, for evaluation."""
    new = hasattr(algorithm, "env_runner_group")
    attributes = ("env_runner_group", "eval_env_runner_group") if new else ("workers", "evaluation_workers")
    found = (getattr(algorithm, attribute, None) for attribute in attributes)
    return [workers for workers in found if is_a(workers, "WorkerSet", "EnvRunnerGroup")]


def local_worker(target: Any) -> Any:
    """The rollout worker that holds the policies of an algorithm or a worker; None for anything else."""
    if not is_algorithm(target):
        return target if is_a(target, "RolloutWorker") else None
    for workers in worker_sets(target)[:1]:
        worker = workers.local_env_runner if hasattr(workers, "local_env_runner") else workers.local_worker()
        if is_a(worker, "RolloutWorker"):
            return worker
    raise WeightsError("{} keeps no policies in a local rollout worker".format(type(target).__name__))


def on_every_worker(target: Any, action: Callable[[Any], object]) -> None:
    """Runs `action` on a worker, or on all of an algorithm's, and waits for them."""
    if not is_algorithm(target):
        action(target)
        return
    for workers in worker_sets(target):
        (getattr(workers, "foreach_env_runner", None) or workers.foreach_worker)(action)


def choose_policy(available: Iterable[Any], policy_id: Any) -> Any:
    """`policy_id`, or the only policy if it is None."""
    ids = list(available)
    if policy_id is None and len(ids) == 1:
        return ids[0]
    if policy_id not in ids:
        problem = "name one with policy_id" if policy_id is None else "none is {!r}".format(policy_id)
        raise WeightsError("the policies are {}: {}".format(listing(sorted(map(str, ids)), 50), problem))
    return policy_id
