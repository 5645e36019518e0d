"""`framework="tf2"` on TensorFlow 1.15."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import source_has, wrap


def _validate(original: Callable[..., None], config: Any) -> None:
    original(dict(config, framework="tfe") if config["framework"] == "tf2" else config)


@patch("rllib.framework_tf2", "ray.rllib.agents.trainer")
def framework_tf2(module: Any) -> bool:
    """Lets Ray 1.13 accept `framework="tf2"` on TensorFlow 1.15.

    RLlib runs the same eager policies there under the name "tfe", which later versions reject.
    """
    if getattr(module, "tfv", None) != 1 or not source_has(module, '== "tf2" and _tfv < 2'):
        return False
    wrap(module.Trainer, "validate_framework", _validate)
    return True
