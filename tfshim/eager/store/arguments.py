"""Names for the arguments of a function whose inputs are only chosen while the program runs."""

from typing import Any, Dict, Iterable

import tensorflow as tf

from tfshim.eager.store.building import is_spec


class _Name(str):
    """A keyword that remembers which input it is for."""

    input: Any


def name_of(key: Any) -> Any:
    """The keyword for a spec, a traced tensor, a variable or a tuple of them. Other keys stay as they are."""
    parts = [getattr(part, "_tfshim_spec", part) for part in tf.nest.flatten(key)]
    if not parts or not all(is_spec(part) or tf.is_tensor(part) for part in parts):
        return key
    name = _Name("input_" + "_".join(format(id(part), "x") for part in parts))
    name.input = key
    return name


def inputs_named(names: Iterable[Any]) -> Dict[str, Any]:
    """The inputs behind keywords that `name_of` made, to hand to `store.function`."""
    unknown = [name for name in names if not isinstance(name, _Name)]
    if unknown:
        raise TypeError(f"These keywords do not come from store.name_of: {unknown}")
    return {name: name.input for name in names}
