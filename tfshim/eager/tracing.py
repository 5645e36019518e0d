"""`traced`: a function of tensors, called as cheaply and as leniently as a session was."""

import itertools
import threading
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

import numpy as np
import tensorflow as tf

from tfshim.eager.calling import caller

# Sets the random operations of one trace apart from those of the next.
_SEED_STRIDE = 7919
# Stands for an output that has a value, in the structure that a function returned.
_TENSOR = object()

_trace_lock = threading.RLock()
_trace_numbers = itertools.count(1)


def traced(*function: Callable[..., Any], jit_compile: bool = False, **specs: Any) -> Any:
    """Trace `function` now, once, with one `tf.TensorSpec` for each of its arguments.

    The result takes its arguments by name or in the order of `specs`, casts them as a feed did and
    returns NumPy values in the structure that `function` returned. Without `function` this is a
    decorator. `jit_compile` asks for XLA, which is used only where it keeps the meaning.
    """
    if not function:
        return lambda decorated: Traced(decorated, specs, jit_compile)
    if len(function) > 1:
        raise TypeError("traced() takes one function; give each tf.TensorSpec by its argument's name")
    return Traced(function[0], specs, jit_compile)


class Traced:
    """One trace of a function. `concrete` is the concrete function, with flat inputs and outputs."""

    def __init__(self, function: Callable[..., Any], specs: Dict[str, Any], jit_compile: bool) -> None:
        self.__name__ = getattr(function, "__name__", "function").strip("_<>")
        self.__doc__ = function.__doc__
        self.specs = specs
        self._feeds = [_Feed(name, spec) for name, spec in specs.items()]
        self._structure: Any = None
        self._has_value: List[bool] = []
        # Tracing reads and writes process-wide state: layer names, optimizer slots, the seed.
        with _trace_lock, _slots_unnumbered():
            self.concrete = self._trace(function)
            self._call = caller(self.concrete, list(specs.values()), jit_compile)

    def __call__(*args: Any, **kwargs: Any) -> Any:
        # `self` is taken from args so that a feed may have any name.
        self, values = args[0], args[1:]
        if kwargs or len(values) != len(self._feeds):
            values = self._bind(values, kwargs)
        outputs = self._call([feed.cast(value) for feed, value in zip(self._feeds, values)])
        if self._structure is _TENSOR:
            return _fetched(outputs[0])
        if self._structure is None:
            return None
        fetched = map(_fetched, outputs)
        leaves = [next(fetched) if has_value else None for has_value in self._has_value]
        return tf.nest.pack_sequence_as(self._structure, leaves)

    def _bind(self, values: Sequence[Any], named: Dict[str, Any]) -> List[Any]:
        rest = list(self.specs)[len(values) :]
        if len(values) > len(self.specs) or set(rest) != set(named):
            raise TypeError(
                f"{self.__name__}() takes ({', '.join(self.specs)}), "
                f"but got {len(values)} by position and {sorted(named)} by name"
            )
        return [*values, *(named[name] for name in rest)]

    def _trace(self, function: Callable[..., Any]) -> Any:
        number = next(_trace_numbers)

        def flat(*tensors: Any) -> List[Any]:
            _number_random_ops_from(number * _SEED_STRIDE)
            result = function(**dict(zip(self.specs, tensors)))
            leaves = tf.nest.flatten(result)
            self._has_value = [not (leaf is None or isinstance(leaf, tf.Operation)) for leaf in leaves]
            marks = [_TENSOR if has_value else None for has_value in self._has_value]
            self._structure = tf.nest.pack_sequence_as(result, marks)
            return [_output(leaf) for leaf in itertools.compress(leaves, self._has_value)]

        flat.__name__ = self.__name__
        # No autograph: graph-building code ran as plain Python, and must do so still.
        signature = [tf.TensorSpec(spec.shape, spec.dtype) for spec in self.specs.values()]
        return tf.function(flat, autograph=False).get_concrete_function(*signature)


def _number_random_ops_from(start: int) -> None:
    """Each function counts its ops from zero, so under one global seed all would draw alike.

    The global seed itself has to stay: with an op's own seed, it gives the numbers that TF1 drew.
    """
    from tensorflow.python.framework import random_seed

    graph = tf.compat.v1.get_default_graph()
    if hasattr(random_seed, "_graph_to_seed_dict"):
        random_seed._graph_to_seed_dict[graph] = start
    elif graph.seed is not None:
        graph._next_id_counter += start


def _slots_unnumbered() -> Any:
    """Forget afterwards which slots were named, or the next agent's `w/Adam` would be `w/Adam_2`."""
    return tf.compat.v1.variable_scope(tf.compat.v1.get_variable_scope(), auxiliary_name_scope=False)


class _Feed:
    """Casts and checks one argument. A concrete function checks no shapes, and would compute nonsense."""

    def __init__(self, name: str, spec: Any) -> None:
        if not isinstance(spec, tf.TensorSpec):
            raise TypeError(f"traced() needs a tf.TensorSpec for {name!r}, not {spec!r}")
        self._name = name
        self._spec = spec
        self._dtype = spec.dtype.as_numpy_dtype
        self._last_shape: Optional[Tuple[int, ...]] = None

    def cast(self, value: Any) -> Any:
        # A copy, because a tensor may share the array's memory and end up inside a variable.
        array = np.array(value, dtype=self._dtype, order="C")
        if array.shape != self._last_shape:
            if not self._spec.shape.is_compatible_with(array.shape):
                raise ValueError(
                    f"Cannot feed value of shape {array.shape} for {self._name!r}, "
                    f"which has shape {self._spec.shape}"
                )
            self._last_shape = array.shape
        return tf.constant(array, self._spec.dtype)


def _output(leaf: Any) -> Any:
    return leaf if isinstance(leaf, (tf.IndexedSlices, tf.SparseTensor)) else tf.convert_to_tensor(leaf)


def _fetched(output: Any) -> Any:
    if isinstance(output, tf.Tensor):
        return output.numpy()
    shape = None if output.dense_shape is None else output.dense_shape.numpy()
    if isinstance(output, tf.SparseTensor):
        return tf.compat.v1.SparseTensorValue(output.indices.numpy(), output.values.numpy(), shape)
    from tensorflow.python.framework import indexed_slices

    return indexed_slices.IndexedSlicesValue(output.values.numpy(), output.indices.numpy(), shape)
