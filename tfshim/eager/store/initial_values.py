"""Draws the initial values of variables from their traced operations, as running an initializer did."""

import contextlib
import weakref
from typing import Any, Callable, Dict, Hashable, Iterator, List, Optional

import tensorflow as tf
from tensorflow.python.framework import ops

from tfshim.eager.modes import is_stepwise
from tfshim.eager.seeds import as_new_ops, rewind_eager_ops
from tfshim.eager.store.slicing import Slice, is_seeded

_of_graph: "weakref.WeakKeyDictionary[Any, Dict[int, Any]]" = weakref.WeakKeyDictionary()


def drawing(initial_value: Any, as_tensor: Callable[[], Any]) -> Callable[[], Any]:
    """A function that gives the initial value: to make the variable, and for each initialization."""
    if callable(initial_value):
        with tf.init_scope():
            draw = as_new_ops(as_tensor)
            first = draw()
    elif isinstance(initial_value, tf.Tensor) and not isinstance(initial_value, ops.EagerTensor):
        tensor = as_tensor()
        values = InitialValues(tensor.graph)
        draw = values.drawing(tensor)
        with tf.init_scope(), values.together(_of_graph.setdefault(tensor.graph, {})):
            first = draw()
    else:
        if is_stepwise():
            rewind_eager_ops()  # The next variable may start from an op with the same seed.
        return as_tensor
    # Making the variable was no draw in TF1, so its first initialization gives the same value.
    pending = [first, first]
    return lambda: pending.pop() if pending else draw()


class InitialValues:
    def __init__(self, graph: Any) -> None:
        self._graph = graph
        # What the random operations have given in the initialization that is under way, if one is.
        self._drawn: Optional[Dict[int, Any]] = None
        # A function with a seed holds the place in its stream, so it is kept for the next initialization.
        self._seeded: Dict[Hashable, Any] = {}

    def drawing(self, tensor: Any) -> Callable[[], Any]:
        """A function that computes `tensor` eagerly."""
        if tensor.op.type == "Const":
            return lambda: tf.constant(tf.get_static_value(tensor), tensor.dtype)
        return lambda: self._draw(tensor)

    @contextlib.contextmanager
    def together(self, drawn: Optional[Dict[int, Any]] = None) -> Iterator[None]:
        """Variables that start from one random tensor get the same sample of it."""
        self._drawn = {} if drawn is None else drawn
        try:
            yield
        finally:
            self._drawn = None

    def rewind(self) -> None:
        self._seeded.clear()

    def _draw(self, tensor: Any) -> Any:
        random = [op for op in Slice(self._graph, [tensor], []).operations if "seed2" in op.node_def.attr]
        if self._drawn is None:
            return self._function([tensor], [])()[0]
        samples = [op.outputs[0] for op in random]
        known = [sample for sample in samples if id(sample) in self._drawn]
        key = (id(tensor), *map(id, known))
        function = self._seeded.get(key) or self._function([tensor, *samples], known)
        if any(is_seeded(op.node_def.attr) for op in random):
            self._seeded[key] = function
        value, *drawn = function(*(self._drawn[id(sample)] for sample in known))
        self._drawn.update(zip(map(id, samples), drawn))
        return value

    def _function(self, outputs: List[Any], inputs: List[Any]) -> Any:
        needed = Slice(self._graph, outputs, inputs)
        specs = [tf.TensorSpec(each.shape, each.dtype) for each in inputs]
        with tf.init_scope():
            return tf.function(lambda *given: needed.copy(given), autograph=False).get_concrete_function(
                *specs
            )
