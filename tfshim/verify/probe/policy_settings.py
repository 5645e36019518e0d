"""What RLlib will really do with a policy: the settings that this version reads, and the hooks that it calls.

The migration's own tables are not used here, so that a mistake in them shows.
"""

import numbers
import sys
from typing import Any, Dict, Iterable, List, Tuple

from tfshim.patches import registry
from tfshim.tables.rllib_keys import parse_version

#: Values by name. One that only one side has is not compared.
Settings = Dict[str, Any]

_KEYS = [
    "gamma", "lambda", "lr", "clip_param", "vf_clip_param", "vf_loss_coeff", "entropy_coeff", "kl_coeff",
    "kl_target", "use_gae", "vtrace", "grad_clip", "clip_rewards", "observation_filter", "batch_mode",
    "n_step", "double_q", "dueling", "noisy", "num_atoms",
]  # fmt: skip
_FOR_BOXES = ["normalize_actions", "clip_actions"]
_CAPS_VALUE_LOSS = (1, 12)
_NEW_RESULTS = (2, 22)
_RENAMED = {"num_sgd_iter": ((2, 36), "num_epochs"), "sgd_minibatch_size": ((2, 36), "minibatch_size")}
# Any Ray accepts these, and from the given one on it reads them no more.
_IGNORED = {
    "horizon": (2, 3),
    "vf_share_layers": (2, 0),
    "sample_batch_size": (1, 0),
    "timesteps_per_iteration": (2, 0),
    "min_iter_time_s": (2, 0),
}
_UNSET = (None, -1)
_HOOKS = ("custom_loss", "metrics")


def _ray() -> Tuple[int, ...]:
    return parse_version(sys.modules["ray"].__version__)


def of_policies(policies: Dict[str, Any]) -> Settings:
    """The settings of each TensorFlow policy, under its name."""
    settings: Settings = {}
    earlier: List[int] = []
    for name in sorted(policies):
        policy = policies[name]
        if not hasattr(getattr(policy, "model", None), "variables"):
            continue
        own = [id(variable) for variable in policy.model.variables()]
        found = {**_of_config(policy), **_of_learning(policy)}
        found["variables shared with other policies"] = len(set(own).intersection(earlier))
        earlier += own
        prefix = name + ": " if len(policies) > 1 else ""
        settings.update((prefix + key, value) for key, value in found.items())
    return settings


def _of_config(policy: Any) -> Settings:
    config = policy.config
    spellings = {key: key for key in _KEYS + _FOR_BOXES * hasattr(policy.action_space, "low")}
    spellings.update((old, new if _ray() >= since else old) for old, (since, new) in _RENAMED.items())
    if "optimization" in config or "actor_lr" in config:  # It has a rate for each part instead.
        del spellings["lr"]
    if _ray() < _CAPS_VALUE_LOSS:  # It meant something else, so the same number would prove nothing.
        del spellings["vf_clip_param"]
    values = ((name, config[key]) for name, key in spellings.items() if key in config)
    settings = {name: x for name, x in values if x is None or isinstance(x, (str, int, float))}
    for key, since in _IGNORED.items():
        if _ray() < since or config.get(key) not in _UNSET:
            settings[key] = "ignored" if _ray() >= since else "read"
    return settings


def _of_learning(policy: Any) -> Settings:
    from ray.rllib.models.modelv2 import ModelV2

    is_eager, settings = getattr(policy, "_sess", None) is None, {}
    for hook in _HOOKS:
        if getattr(type(policy.model), hook, None) is not getattr(ModelV2, hook):
            is_called = not is_eager or "rllib." + hook in registry.applied()
            settings[hook + "()"] = "called" if is_called else "never called"
    if not is_eager or policy.config.get("eager_tracing"):
        is_traced = any(cls.__name__.endswith("_traced") for cls in type(policy).__mro__)
        settings["steps"] = "compiled" if is_traced or not is_eager else "not traced"
    optimizer = getattr(policy, "_optimizer", None)
    epsilon = getattr(optimizer, "_epsilon", getattr(optimizer, "epsilon", None))
    if isinstance(epsilon, numbers.Real):
        # TF1's RMSProp and Keras's RMSprop differ, and TF1's Adam and Keras's only by their default epsilon.
        kind = type(optimizer).__name__.replace("Optimizer", "")
        settings["optimizer"] = "{} with epsilon {:.3g}".format(kind, float(epsilon))
    return settings


def of_worker(worker: Any) -> Settings:
    """The ids of the policies, under which their own settings are compared, and the episodes' limit."""
    return {"policies": ", ".join(sorted(map(str, worker.policy_map.keys()))), **_of_environment(worker)}


def _of_environment(worker: Any) -> Settings:
    """The time limit of the environment, or of the first that a multi-agent one holds."""
    env = worker.env
    if env is None or any(each.config.get("horizon") not in _UNSET for each in worker.policy_map.values()):
        return {}
    held = [env, *(each[0] for each in vars(env).values() if isinstance(each, list) and each)]
    limits = (getattr(getattr(each, "spec", None), "max_episode_steps", None) for each in held)
    limit = next(filter(None, limits), None)
    return {"episode limit": limit} if limit else {}


def of_stop(keys: Iterable[str]) -> Settings:
    """Whether Tune will find the results that it is to stop on."""
    return {
        "stop on " + key: "never reported" if _ray() >= _NEW_RESULTS else "reported"
        for key in keys
        if key.startswith(("episode_reward_", "episode_len_"))
    }
