"""Dataset iterators whose next element is an input of the traced functions."""

import itertools
from typing import Any

import tensorflow as tf

from tfshim.eager.store.building import Recording
from tfshim.eager.store.functions import function
from tfshim.eager.store.state import current

_numbers = itertools.count()
_data = tf.compat.v1.data


def iterator(dataset: Any, started: bool = False) -> Any:
    """An iterator over a dataset that was made under `store.trace`.

    Each call of a function that needs `get_next()` takes one element. A function of its `initializer`
    starts it, or starts it again; with `started` that is done now.
    """
    resource = _resource(dataset._flat_types, dataset._flat_shapes)
    start = tf.raw_ops.MakeIterator(dataset=dataset._variant_tensor, iterator=resource)
    if started:
        restart = function(start)
        Recording.of(current()).iterator_starts.append(restart)
        restart()
    types, shapes = _data.get_output_types(dataset), _data.get_output_shapes(dataset)
    return _data.Iterator(resource, start, types, shapes, _data.get_output_classes(dataset))


def iterator_for(output_types: Any, output_shapes: Any = None) -> Any:
    """An iterator for any dataset of that structure: a function of its `make_initializer` starts it."""
    model = _data.Iterator.from_structure(output_types, output_shapes)
    resource = _resource(model._flat_tensor_types, model._flat_tensor_shapes)
    return _data.Iterator(resource, None, model.output_types, model.output_shapes, model.output_classes)


def _resource(types: Any, shapes: Any) -> Any:
    """It is made eagerly, so that all functions share its position."""
    with tf.init_scope():
        name = "tfshim_iterator_{}".format(next(_numbers))
        handle = tf.raw_ops.IteratorV2(
            shared_name=name, container="", output_types=types, output_shapes=shapes
        )
    return tf.compat.v1.get_default_graph().capture(handle)
