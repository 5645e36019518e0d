"""For models whose variables RLlib's search of their attributes would miss, or find twice."""

import contextlib
import functools
import itertools
import uuid
from typing import Any, Callable, Dict, Hashable, Iterable, List, Optional

import tensorflow as tf
from ray import cloudpickle

__all__ = ["RegisteredVariables", "finds_variables", "one_per_process"]

_of_process: Dict[Hashable, Any] = {}


def held_variables(model: Any) -> List[Any]:
    """What RLlib's search finds in a model's attributes, but for ``scoped_variables``."""
    found: List[Any] = []
    for name, value in vars(model).items():
        if name != "scoped_variables":
            with contextlib.suppress(ValueError):  # a Keras model that its first call has yet to build
                found += model._find_sub_modules(name, value).values()
    return found


class RegisteredVariables:
    """A TFModelV2 mixin: the model has the variables that it registers and those that RLlib finds, once each.

    RLlib's own ``register_variables`` switches the search off, which loses the heads that DQN, SAC and
    ``use_lstm`` add to a model.
    """

    def register_variables(self, variables: Iterable[Any]) -> None:
        registered = vars(self).setdefault("_registered_variables", [])
        known = {id(variable) for variable in registered}
        registered.extend(variable for variable in variables if id(variable) not in known)

    def variables(self: Any, as_dict: bool = False) -> Any:
        # Of the variables that were made by name, only the registered ones were trained.
        named = vars(self).get("scoped_variables", {}).values()
        found = [*held_variables(self), *(variable for variable in named if not variable.trainable)]
        each_once = {
            id(variable): variable for variable in [*vars(self).get("_registered_variables", ()), *found]
        }
        by_name: Dict[str, Any] = {}
        for variable in each_once.values():
            name = variable.name
            while name in by_name:  # eager mode does not make names unique
                name += "_"
            by_name[name] = variable
        return by_name if as_dict else list(by_name.values())


def finds_variables(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Give the model every trainable variable that its first ``forward`` reads, wherever it is kept."""

    @functools.wraps(forward)
    def run(model: Any, *args: Any, **kwargs: Any) -> Any:
        if "found_variables" in vars(model):
            return forward(model, *args, **kwargs)
        with tf.GradientTape() as tape:
            result = forward(model, *args, **kwargs)
        known = {id(variable) for variable in model.variables()}
        model.found_variables = [v for v in tape.watched_variables() if id(v) not in known]
        return result

    return run


def one_per_process(layers: Any, name: Optional[Hashable] = None) -> Any:
    """Make a layer or variable, or each in a list or dict, stay one object in a process that unpickles it.

    With a ``name`` the first that was given under that name is returned, for a global that is set on first
    use.
    """
    key, positions = name or uuid.uuid4().hex, itertools.count()

    def keep(layer: Any) -> Any:
        own = key, next(positions)
        if own not in _of_process and isinstance(layer, (tf.Module, tf.Variable)):
            _keep(own, layer, cloudpickle.dumps(layer))
        return _of_process.get(own, layer)

    return tf.nest.map_structure(keep, layers)


def _keep(key: Hashable, layer: Any, pickled: bytes) -> Any:
    # Past Keras's __setattr__. pickle asks the object before its class.
    vars(layer)["__reduce_ex__"] = lambda _protocol: (_unpickle, (key, pickled))
    _of_process[key] = layer
    return layer


def _unpickle(key: Hashable, pickled: bytes) -> Any:
    return _of_process[key] if key in _of_process else _keep(key, cloudpickle.loads(pickled), pickled)
