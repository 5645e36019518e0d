"""Settings that are dicts, of which a config gives only a part."""

from typing import Any, Callable, Dict

from tfshim.eager.config_dict import merged
from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap

_REPLACED_NOW = (
    "q_model_config",
    "policy_model_config",
    "optimization",
    "tf_session_args",
    "local_tf_session_args",
)


def _update(original: Callable[..., Any], config: Any, config_dict: Dict[str, Any]) -> Any:
    whole = {
        key: merged(vars(config)[key], config_dict[key])
        for key in _REPLACED_NOW
        if isinstance(vars(config).get(key), dict) and isinstance(config_dict.get(key), dict)
    }
    return original(config, {**config_dict, **whole} if whole else config_dict)


@patch("old_ray.partial_dicts", "ray.rllib.algorithms.algorithm_config", changed_in=(2, 0))
def partial_dicts(module: Any) -> bool:
    """Lays SAC's model settings and the session options over their defaults, which they now replace.

    A `Q_model` that only gives its sizes would otherwise get tanh in place of ReLU.
    """
    wrap(module.AlgorithmConfig, "update_from_dict", _update)
    return True
