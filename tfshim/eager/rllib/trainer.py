"""The plain trainer that ``build_trainer`` made by default: sample, take one gradient step, share weights."""

from typing import Any, Dict

from ray.rllib.execution.rollout_ops import synchronous_parallel_sample
from ray.rllib.execution.train_ops import train_one_step
from ray.rllib.utils import merge_dicts
from ray.rllib.utils.metrics import NUM_AGENT_STEPS_SAMPLED, NUM_ENV_STEPS_SAMPLED

from tfshim.eager.rllib._ray import RAY_2, as_dict, find

__all__ = ["Trainer", "learner_stats", "with_defaults"]

_Algorithm: Any = find("agents.trainer.Trainer", "algorithms.algorithm.Algorithm")


class Trainer(_Algorithm):  # type: ignore[misc]
    """Trains whatever ``get_default_policy_class`` returns. Ray 2.61's own base class no longer can."""

    @classmethod
    def get_default_config(cls) -> Any:
        """RLlib's common settings, with the exploration that every trainer used to start from."""
        if not RAY_2:
            return super().get_default_config()
        config = type(super().get_default_config())(algo_class=cls)
        if hasattr(config, "api_stack"):
            config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
        config.exploration_config = {"type": "StochasticSampling"}
        return config.framework("tf2").training(lr=0.0001, train_batch_size=200)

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
