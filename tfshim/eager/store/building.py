"""`trace`: runs building code once, as a function of its inputs, and keeps its operations."""

import contextlib
import threading
import warnings
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import ops
from tensorflow.python.framework.func_graph import FuncGraph

from tfshim.eager.modes import without_autograph
from tfshim.eager.store import variables
from tfshim.eager.store.creator import create_in_store
from tfshim.eager.store.initial_values import InitialValues
from tfshim.eager.store.scoping import name_scope
from tfshim.eager.store.slicing import Slice
from tfshim.eager.store.state import Store, current


class OptionalSpec(tf.TensorSpec):  # type: ignore[misc]
    """The spec of an argument that may be left out."""

    def __init__(self, input: Any, shape: Any, name: Optional[str] = None) -> None:
        dtype = input.dtype if tf.is_tensor(input) or is_spec(input) else tf.convert_to_tensor(input).dtype
        super().__init__(shape, dtype, name)
        self.default = input


def trace(*call: Any, **named: Any) -> Any:
    """`trace(build, *inputs)` gives what `build` returns for a tensor in place of each `tf.TensorSpec`.

    Nothing is computed and no variable changes until a `store.function` that needs it is called.
    One spec object stands for one argument, in however many traces it takes part.
    """
    build, inputs = call[0], call[1:]
    recording = Recording.of(current())
    with recording.opened():
        return without_autograph(lambda: build(*recording.symbolic(inputs), **recording.symbolic(named)))


def gradient_override_map(gradients: Dict[str, str]) -> Any:
    """A block in which the traced operations of these types get other registered gradients."""
    return Recording.of(current()).graph.gradient_override_map(gradients)


def tensor_for(spec: Any) -> Any:
    """Inside a trace, the tensor of a spec that could not be handed to the builder as a parameter."""
    return Recording.of(current()).symbolic(spec)


class _Graph(FuncGraph):  # type: ignore[misc]
    def __init__(self, store: Store) -> None:
        # TensorFlow's own optimizers, losses and summaries then see the store's collections.
        super().__init__("store", collections=store.this_pass.collections)
        self.store = store

    def capture(self, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(tensor, ops.EagerTensor) and tensor.dtype.is_floating:
            warnings.warn(
                "A tensor that was computed outside store.trace is frozen into the trace", stacklevel=2
            )
        origin = None if isinstance(tensor, ops.EagerTensor) else tensor.graph
        if isinstance(origin, _Graph) and origin is not self:
            return self.store.recording.borrowed(tensor)
        return super().capture(tensor, *args, **kwargs)

    def watch_variable(self, variable: Any) -> None:
        """A Keras model that was built elsewhere joins the collections when it is first used."""
        super().watch_variable(variable)
        variables.adopt(self.store, variable)


class Recording:
    """The operations that all traces of one store have made."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.graph = _Graph(store)
        self.initial_values = InitialValues(self.graph)
        # The functions that start the iterators which a new session started by itself.
        self.iterator_starts: List[Callable[[], Any]] = []
        self.times_copied: Dict[str, int] = {}
        self.functions: Dict[Any, Any] = {}
        # The SavedModels that were loaded, which own their variables, and their tensors by name.
        self.loaded: List[Any] = []
        self.named: Dict[str, Any] = {}
        self._arguments: Dict[int, Any] = {}
        self._specs: List[Any] = []
        self._borrowed: Dict[int, Tuple[Any, Any]] = {}
        self._global_seed = self.graph.seed
        self._thread = threading.local()

    @classmethod
    def of(cls, store: Store) -> "Recording":
        with store.lock:
            if store.recording is None:
                with tf.init_scope():
                    if not tf.executing_eagerly():
                        raise RuntimeError(
                            "Lifted code needs eager execution: start with `import tfshim.tf2`"
                        )
                    store.recording = cls(store)
            recording: Recording = store.recording
            return recording

    def is_open(self) -> bool:
        return getattr(self._thread, "is_open", False) and not tf.executing_eagerly()

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        if self.is_open():
            yield
            return
        with self.store.lock, tf.variable_creator_scope(create_in_store):
            if context.global_seed() != self._global_seed:
                self.graph.seed = self._global_seed = context.global_seed()
            was_open, self._thread.is_open = (getattr(self._thread, "is_open", False), True)
            try:
                with self.graph.as_default(), name_scope(self.store.this_pass.position.name_scope):
                    yield
            finally:
                self._thread.is_open = was_open

    @contextlib.contextmanager
    def at_top_level(self) -> Iterator[None]:
        """Leave any `tf.cond`, loop or control dependency that is being built."""
        with self.store.lock, tf.Graph.as_default(self.graph), self.graph.control_dependencies(None):
            yield

    def symbolic(self, value: Any) -> Any:
        """`value` with a tensor in place of each spec. What holds no spec is passed on untouched."""
        if is_spec(value):
            return self._argument(value) if _is_input(value) else self._keras_output(value)
        if not isinstance(value, (list, tuple, dict)):
            return value
        items = list(value.values() if isinstance(value, dict) else value)
        converted = [self.symbolic(item) for item in items]
        if all(new is old for new, old in zip(converted, items)):
            return value
        if isinstance(value, dict):
            return type(value)(zip(value, converted))
        return type(value)(*converted) if hasattr(value, "_fields") else type(value)(converted)

    def _argument(self, spec: Any) -> Any:
        with self.at_top_level():
            if id(spec) not in self._arguments:
                name = spec.name if isinstance(spec, tf.TensorSpec) else None
                if isinstance(spec, OptionalSpec):
                    default = self.symbolic(spec.default)
                    tensor = tf.raw_ops.PlaceholderWithDefault(input=default, shape=spec.shape, name=name)
                else:
                    tensor = tf.raw_ops.Placeholder(
                        dtype=tf.as_dtype(spec.dtype), shape=spec.shape, name=name
                    )
                self._remember(spec, tensor)
            return self._arguments[id(spec)]

    def _remember(self, spec: Any, tensor: Any) -> None:
        self._arguments[id(spec)] = tensor
        # The spec is kept so that its id stays its own.
        self._specs.append(spec)
        tensor._tfshim_spec = spec

    def _keras_output(self, output: Any) -> Any:
        """Call the layer that made a Keras tensor on the tensors of its own inputs."""
        if id(output) not in self._arguments:
            layer, node_index, _ = output._keras_history
            node = layer._inbound_nodes[node_index]
            args, kwargs = self.symbolic(_arguments_of(node))
            with self.opened(), self.at_top_level():
                results = tf.nest.flatten(layer(*args, **kwargs))
            for keras_tensor, result in zip(tf.nest.flatten(node.output_tensors), results):
                self._remember(keras_tensor, result)
        return self._arguments[id(output)]

    def borrowed(self, tensor: Any) -> Any:
        """A copy of another store's tensor: TF1 let code compute with a graph that it had not entered."""
        if id(tensor) not in self._borrowed:
            lender = tensor.graph.store.recording
            arguments = [lender.symbolic(spec) for spec in lender._specs if _is_input(spec)]
            known = [original for original, _ in self._borrowed.values() if original.graph is tensor.graph]
            operations = Slice(tensor.graph, [tensor], [*arguments, *known]).operations
            reached = {id(tensor), *(id(each) for op in operations for each in op.inputs)}
            for each in (each for each in arguments if id(each) in reached):
                self._borrowed[id(each)] = each, self.symbolic(each._tfshim_spec)
            given = [pair for key, pair in self._borrowed.items() if key in reached]
            # All on the way are remembered: any of them may be an argument of a function.
            made = [each for op in operations for each in op.outputs]
            with self.at_top_level():
                copies = Slice(tensor.graph, made, [x for x, _ in given]).copy([copy for _, copy in given])
            self._borrowed.update((id(each), (each, copy)) for each, copy in zip(made, copies))
        return self._borrowed[id(tensor)][1]

    def own(self, value: Any) -> Any:
        """The copy of a tensor that was borrowed, and anything else as it is."""
        return self._borrowed.get(id(value), (value, value))[1]

    def evaluator(self, build: Callable[[], Any]) -> Callable[[], Any]:
        """Trace an initial value, and return a function that draws it."""
        with self.at_top_level():
            tensor = build()
        return self.initial_values.drawing(tensor)


def is_spec(value: Any) -> bool:
    """The input of a Keras model describes a tensor just as a spec does."""
    if isinstance(value, tf.TensorSpec) or type(value).__name__ == "KerasTensor":
        return True
    return hasattr(value, "_keras_history") and not isinstance(getattr(value, "graph", None), _Graph)


def _is_input(spec: Any) -> bool:
    return isinstance(spec, tf.TensorSpec) or type(spec._keras_history[0]).__name__ == "InputLayer"


def _arguments_of(node: Any) -> Tuple[Any, Any]:
    """What a layer was called with, in Keras 2.4 and later, in Keras 3, and before them."""
    if hasattr(node, "call_args"):
        return node.call_args, node.call_kwargs
    if hasattr(node.arguments, "args"):
        return node.arguments.args, node.arguments.kwargs
    return [node.input_tensors], node.arguments or {}


def set_random_seed(seed: Optional[int]) -> None:
    """Seed eager operations and traced ones alike, from inside a trace or outside."""
    with tf.init_scope():
        tf.compat.v1.set_random_seed(seed)
    tf.compat.v1.set_random_seed(seed)
