"""`tf_session_args` for policies that have no session."""

from typing import Any, Callable, Dict

from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap

_THREADS = ("intra_op_parallelism_threads", "inter_op_parallelism_threads")
# RLlib's defaults, for remote workers and for the local one. They are no limits of the program's own.
_DEFAULT_THREADS = (2, 8)


def _new_worker(original: Callable[..., None], worker: Any, *args: Any, **kwargs: Any) -> None:
    config = kwargs.get("config") or kwargs.get("policy_config")
    if config is not None and config.get("framework") in ("tf2", "tfe"):
        from tfshim.eager.options import configure

        configure(_chosen(config.get("tf_session_args") or {}))
    original(worker, *args, **kwargs)


def _chosen(options: Dict[str, Any]) -> Dict[str, Any]:
    return {
        key: value for key, value in options.items() if not (key in _THREADS and value in _DEFAULT_THREADS)
    }


@patch("rllib.session_options", "ray.rllib.evaluation.rollout_worker", mode="tf2")
def session_options(module: Any) -> bool:
    """Carries `tf_session_args` and `local_tf_session_args` over to `tf.config` in each worker.

    Those are the visible GPUs, how their memory is taken, and limits on threads. Eager RLlib ignores them.
    """
    wrap(module.RolloutWorker, "__init__", _new_worker)
    return True
