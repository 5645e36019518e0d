"""For models whose variables RLlib's search of their attributes would miss, or find twice."""

import contextlib
import functools
import uuid
from typing import Any, Callable, Dict, Hashable, Iterable, List, Optional, Set, Tuple

import tensorflow as tf

__all__ = ["RegisteredVariables", "finds_variables", "one_per_process"]

_of_process: Dict[Hashable, Any] = {}
_awaiting_values: Set[Tuple[Hashable, int]] = set()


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


def one_per_process(make: Callable[[], Any], name: Optional[Hashable] = None) -> Any:
    """What ``make()`` gives: layers or variables, alone or in a list or dict, that pickling never copies.

    Each process calls ``make`` once, however often Ray unpickles the result. With a ``name`` that also holds
    for several calls of this function, as for a global that is set on first use.
    """
    key = name or uuid.uuid4().hex
    if key not in _of_process:
        _of_process[key] = make()
        for position, part in enumerate(tf.nest.flatten(_of_process[key])):
            if isinstance(part, (tf.Module, tf.Variable)):
                # Past Keras's __setattr__. pickle asks the object before its class.
                vars(part)["__reduce_ex__"] = functools.partial(_reduce, make, key, position)
    return _of_process[key]


def _built_variables(part: Any) -> List[Any]:
    if isinstance(part, tf.Variable):
        return [part]
    return list(part.variables) if getattr(part, "built", True) else []


def _reduce(make: Callable[[], Any], key: Hashable, position: int, _protocol: int) -> Any:
    values = [variable.numpy() for variable in _built_variables(tf.nest.flatten(_of_process[key])[position])]
    return _unpickle, (make, key, position, values)


def _unpickle(make: Callable[[], Any], key: Hashable, position: int, values: List[Any]) -> Any:
    if key not in _of_process:
        count = len(tf.nest.flatten(one_per_process(make, key)))
        _awaiting_values.update((key, each) for each in range(count))
    part = tf.nest.flatten(_of_process[key])[position]
    if (key, position) in _awaiting_values:  # the script may have loaded weights before it pickled the model
        _awaiting_values.remove((key, position))
        for variable, value in zip(_built_variables(part), values):
            variable.assign(value)
    return part
