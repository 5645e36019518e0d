"""Sets variables back to their initial values."""

from typing import Any, Iterable, List, Optional

import numpy as np
import tensorflow as tf

from tfshim.eager.store.building import Recording
from tfshim.eager.store.collected import global_variables
from tfshim.eager.store.state import current
from tfshim.eager.store.variables import StoredVariable


class Initializer:
    """Calling it draws new initial values for `variables`: by default, the global ones that exist now.

    Another initializer among them stands for its own variables.
    """

    def __init__(self, variables: Optional[Iterable[Any]] = None) -> None:
        self._store = current()
        self._is_global: bool = variables is None
        self._variables: List[Any] = []
        for each in global_variables() if variables is None else tf.nest.flatten(list(variables)):
            if isinstance(each, Initializer):
                self._is_global |= each._is_global
                self._variables += each._variables
            else:
                self._variables.append(each)

    def __call__(self, only_new: bool = False) -> None:
        """With `only_new`, leave alone the variables that an earlier call has initialized.

        That is for objects that each had a session of their own, and so could not disturb one another.
        """
        store = self._store
        if self._is_global and store.has_several_owners and not only_new:
            raise RuntimeError(
                "Several objects keep their variables in this store, and this would reset them all. "
                "Pass the variables to initialize, or build each object under `store.Store().as_default()`."
            )
        with store.lock, tf.init_scope(), Recording.of(store).initial_values.together():
            owner = max(store.owners.values(), default=0) + only_new
            # A Keras model that was built outside any trace has its first values already.
            stored = {each for each in self._variables if isinstance(each, StoredVariable)}
            for variable in sorted(stored, key=lambda each: each.number):
                if only_new and variable in store.owners:
                    store.has_several_owners = True
                else:
                    variable.assign(variable.draw_initial_value())
                    store.owners.setdefault(variable, owner)


def initialize(variables: Optional[Iterable[Any]] = None, only_new: bool = False) -> None:
    """Draw new initial values for `variables`, or for all global variables."""
    Initializer(variables)(only_new)


def restart() -> None:
    """Begin again as a new session did: seeded initial values repeat, and one-shot iterators start over."""
    recording = Recording.of(current())
    recording.initial_values.rewind()
    for start in recording.iterator_starts:
        start()


def load(variable: Any, value: Any) -> None:
    """Set a variable to an array of any numeric type."""
    variable.assign(np.asarray(value, variable.dtype.as_numpy_dtype))
