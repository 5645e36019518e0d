"""The weights that A3C sends while it waits for gradients."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap


def _sync_weights(original: Callable[..., None], workers: Any, *args: Any, **kwargs: Any) -> None:
    is_idle = kwargs.get("to_worker_indices") == [] and kwargs.get("global_vars") is None
    if not is_idle or kwargs.get("from_worker_or_learner_group") is not None:
        original(workers, *args, **kwargs)


@patch("old_ray.idle_sync", "ray.rllib.algorithms.a3c.a3c", changed_in=(2, 2))
def idle_sync(module: Any) -> bool:
    """Makes A3C send weights only to the workers whose gradients it has applied.

    When there are none, Ray 2.8 takes the empty list for all. Its workers then fall ever further behind.
    """
    from ray.rllib.evaluation import worker_set

    wrap(worker_set.WorkerSet, "sync_weights", _sync_weights)
    return True
