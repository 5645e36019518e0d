"""An `entropy_coeff` that is written as an integer."""

from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap


def _start(original: Callable[..., None], policy: Any, entropy_coeff: Any, *args: Any, **kwargs: Any) -> None:
    original(
        policy, float(entropy_coeff) if isinstance(entropy_coeff, int) else entropy_coeff, *args, **kwargs
    )


@patch("rllib.integer_coefficients", "ray.rllib.policy.tf_mixins", "ray.rllib.policy.tf_policy")
def integer_coefficients(module: Any) -> bool:
    """Lets `entropy_coeff` be an integer. RLlib would make an integer variable of it, and fail."""
    if not hasattr(module, "EntropyCoeffSchedule"):
        return False
    wrap(module.EntropyCoeffSchedule, "__init__", _start)
    return True
