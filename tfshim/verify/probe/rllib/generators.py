"""Makes the random generator of a Gym environment give the same draws in every version of Gym."""

import collections
import sys
from typing import Any, Callable, Deque, Tuple

import numpy as np

from tfshim.patches.tools import wrap

_MOST_GENERATORS = 256
_generators: Deque[Any] = collections.deque(maxlen=_MOST_GENERATORS)
_latest_seed = [0]
_RENAMED = {"randint": "integers", "random_sample": "random"}
_UNCHANGED = (
    "normal",
    "standard_normal",
    "choice",
    "shuffle",
    "permutation",
    "exponential",
    "poisson",
    "binomial",
)


class _OldGenerator(np.random.RandomState):
    """What old Gym hands out, but drawing as gymnasium's `Generator` does."""

    def __init__(self, bits: Any) -> None:
        super().__init__(bits)
        self.bit_generator = bits
        modern = np.random.Generator(bits)
        vars(self).update((name, getattr(modern, name)) for name in _UNCHANGED)
        vars(self).update((name, getattr(modern, new)) for name, new in _RENAMED.items())
        vars(self).update(randn=lambda *shape: modern.standard_normal(shape or None))


def hook(seeding: Any) -> None:
    if hasattr(np.random, "Generator"):
        wrap(seeding, "np_random", _np_random)


def _np_random(original: Callable[..., Tuple[Any, Any]], *args: Any, **kwargs: Any) -> Tuple[Any, Any]:
    generator, seed = original(*args, **kwargs)
    # No two versions sample a space alike. Left unseeded, such an environment is seen not to repeat itself.
    if ".spaces" in sys._getframe(2).f_globals.get("__name__", ""):
        return original()[0], seed
    if isinstance(generator, np.random.RandomState):
        generator = _OldGenerator(np.random.PCG64())
    generator.bit_generator.state = np.random.PCG64(_latest_seed[0]).state
    _generators.append(generator)
    return generator, seed


def reseed(seed: int) -> None:
    _latest_seed[0] = seed
    state = np.random.PCG64(seed).state if _generators else None
    for generator in list(_generators):
        generator.bit_generator.state = state
