"""The entropy temperature of an eager SAC policy."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap


class _Temperature:
    """Unlike a property, it gives way to an `alpha` that a subclass assigns."""

    def __get__(self, model: Any, owner: Any = None) -> Any:
        import tensorflow as tf

        return self if model is None else tf.exp(model.log_alpha)


def _init(original: Callable[..., None], model: Any, *args: Any, **kwargs: Any) -> None:
    original(model, *args, **kwargs)
    vars(model).pop("alpha", None)


@patch(
    "rllib.sac_temperature",
    "ray.rllib.agents.sac.sac_tf_model",
    "ray.rllib.algorithms.sac.sac_tf_model",
    mode="tf2",
)
def sac_temperature(module: Any) -> bool:
    """Lets SAC's `alpha` follow the trained `log_alpha`, as in graph mode.

    RLlib computes it once, in the model's constructor, so an eager policy would keep `initial_alpha`.
    """
    wrap(module.SACTFModel, "__init__", _init)
    module.SACTFModel.alpha = _Temperature()
    return True
