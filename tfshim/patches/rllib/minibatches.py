"""How PPO cuts a batch into minibatches."""

from typing import Any, Callable, Iterator

from tfshim import _emulated
from tfshim.patches.registry import patch
from tfshim.patches.rllib import _algorithms
from tfshim.patches.tools import wrap

_ASKED_FOR_SIMPLE = "_tfshim_simple_optimizer"


def _new_algorithm(
    original: Callable[..., None], algorithm: Any, config: Any = None, *args: Any, **kwargs: Any
) -> None:
    # RLlib is about to set the key for every eager policy.
    setattr(algorithm, _ASKED_FOR_SIMPLE, config is not None and config.get("simple_optimizer") is True)
    original(algorithm, config, *args, **kwargs)


def _was_loaded_whole(algorithm: Any, batch: Any) -> bool:
    """Whether graph mode would have used its multi-GPU optimizer, for a batch without sequences."""
    if algorithm is None or getattr(algorithm, _ASKED_FOR_SIMPLE, True):
        return False
    return algorithm.config["framework"] in ("tf2", "tfe") and "state_in_0" not in batch


def _minibatches(
    original: Callable[..., Any], batch: Any, size: int, *args: Any, **kwargs: Any
) -> Iterator[Any]:
    import numpy as np

    algorithm = _algorithms.in_training()
    if not size or not _was_loaded_whole(algorithm, batch):
        yield from original(batch, size, *args, **kwargs)
        return
    shuffles = algorithm.config.get("shuffle_batch_per_epoch", algorithm.config.get("shuffle_sequences"))
    if shuffles and _emulated.is_before(1, 5) and not vars(batch).get("_tfshim_shuffled"):
        batch.shuffle()
        batch._tfshim_shuffled = True
    for index in np.random.permutation(max(1, batch.count // size)):
        yield batch[int(index) * size : min((int(index) + 1) * size, batch.count)]


@patch("rllib.minibatches", "ray.rllib.utils.sgd", *_algorithms.MODULES, mode="tf2")
def minibatches(module: Any) -> bool:
    """Makes an eager policy learn from the minibatches that a graph policy got.

    Graph mode cuts a batch once, leaves out the rest that fills no minibatch, and takes the pieces in random
    order. Eager mode shuffles the rows for each epoch and takes a step on the rest too.
    `simple_optimizer=True` and recurrent models keep RLlib's own way.
    """
    if module.__name__ not in _algorithms.MODULES:
        if not hasattr(module, "LearnerInfoBuilder"):  # older than Ray 1.13's algorithms
            return False
        wrap(module, "minibatches", _minibatches)
        return True
    if not _algorithms.follow_training(module):
        return False
    wrap(_algorithms.base_class(module), "__init__", _new_algorithm)
    return True
