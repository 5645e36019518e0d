"""The trial run of an eager policy's loss on a dummy batch."""

from typing import Any, Callable, Dict, Tuple

from tfshim.patches.registry import patch
from tfshim.patches.rllib import _eager_policies
from tfshim.patches.tools import wrap


def _trial_run(original: Callable[..., Any], policy: Any, *args: Any, **kwargs: Any) -> Any:
    import tensorflow as tf

    model = _eager_policies.model_v2(policy)
    if model is None:
        return original(policy, *args, **kwargs)
    starts: Dict[int, Tuple[Any, Any]] = {}

    def remember(variable: Any) -> Any:
        if not variable.trainable and tf.executing_eagerly():
            starts[id(variable)] = variable, variable.numpy()
        return variable

    try:
        for variable in model.variables():
            remember(variable)
    except ValueError:
        pass  # a Keras model that is built by its first call has no variables to list yet
    with tf.variable_creator_scope(lambda create, **options: remember(create(**options))):
        result = original(policy, *args, **kwargs)
    for variable, start in starts.values():
        variable.assign(start)
    return result


@patch("rllib.trial_run", *_eager_policies.MODULES)
def trial_run(module: Any) -> bool:
    """Undoes what the trial run of a new eager policy does to the model's non-trainable variables.

    RLlib tries the model and the loss on a batch of zeros. Graph policies initialise their variables
    afterwards; eager ones would start with moving averages and counters that have seen those zeros.
    """
    return _eager_policies.mend_classes(
        module, lambda cls: wrap(cls, "_initialize_loss_from_dummy_batch", _trial_run)
    )
