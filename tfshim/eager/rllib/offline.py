"""Recorded batches as tensors, for a ``custom_loss`` that imitates them."""

from typing import Any, Dict, List

import numpy as np
import tensorflow as tf

__all__ = ["input_tensors"]


def input_tensors(reader: Any, queue_size: int = 1) -> Dict[str, Any]:
    """``reader.tf_input_ops()`` without a session: the numeric columns of the next batch, on each step.

    The batch is read when the step needs it, so there is no queue and ``queue_size`` has no effect.
    """
    example = reader.next()
    if hasattr(example, "policy_batches"):
        raise NotImplementedError("input_tensors takes the batches of one agent, as tf_input_ops did")
    columns = {key: np.asarray(example[key]) for key in sorted(example.keys())}
    columns = {key: values for key, values in columns.items() if np.issubdtype(values.dtype, np.number)}

    def read() -> List[Any]:
        batch = reader.next()
        return [np.asarray(batch[key], values.dtype) for key, values in columns.items()]

    tensors = tf.numpy_function(read, [], [values.dtype for values in columns.values()])
    return {key: tf.reshape(each, (-1, *columns[key].shape[1:])) for key, each in zip(columns, tensors)}
