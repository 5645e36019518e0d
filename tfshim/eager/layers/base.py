"""How a TF1 layer found its scope, made its variables and reported its losses."""

import contextlib
import inspect
import re
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence

import numpy as np
import tensorflow as tf

from tfshim.eager import from_string, store
from tfshim.eager.scopes import add_penalty, is_building, keeper
from tfshim.eager.store.variables import note_use

_KEYS = tf.compat.v1.GraphKeys


class _Weight(NamedTuple):
    variable: Any
    request: Dict[str, Any]  # The arguments of `get_variable`.
    regularizer: Any


class Layer(tf.Module):  # type: ignore[misc]
    """Makes its variables at the first call, in a variable scope named after it, and keeps them.

    A layer that is first used outside any store, or has `shared=False`, keeps to itself: its variables are
    called `name/...` whatever scope is open, and nothing else can reach them by name.

    It is a `tf.Module` so that a module, a Keras 2 model or a `tf.train.Checkpoint` that holds it finds them.
    """

    name = ""  # A module's own name is read-only, and may hold no slash.
    __setattr__ = object.__setattr__  # As in TF1, attributes are not wrapped for tracking.

    def __init__(
        self,
        trainable: bool = True,
        name: Any = None,
        dtype: Any = None,
        *,
        activity_regularizer: Any = None,
        input_shape: Any = None,  # Only a Keras Sequential ever read it.
        shared: Optional[bool] = None,
        _scope: Any = None,
        _reuse: Any = None,
    ) -> None:
        self.trainable = trainable
        self.name = getattr(name, "name", name) or _snake_case(type(self).__name__)
        self.dtype = None if dtype is None else tf.as_dtype(dtype)
        self.activity_regularizer = from_string.regularizer(activity_regularizer)
        self.built = False
        self.updates: List[Any] = []
        self._reuse = _reuse
        self._requested: List[_Weight] = []
        self._activity_penalties: List[Any] = []
        self._shared = shared
        self._store: Any = None
        self._scope: Any = None
        if _scope:
            self._choose_scope(_scope)

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError(f"The layer {self.name} gets its scope when it is first called.")
        return str(self._scope.name)

    @property
    def trainable_variables(self) -> List[Any]:
        return [variable for variable in self._own_variables() if self._trains(variable)]

    @property
    def non_trainable_variables(self) -> List[Any]:
        return [variable for variable in self._own_variables() if not self._trains(variable)]

    @property
    def variables(self) -> List[Any]:
        return self.trainable_variables + self.non_trainable_variables

    trainable_weights = trainable_variables
    non_trainable_weights = non_trainable_variables
    weights = variables

    @property
    def losses(self) -> List[Any]:
        """The penalties on the variables, as they are now, and on the latest output."""
        penalties = [weight.regularizer(weight.variable) for weight in self._requested if weight.regularizer]
        return [penalty for penalty in penalties if penalty is not None] + self._activity_penalties

    def count_params(self) -> int:
        return sum(variable.shape.num_elements() for variable in self.variables)

    def get_weights(self) -> List[Any]:
        with tf.init_scope():
            return [variable.numpy() for variable in self.variables]

    def set_weights(self, weights: Sequence[Any]) -> None:
        wanted = [tuple(variable.shape.as_list()) for variable in self.variables]
        given = [np.shape(value) for value in weights]
        if given != wanted:
            raise ValueError(f"The weights of the layer {self.name} have the shapes {wanted}, not {given}.")
        with tf.init_scope():
            for variable, value in zip(self.variables, weights):
                variable.assign(value)

    def build(self, input_shape: Any) -> None:
        """Make the variables, with `add_weight`."""
        self.built = True

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the outputs from the inputs."""
        raise NotImplementedError(f"{type(self).__name__} has no `call`.")

    def __call__(self, inputs: Any, *args: Any, scope: Any = None, **kwargs: Any) -> Any:
        inputs = tf.nest.map_structure(_as_tensor, inputs)
        with self._own_scope(scope) as opened:
            if not self.built:
                first = tf.nest.flatten(inputs)[0]
                self.dtype = self.dtype or first.dtype.base_dtype
                self.build(tf.nest.map_structure(lambda tensor: tensor.shape, inputs))
                self.built = True
            for variable in self._own_variables():
                note_use(variable)
            if "scope" in self.call.__code__.co_varnames[: self.call.__code__.co_argcount]:
                kwargs["scope"] = opened
            outputs = self.call(inputs, *args, **kwargs)
            if self.activity_regularizer:
                self._penalize(tf.nest.flatten(outputs))
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self(inputs, *args, **kwargs)

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: Optional[bool] = None,
        constraint: Any = None,
    ) -> Any:
        request = {
            "name": name,
            "shape": shape,
            "dtype": dtype or self.dtype or tf.float32,
            "initializer": from_string.initializer(initializer),
            "trainable": trainable is not False and self.trainable,
            "constraint": constraint,
        }
        regularizer = from_string.regularizer(regularizer)
        with self._own_scope():
            variable = _get_variable(request, regularizer)
        self._requested.append(_Weight(variable, request, regularizer))
        self._track_trackable(variable, name, overwrite=True)
        return variable

    add_variable = add_weight

    def _own_variables(self) -> List[Any]:
        return [weight.variable for weight in self._requested]

    def _trains(self, variable: Any) -> bool:
        return bool(self.trainable and getattr(variable, "trainable", False))

    def _penalize(self, outputs: List[Any]) -> None:
        self._activity_penalties = []
        for output in outputs:
            penalty = self.activity_regularizer(output)
            self._activity_penalties.append(penalty / tf.cast(tf.shape(output)[0], penalty.dtype))
            if self._shared:
                keeper().add_to_collection(_KEYS.REGULARIZATION_LOSSES, self._activity_penalties[-1])

    def _choose_scope(self, scope: Any) -> None:
        if self._shared is None:
            self._shared = scope is not None or is_building()
        self._store = store.current() if self._shared else store.Store()
        self._store.this_pass.layers.add(self)
        # Under `reuse` the default name gets no number, which is how the first layer is found again.
        with self._store.as_default():
            with keeper().variable_scope(scope or (self.name if self._reuse else None), self.name) as chosen:
                self._scope = chosen

    @contextlib.contextmanager
    def _own_scope(self, scope: Any = None) -> Iterator[Any]:
        if self._scope is None:
            self._choose_scope(scope)
        with contextlib.ExitStack() as stack:
            if self._store is not store.current():
                stack.enter_context(self._store.as_default())
            if self not in self._store.this_pass.layers:
                self._join_pass(self._store.this_pass)
            reuse = self.built or self._reuse
            with keeper().variable_scope(self._scope, reuse=reuse, auxiliary_name_scope=False) as opened:
                with keeper().name_scope(opened.original_name_scope):
                    yield opened

    def _join_pass(self, new_pass: Any) -> None:
        """A layer that outlives its pass takes its name, and fills the collections, in each later one."""
        new_pass.layers.add(self)
        opened = new_pass.position.times_opened
        opened[self._scope.name] = opened.get(self._scope.name, 0) + 1
        with keeper().variable_scope(self._scope, reuse=store.AUTO_REUSE, auxiliary_name_scope=False):
            for weight in self._requested:
                _get_variable(weight.request, weight.regularizer)


def as_function(layer_class: type, name: str) -> Callable[..., Any]:
    """TF1's functional form of a layer: `inputs` comes first, and `reuse` last if it has variables."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    has_variables = issubclass(layer_class, Layer)
    parameters = [inspect.Parameter("inputs", kind)]
    parameters += [p for p in inspect.signature(layer_class).parameters.values() if p.kind == kind]
    parameters += [inspect.Parameter("reuse", kind, default=None)] * has_variables
    signature = inspect.Signature(parameters)

    def function(*args: Any, **kwargs: Any) -> Any:
        options = signature.bind(*args, **kwargs).arguments
        inputs = options.pop("inputs")
        if has_variables:
            options.update(shared=True, _scope=options.get("name"), _reuse=options.pop("reuse", None))
        return layer_class(**options)(inputs)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = layer_class.__doc__
    function.__module__ = "tfshim.eager.layers"
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _get_variable(request: Dict[str, Any], regularizer: Any) -> Any:
    """A layer's penalty comes on top of its scope's, and only from the layer that made the variable."""
    earlier = keeper().global_variables() if regularizer else []
    variable = keeper().get_variable(**request)
    if regularizer and not any(variable is other for other in earlier):
        with keeper().name_scope(f"{keeper().get_variable_scope().name}/{request['name']}/Regularizer/"):
            add_penalty(lambda: regularizer(variable))
    return variable


def _as_tensor(value: Any) -> Any:
    return tf.convert_to_tensor(value) if isinstance(value, (np.ndarray, float, int, tf.Variable)) else value


def _snake_case(name: str) -> str:
    """`Conv2DTranspose` is `conv2d_transpose`, `BasicLSTMCell` is `basic_lstm_cell`."""
    words = re.sub(r"(.)([A-Z][a-z0-9]+)", r"\1_\2", name)
    words = re.sub(r"([a-z])([A-Z])", r"\1_\2", words).lower()
    return "private" + words if words.startswith("_") else words
