"""Hands a policy's caller the actions that the original drew."""

from typing import Any, Dict, List, Optional, Sequence

import numpy as np

from tfshim.verify.tape import Entry

# They belong to the action. A mistake in computing them shows in the loss, which does so again.
_LIKELIHOODS = ("action_logp", "action_prob")


class Drawn:
    """What a policy returned for a batch of observations: actions, recurrent state and extra outputs."""

    def __init__(self, result: Sequence[Any]) -> None:
        self._actions, self.state, extra = result
        self.extra: Dict[str, Any] = dict(extra)
        # A policy that was written by hand may give a list of rows in place of columns.
        self._is_rows = isinstance(self._actions, list)
        self._columns = [] if self._is_rows else [np.array(leaf) for leaf in _nest().flatten(self._actions)]

    def __len__(self) -> int:
        return len(self._actions if self._is_rows else self._columns[0])

    def row(self, index: int) -> Entry:
        leaves = _nest().flatten(self._actions[index]) if self._is_rows else [x[index] for x in self._columns]
        likelihoods = {name: self.extra[name][index] for name in _LIKELIHOODS if name in self.extra}
        return {"action": [np.array(leaf) for leaf in leaves], **likelihoods}

    def replace(self, index: int, original: Optional[Entry]) -> None:
        own = self.row(index)["action"]
        if original is None or [leaf.size for leaf in own] != [np.size(x) for x in original["action"]]:
            return
        leaves: List[Any] = [np.reshape(x, mine.shape)[()] for x, mine in zip(original["action"], own)]
        if self._is_rows:
            self._actions = list(self._actions)
            self._actions[index] = _nest().pack_sequence_as(self._actions[index], leaves)
        for column, leaf in zip(self._columns, leaves):
            column[index] = leaf
        for name in set(_LIKELIHOODS).intersection(self.extra, original):
            self.extra[name] = np.array(self.extra[name])
            self.extra[name][index] = original[name]

    def outputs(self) -> Entry:
        """What does not depend on the draw."""
        found = {name: value for name, value in self.extra.items() if name not in _LIKELIHOODS}
        return dict(found, state=list(self.state or ()))

    def outputs_at(self, index: int) -> Entry:
        extra = {name: value[index] for name, value in self.extra.items() if isinstance(value, np.ndarray)}
        return {"extra": extra, "state": [part[index] for part in self.state]}

    def replace_outputs(self, index: int, original: Entry) -> None:
        self.state = [np.array(part) for part in self.state]
        self.extra.update(
            (name, np.array(self.extra[name])) for name in original["extra"] if name in self.extra
        )
        pairs = [(self.extra[name], row) for name, row in original["extra"].items() if name in self.extra]
        for column, row in [*pairs, *zip(self.state, original["state"])]:
            if column[index].shape == np.shape(row):
                column[index] = row

    def result(self) -> Any:
        actions = self._actions if self._is_rows else _nest().pack_sequence_as(self._actions, self._columns)
        return actions, self.state, self.extra


def _nest() -> Any:
    import tensorflow as tf

    return tf.nest
