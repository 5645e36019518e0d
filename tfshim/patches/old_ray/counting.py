"""What counts as a step, when an iteration ends, and how often a replaying algorithm learns."""

from typing import Any, Callable, Dict, List

from tfshim import _emulated
from tfshim.patches.registry import patch
from tfshim.patches.rllib import _algorithms
from tfshim.patches.tools import wrap
from tfshim.tables.rllib_keys import algorithm_named

_LEARNING_STARTS = "num_steps_sampled_before_learning_starts"
_WORKER = "ray.rllib.evaluation.rollout_worker"
_GROUPS = {"ray.rllib.evaluation.worker_set": "WorkerSet", "ray.rllib.env.env_runner_group": "EnvRunnerGroup"}


def _in_env_steps(global_vars: Any) -> Any:
    algorithm = _algorithms.in_training()
    if algorithm is None or not global_vars:
        return global_vars
    counters: Dict[str, int] = algorithm._counters
    if global_vars.get("timestep") != counters.get("num_agent_steps_sampled"):
        return global_vars
    return dict(global_vars, timestep=counters.get("num_env_steps_sampled", global_vars["timestep"]))


def _set_global_vars(
    original: Callable[..., Any], worker: Any, global_vars: Any, *args: Any, **kwargs: Any
) -> Any:
    return original(worker, _in_env_steps(global_vars), *args, **kwargs)


def _sync_weights(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if "global_vars" in kwargs:
        kwargs["global_vars"] = _in_env_steps(kwargs["global_vars"])
    return original(*args, **kwargs)


@patch("old_ray.schedules", _WORKER, *_GROUPS, *_algorithms.MODULES, changed_in=(1, 13))
def schedules(module: Any) -> bool:
    """Makes schedules count the environment's steps.

    PPO, A2C and MARWIL now count every agent's, so with N agents a learning rate falls N times too fast.
    """
    if module.__name__ in _algorithms.MODULES:
        return _algorithms.follow_training(module)
    if module.__name__ == _WORKER:
        wrap(module.RolloutWorker, "set_global_vars", _set_global_vars)
        return True
    group = getattr(module, _GROUPS[module.__name__], None)
    if "sync_weights" not in getattr(group, "__dict__", ()):
        return False
    wrap(group, "sync_weights", _sync_weights)
    return True


def _build_batch(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    batch = original(*args, **kwargs)
    if list(batch.policy_batches) == ["default_policy"]:
        batch.count = batch.policy_batches["default_policy"].count
    return batch


@patch("old_ray.default_policy_steps", _algorithms.RUNNER, changed_in=(2, 3))
def default_policy_steps(module: Any) -> bool:
    """Counts each agent's step where all agents share the default policy.

    Such samples were a plain `SampleBatch`, so `train_batch_size` and `timesteps_total` counted its rows.
    """
    wrap(module, "_build_multi_agent_batch", _build_batch)
    return True


def _iteration_is_over(original: Callable[..., bool], iteration: Any, *args: Any) -> bool:
    is_over = original(iteration, *args)
    algorithm = iteration.algo
    families = {algorithm_named(cls.__name__) for cls in type(algorithm).__mro__}
    if not is_over or families & {"SAC", "APEX"} or "DQN" not in families or _emulated.is_before(0, 8, 5):
        return is_over
    config = algorithm.config
    least = config.get("min_sample_timesteps_per_iteration") or config.get(
        "min_sample_timesteps_per_reporting"
    )
    return not least or bool(iteration.sampled > least)


def _new_iteration(original: Callable[..., Any], algorithm: Any) -> Any:
    """Ray 1.13 makes a new class for each iteration."""
    iteration = original(algorithm)
    iteration.algo = algorithm
    wrap(type(iteration), "should_stop", _iteration_is_over)
    return iteration


@patch("old_ray.dqn_iterations", *_algorithms.MODULES, changed_in=(0, 8, 6))
def dqn_iterations(module: Any) -> bool:
    """Makes DQN sample more than `timesteps_per_iteration` steps in an iteration, as Ray 0.8.5 did."""
    if _algorithms.base_class(module) is None:
        return False
    if hasattr(module, "TrainIterCtx"):
        wrap(module.TrainIterCtx, "should_stop", _iteration_is_over)
    else:
        wrap(module.Trainer, "_step_context", _new_iteration)
    return True


def _step(original: Callable[..., Any], algorithm: Any) -> Any:
    settings = vars(algorithm.config)  # It is frozen.
    start = settings.get(_LEARNING_STARTS)
    if not start:
        return original(algorithm)
    settings[_LEARNING_STARTS] = start - 1
    try:
        return original(algorithm)
    finally:
        settings[_LEARNING_STARTS] = start


@patch("old_ray.learning_starts", _algorithms.MODULES[1], changed_in=(2, 0))
def learning_starts(module: Any) -> bool:
    """Makes a replaying algorithm learn once it has `learning_starts` steps, and not only with more."""
    wrap(module.Algorithm, "step", _step)
    return True


def _rounds(original: Callable[..., List[int]], config: Any) -> List[int]:
    """How many times to sample, and how many times to learn, in one training step."""
    if not config["training_intensity"]:
        return original(config)
    sampled = config.get_rollout_fragment_length()
    if _emulated.is_since(1, 4):
        envs = vars(config).get("num_envs_per_env_runner") or config["num_envs_per_worker"]
        sampled *= envs * max(config["num_workers"], 1)
    updates = config["training_intensity"] * sampled / config["train_batch_size"]
    return [1, round(updates)] if updates >= 1 else [round(1 / updates), 1]


@patch("old_ray.training_intensity", "ray.rllib.algorithms.dqn.dqn", changed_in=(2, 0))
def training_intensity(module: Any) -> bool:
    """Makes DQN's and SAC's `training_intensity` give as many updates as it did.

    Ray 2 counts one worker more than there are. Before Ray 1.4, workers and environments did not count.
    """
    wrap(module, "calculate_rr_weights", _rounds)
    return True
