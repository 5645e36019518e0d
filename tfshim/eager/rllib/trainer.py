"""The plain trainer that ``build_trainer`` made by default: sample, take one gradient step, share weights."""

import contextlib
from typing import Any, Dict

import ray
from ray.rllib.execution.rollout_ops import synchronous_parallel_sample
from ray.rllib.execution.train_ops import train_one_step
from ray.rllib.utils import merge_dicts
from ray.rllib.utils.debug import update_global_seed_if_necessary
from ray.rllib.utils.metrics import NUM_AGENT_STEPS_SAMPLED, NUM_ENV_STEPS_SAMPLED

from tfshim.eager.rllib._ray import RAY_2, as_dict, find
from tfshim.tables.rllib_keys import COMMON_DEFAULTS, RAY_LATEST, parse_version
from tfshim.tables.rllib_tune import EPISODE_KEYS, EPISODE_RESULTS

__all__ = ["Trainer", "learner_stats", "with_defaults"]

_LATEST = parse_version(ray.__version__) >= RAY_LATEST
_Algorithm: Any = find("agents.trainer.Trainer", "algorithms.algorithm.Algorithm")


class Trainer(_Algorithm):  # type: ignore[misc]
    """Trains whatever ``get_default_policy_class`` returns. Ray 2.61's own base class no longer can."""

    @classmethod
    def get_default_config(cls) -> Any:
        """RLlib's common settings, with the exploration and workers that every trainer used to start from."""
        if not RAY_2:
            return super().get_default_config()
        config = type(super().get_default_config())(algo_class=cls)
        if hasattr(config, "api_stack"):
            config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
        config.exploration_config = {"type": "StochasticSampling"}
        return config.update_from_dict(COMMON_DEFAULTS).framework("tf2")

    def setup(self, config: Any) -> None:
        """Calls a subclass's ``_init`` in place of making workers, which Ray 2.61 no longer does."""
        if _LATEST:
            update_global_seed_if_necessary(self.config.framework_str, self.config.seed)
            with contextlib.suppress(NotImplementedError):
                self._init(self.config, self.env_creator)
                self.callbacks = self.config.callbacks_class()
                self.local_replay_buffer = None
                self._set_up_metrics()
                return
        super().setup(config)
        if self.__dict__.get("workers", True) is None:
            del self.workers  # RLlib would try to save and to stop them.

    def _init(self, config: Any, env_creator: Any) -> None:
        raise NotImplementedError  # This asks for RLlib's workers.

    def __getstate__(self) -> Any:
        if not _LATEST or self.env_runner_group is not None:
            return super().__getstate__()
        state = {"algorithm_class": type(self), "config": self.config}
        return {**state, "counters": self._counters, "training_iteration": self.training_iteration}

    def log_result(self, result: Dict[str, Any]) -> None:
        """Puts the episode results of a subclass's own ``step`` where Ray 2.61's readers look, too."""
        if _LATEST:
            for key in EPISODE_KEYS.intersection(result):
                result.setdefault(EPISODE_RESULTS, {}).setdefault(key, result[key])
        super().log_result(result)

    def training_step(self) -> Dict[str, Any]:
        """One batch of ``train_batch_size`` steps, and one update from it."""
        workers = self.env_runner_group if hasattr(self, "env_runner_group") else self.workers
        limit = "max_agent_steps" if self.config.count_steps_by == "agent_steps" else "max_env_steps"
        batch = synchronous_parallel_sample(worker_set=workers, **{limit: self.config.train_batch_size})
        if not batch:
            return {}
        batch = batch.as_multi_agent()
        self._counters[NUM_AGENT_STEPS_SAMPLED] += batch.agent_steps()
        self._counters[NUM_ENV_STEPS_SAMPLED] += batch.env_steps()
        results: Dict[str, Any] = train_one_step(self, batch)
        progress = {"timestep": self._counters[NUM_ENV_STEPS_SAMPLED]}
        workers.sync_weights(policies=list(results), global_vars=progress)
        return results


def with_defaults(inherited: Any, own: Any) -> Any:
    """A subclass's default config: that of its base class, with ``own`` laid over it."""
    own = as_dict(own)
    if not RAY_2:
        return merge_dicts(inherited, own)
    # A config that began as RLlib's common one has no exploration, and the wrong class.
    return inherited.update_from_dict(
        {key: own[key] for key in own if own[key] != {} and key != "algo_class"}
    )


def learner_stats(results: Dict[str, Any]) -> Dict[str, Any]:
    """What ``after_optimizer_step`` was given: the statistics by policy, or those of the only policy."""
    stats = {policy: result["learner_stats"] for policy, result in results.items()}
    return stats["default_policy"] if list(stats) == ["default_policy"] else stats
