"""`is_training` in the inputs of an eager policy's model."""

from typing import Any, Callable, Dict, KeysView

from tfshim import _emulated
from tfshim.eager.thread_flags import learning
from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import eager_program, source_has, wrap

_KEY = "is_training"


def _is_training() -> bool:
    """From Ray 1.13 on, the flag never reached a graph policy's model either."""
    return bool(learning) and not _emulated.is_since(1, 13)


class _Inputs(Dict[str, Any]):
    """The dict that tracing makes of a SampleBatch, with the SampleBatch's ways to ask for `is_training`."""

    @property
    def is_training(self) -> Any:
        return self[_KEY]

    def set_training(self, training: Any = True) -> None:
        self[_KEY] = training

    def __missing__(self, key: str) -> bool:
        if key != _KEY:
            raise KeyError(key)
        return _is_training()

    def __contains__(self, key: object) -> bool:
        return key == _KEY or super().__contains__(key)

    def keys(self) -> Any:
        return KeysView(self)  # it has the key, but does not list it among the columns

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key == _KEY else super().get(key, default)

    def copy(self) -> "_Inputs":
        return _Inputs(self)


def _gradient_step(original: Callable[..., Any], policy: Any, samples: Any) -> Any:
    with learning.raised():
        return original(policy, _Inputs(samples) if type(samples) is dict else samples)


def _call_model(original: Callable[..., Any], model: Any, input_dict: Any, *args: Any, **kwargs: Any) -> Any:
    if type(input_dict) is dict and eager_program():
        input_dict = _Inputs(input_dict)
    return original(model, input_dict, *args, **kwargs)


def _new_batch(original: Callable[..., None], batch: Any, *args: Any, **kwargs: Any) -> None:
    """A batch that a loss puts together, as DQN's does, is for training unless it says otherwise."""
    original(batch, *args, **kwargs)
    if not _is_training() or "_is_training" in kwargs:
        return
    if not any(isinstance(columns, dict) and _KEY in iter(columns) for columns in (*args, kwargs)):
        batch.set_training(True)


def _copy_batch(original: Callable[..., Any], batch: Any, *args: Any, **kwargs: Any) -> Any:
    """A model's `forward()` gets a copy of the batch, and RLlib's copy forgets the flag."""
    copy = original(batch, *args, **kwargs)
    if _is_training():
        copy.set_training(batch._is_training)
    return copy


@patch("rllib.is_training", *_eager_policies.MODULES, mode="tf2")
def is_training(module: Any) -> bool:
    """Gives a model's `forward()` an `is_training` that is true while an eager policy learns.

    RLlib leaves it out when it traces, and makes it false when it does not, so batch normalisation never
    updates and dropout never drops. `input_dict["is_training"]` and `input_dict.is_training` both work.
    In a program that behaves like Ray 1.13 or later it stays false, as it was there in graph mode too.
    """
    if source_has(module.SampleBatch.copy, "_is_training"):
        return False
    if not _eager_policies.wrap_method(module, "_compute_gradients_helper", _gradient_step):
        return False
    if module.__name__ == _eager_policies.BUILT:
        from ray.rllib.models.tf.tf_modelv2 import TFModelV2

        wrap(TFModelV2, "__call__", _call_model)
        wrap(module.SampleBatch, "__init__", _new_batch)
        wrap(module.SampleBatch, "copy", _copy_batch)
    return True
