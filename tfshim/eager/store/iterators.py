"""Dataset iterators whose next element is an input of the traced functions."""

import itertools
from typing import Any

import tensorflow as tf

from tfshim.eager.store.functions import function

_numbers = itertools.count()


def iterator(dataset: Any, started: bool = False) -> Any:
    """An iterator over a dataset that was made under `store.trace`.

    Each call of a function that needs `get_next()` takes one element. A function of its `initializer`
    starts it, or starts it again; with `started` that is done now.
    """
    data = tf.compat.v1.data
    types, shapes = data.get_output_types(dataset), data.get_output_shapes(dataset)
    with tf.init_scope():
        handle = tf.raw_ops.IteratorV2(
            shared_name="tfshim_iterator_{}".format(next(_numbers)),
            container="",
            output_types=dataset._flat_types,
            output_shapes=dataset._flat_shapes,
        )
    resource = tf.compat.v1.get_default_graph().capture(handle)
    start = tf.raw_ops.MakeIterator(dataset=dataset._variant_tensor, iterator=resource)
    if started:
        function(start)()
    return data.Iterator(resource, start, types, shapes, data.get_output_classes(dataset))
