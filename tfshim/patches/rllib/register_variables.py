"""`TFModelV2.register_variables` on Ray 1.13 and later."""

from typing import Any, Iterable, Set

from tfshim.patches.registry import patch
from tfshim.patches.tools import source_has


class _References(Set[Any]):
    """A set of variables by reference. What cannot be trained, like Keras's counters, is always in."""

    def __init__(self, variables: Iterable[Any] = ()) -> None:
        super().__init__(variable.ref() for variable in variables)

    def __contains__(self, item: Any) -> bool:
        variable = item.deref()
        return super().__contains__(item) or not (variable.trainable and variable.dtype.is_floating)


@patch("rllib.register_variables", "ray.rllib.models.catalog")
def register_variables(catalog: Any) -> bool:
    """Lets a model call `register_variables` on Ray 1.13 and later.

    RLlib checks that nothing was forgotten, but looks for references in a set of variables, so the check
    always fails. It now fails only for a trainable variable that was really left out.
    """
    if not (source_has(catalog, "created.add(v.ref())") and source_has(catalog, "set(instance.var_list)")):
        return False
    # The check is in the middle of a long method, and is all that the module uses `set` for.
    catalog.set = _References
    return True
