"""`function`: a traced function with named arguments, made of what its outputs need."""

import collections
import functools
import operator
from collections import abc
from typing import Any, Dict, Hashable, Iterator, List, Optional, Sequence, Tuple

import tensorflow as tf

from tfshim.eager.store.building import Recording
from tfshim.eager.store.initializing import Initializer
from tfshim.eager.store.slicing import Slice
from tfshim.eager.store.state import LOCAL_VARIABLES, Store, current
from tfshim.eager.tracing import Traced


def function(*outputs: Any, jit_compile: bool = False, **inputs: Any) -> "Function":
    """The function from `inputs` to `outputs`, both made under `store.trace`.

    `outputs` is a tensor, an update or a variable, or a nest of them. An input is a spec, any traced
    tensor (what led to it is then left out), or a list of them. The function casts its arguments,
    carries out only the updates among its outputs, and returns NumPy values.
    """
    (structure,) = outputs
    inputs = {name: _listed(value) for name, value in inputs.items()}
    # Code that only learns its outputs in the training loop asks for the same function at every step.
    known, key = Recording.of(current()).functions, (_identity(structure), _identity(inputs), jit_compile)
    if key not in known:
        # The leaves are kept so that their ids stay their own.
        known[key] = Function(structure, inputs, jit_compile), tf.nest.flatten([structure, inputs])
    made: Function = known[key][0]
    return made


def _listed(value: Any) -> Any:
    """The keys of a feed were zipped from any iterable: `specs.values()`, say."""
    return list(value) if isinstance(value, (abc.Iterator, abc.ValuesView, collections.deque)) else value


def _identity(nest: Any) -> Hashable:
    if isinstance(nest, dict):
        return (type(nest), *nest, *map(_identity, nest.values()))
    return (type(nest), *map(_identity, nest)) if isinstance(nest, (list, tuple)) else id(nest)


class _Pruned(Traced):
    can_run_eagerly = False


class Function:
    """Takes its arguments by name or in order. Those that the outputs do not need may be left out."""

    def __init__(self, outputs: Any, inputs: Dict[str, Any], jit_compile: bool = False) -> None:
        self._jit_compile = jit_compile
        self._leaves = tf.nest.flatten(outputs)
        self._structure = tf.nest.pack_sequence_as(outputs, [None] * len(self._leaves))
        graphs = [getattr(_graph_of(leaf), "store", None) for leaf in self._leaves]
        self._recording = Recording.of(next(filter(None, graphs), current()))
        self._leaves = self._recording.symbolic(self._leaves)
        self._inputs = {name: self._recording.symbolic(_copied(value)) for name, value in inputs.items()}
        self._names = list(inputs)
        self._is_flat = not any(isinstance(value, (list, tuple, dict)) for value in self._inputs.values())
        self._initializers = [leaf for leaf in self._leaves if isinstance(leaf, Initializer)]
        self._with_all_arguments: Optional[Traced] = None

    def __call__(*args: Any, **named: Any) -> Any:
        # `self` is taken from args so that an argument may have any name.
        self, values = args[0], args[1:]
        if not tf.executing_eagerly():
            with tf.init_scope():
                return self(*values, **named)
        for initializer in self._initializers:
            initializer()
        if self._with_all_arguments and len(values) + len(named) == len(self._names):
            return self._with_all_arguments(*values, **named)
        unknown = set(named) - set(self._names[len(values) :])
        if unknown or len(values) > len(self._names):
            raise TypeError(
                f"The function takes ({', '.join(self._names)}), not {sorted(unknown) or len(values)}"
            )
        named.update(zip(self._names, values))
        given = [
            item
            for name in self._names
            if name in named
            for item in _pairs(name, self._inputs[name], named[name])
        ]
        # Of two values for one tensor the last counts, as in a dict.
        given = list({id(tensor): (name, tensor, value) for name, tensor, value in given}.values())
        traced = self._traced({name: tensor for name, tensor, _ in given})
        if self._is_flat and len(given) == len(self._names):
            self._with_all_arguments = traced
        return traced(*(value for _, _, value in given))

    def _traced(self, inputs: Dict[str, Any]) -> Traced:
        recording = self._recording
        key = (repr(self._structure), *map(id, self._leaves), *inputs, *map(id, inputs.values()))
        if key not in recording.functions:
            with recording.store.lock, tf.init_scope():
                if key not in recording.functions:
                    # The leaves and inputs are kept so that their ids stay their own.
                    recording.functions[key] = self._trace(inputs), self._leaves, inputs
        traced: Traced = recording.functions[key][0]
        return traced

    def _trace(self, inputs: Dict[str, Any]) -> Traced:
        recording = self._recording
        inputs = {name: recording.own(value) for name, value in inputs.items()}
        for name, value in inputs.items():
            if not isinstance(value, tf.Variable) and _graph_of(value) is not recording.graph:
                raise TypeError(f"The input {name!r} is not a spec or a tensor of this store: {value!r}")
        parts = [self._parts(leaf) for leaf in self._leaves]
        needed = Slice(recording.graph, [part for some in parts for part in some], list(inputs.values()))
        _check_one_owner(recording.store, needed.captured())

        def lifted(**arguments: Any) -> Any:
            copies = iter(needed.copy([arguments[name] for name in inputs], recording.times_copied))
            fed = {id(tensor): arguments[name] for name, tensor in inputs.items()}
            results = [
                _rebuilt(fed.get(id(leaf), leaf), [next(copies) for _ in some])
                for leaf, some in zip(self._leaves, parts)
            ]
            return tf.nest.pack_sequence_as(self._structure, results)

        # A loop that builds its output anew at each turn gets the trace of the first turn.
        specs = {name: tf.TensorSpec(x.shape, x.dtype) for name, x in inputs.items()}
        layout = [len(some) or id(leaf) for leaf, some in zip(self._leaves, parts)]
        key = (
            needed.signature(),
            repr((self._structure, specs, layout, self._jit_compile, [*map(type, self._leaves)])),
        )
        if key not in recording.functions:
            recording.functions[key] = _Pruned(lifted, specs, self._jit_compile)
        traced: Traced = recording.functions[key]
        return traced

    def _parts(self, leaf: Any) -> List[Any]:
        """The tensors and operations of the trace that make up one output."""
        recording = self._recording
        if isinstance(leaf, Initializer) or (
            isinstance(leaf, tf.Variable) and not hasattr(leaf, "_parent_op")
        ):
            return []
        if _graph_of(leaf) is not recording.graph:
            raise TypeError(
                f"An output must be made under store.trace of one store, but this is not: {leaf!r}"
            )
        if isinstance(leaf, (tf.IndexedSlices, tf.SparseTensor)):
            return [part for part in (leaf.values, leaf.indices, leaf.dense_shape) if part is not None]
        with recording.at_top_level():
            return [leaf if isinstance(leaf, tf.Operation) else tf.convert_to_tensor(leaf)]


def _copied(value: Any) -> Any:
    """A list of inputs may grow later, and is then another function's."""
    return value.copy() if isinstance(value, (list, dict)) else value


def _check_one_owner(store: Store, handles: List[Any]) -> None:
    """A second TF1 session had its own copy of the older variables, which the store cannot give it."""
    used = {id(handle) for handle in handles}
    # An object may start its local variables apart from its global ones.
    used -= {id(variable.handle) for variable in store.get_collection(LOCAL_VARIABLES)}
    names = {owner: variable.name for variable, owner in store.owners.items() if id(variable.handle) in used}
    if store.has_several_owners and len(names) > 1:
        raise RuntimeError(
            "{} were initialized by different objects, each of which had its own copy of both in TF1. "
            "Build each object under `store.Store().as_default()`.".format(" and ".join(names.values()))
        )


def _graph_of(value: Any) -> Any:
    """The graph of a symbolic value. `variable.assign(...)` is one, and the variable itself is not."""
    if isinstance(value, tf.Variable):
        value = getattr(value, "_parent_op", None)
    return getattr(value, "graph", None)


def _rebuilt(leaf: Any, parts: Sequence[Any]) -> Any:
    if isinstance(leaf, tf.IndexedSlices):
        return tf.IndexedSlices(*parts)
    if isinstance(leaf, tf.SparseTensor):
        return tf.SparseTensor(parts[1], parts[0], parts[2])
    if parts:
        return parts[0]
    # A variable is read last, so that it shows what the updates beside it have done.
    return leaf if tf.is_tensor(leaf) else None


def _pairs(name: str, tensors: Any, values: Any) -> Iterator[Tuple[str, Any, Any]]:
    """An input that is a container takes a sequence of values, or a dict by index (a tuple goes deeper)."""
    if not isinstance(tensors, (list, tuple, dict)):
        yield name, tensors, values
        return
    keyed = values.items() if isinstance(values, dict) else zip(range(len(tensors)), values)
    for number, (key, value) in enumerate(keyed):
        is_deep = isinstance(key, tuple) and not (isinstance(tensors, dict) and key in tensors)
        steps: Any = key if is_deep else [key]
        inner = functools.reduce(operator.getitem, steps, tensors)
        yield from _pairs("{}_{}".format(name, number), inner, value)
