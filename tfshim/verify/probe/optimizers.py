"""When an optimizer's update may differ although nothing is wrong."""

from typing import Any, Dict, List, Optional, Set

import numpy as np

from tfshim.verify.numbers import magnitude
from tfshim.verify.probe.variables import Values
from tfshim.verify.tape import Entry, changed


class UnpairedState:
    """Follows the variables that each side keeps for itself, such as a Keras optimizer's."""

    def __init__(self, recorded: List[Entry]) -> None:
        #: The migrated variables that have moved outside the replayed steps.
        self.strayed: Set[int] = set()
        # Each old variable before the first step that changed it, then after the last that was replayed.
        self._expected: Dict[int, Optional[str]] = {}
        for entry in reversed(recorded):
            before = dict(entry["before"])
            self._expected.update((key, before.get(key)) for key in changed(entry["before"], entry["after"]))

    def kept_pace(self, entry: Entry, pairs: Dict[int, int], before: Values, after: Values) -> bool:
        """Whether those that this step changes have seen the same steps on both sides."""
        old_before, paired = dict(entry["before"]), set(pairs.values())
        old = [key for key in changed(entry["before"], entry["after"]) if key not in paired]
        kept = all(self._expected.get(key) == old_before.get(key) for key in old)
        strayed = self.strayed.intersection(before, after).difference(pairs)
        if old and any(not np.array_equal(before[key], after[key]) for key in strayed):
            kept = False
        self._expected.update((key, value if kept else "lost") for key, value in entry["after"] if key in old)
        return kept


def noise(names: Dict[int, str], key: int, old: Values, new: Values) -> Any:
    """The elements of a variable whose gradient is only rounding error, as before batch norm.

    Adam makes a full step of such a gradient. `old` and `new` are all variables after the step.
    """
    moments = [other for other, name in names.items() if name.endswith("/Adam")]
    slot = next((other for other in moments if names[other].endswith(names[key] + "/Adam")), None)
    if slot is None:
        return False
    rounding = 1e-5 * max(magnitude(old[other]) for other in moments)
    gap = np.abs(old[slot] - new[slot])
    return (gap <= rounding) & (gap > 1e-3 * np.abs(old[slot]))
