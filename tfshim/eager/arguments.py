"""Checks and conversions that TF1's libraries applied to their arguments."""

from typing import Any, Callable, List, Optional, Tuple

import tensorflow as tf

ZEROS = tf.compat.v1.zeros_initializer()
ONES = tf.compat.v1.ones_initializer()


def refuse(owner: str, **arguments: Any) -> None:
    """Raise if any of `arguments` is switched on: ignoring it would change the numbers."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"tfshim's {owner} does not support `{name}`.")


def per_axis(value: Any, rank: int, name: str) -> Tuple[int, ...]:
    """One integer for each spatial axis, from one for all or from a sequence."""
    values = tuple(value) if hasattr(value, "__iter__") else (value,) * rank
    if len(values) != rank:
        raise ValueError(f"`{name}` must be an integer or {rank} integers, not {value!r}.")
    return tuple(int(item) for item in values)


def one_of(value: str, choices: Tuple[str, ...], name: str) -> str:
    """`value` in lower case, which must be among `choices`."""
    if value.lower() not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(choices)}, not {value!r}.")
    return value.lower()


def is_channels_first(data_format: Optional[str]) -> bool:
    formats = ("channels_last", "channels_first")
    return one_of(data_format or "channels_last", formats, "data_format") == "channels_first"


def known_size(shape: Any, axis: int, owner: str) -> int:
    """The size of an axis that decides the shape of a variable."""
    shape = tf.TensorShape(shape)
    size = None if shape.rank is None else shape.as_list()[axis]
    if size is None:
        raise ValueError(f"{owner} needs to know axis {axis} of its input, whose shape is {shape}.")
    return int(size)


def sizes(tensor: Any) -> List[Any]:
    """The size of each axis: an integer where it is known, else a tensor."""
    return [
        tf.shape(tensor)[axis] if size is None else size for axis, size in enumerate(tensor.shape.as_list())
    ]


def choose(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """Branch in Python on a plain flag, and in the graph on a tensor or a variable."""
    if tf.is_tensor(condition):
        return tf.cond(tf.cast(condition, tf.bool), if_true, if_false)
    return if_true() if condition else if_false()


def channels_last(inputs: Any, is_first: bool, operation: Callable[[Any], Any]) -> Any:
    """Apply an operation that wants channels last: most CPU kernels have no other layout."""
    if not is_first:
        return operation(inputs)
    rank = inputs.shape.rank
    outputs = operation(tf.transpose(inputs, [0, *range(2, rank), 1]))
    return tf.transpose(outputs, [0, rank - 1, *range(1, rank - 1)])
