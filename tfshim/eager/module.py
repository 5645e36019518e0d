"""A `tf.Module` that any class can have as its base without a change in how it behaves."""

import collections
from typing import Any, Callable, Dict, Iterator, List, Set, Tuple

import tensorflow as tf

_TF_TRACKABLE: Any = tf.Module.__mro__[-2]
_TF_FUNCTION = type(tf.function(lambda: None))
_Reference = collections.namedtuple("_Reference", "name ref")


def is_export(save_type: Any) -> bool:
    return bool(getattr(save_type, "value", save_type) == "savedmodel")


class Trackable(_TF_TRACKABLE):  # type: ignore[misc]
    """Tells checkpoints and SavedModels of its parts at the moment when they ask."""

    def _tfshim_parts(self, save_type: Any) -> Dict[str, Any]:
        raise NotImplementedError

    def _trackable_children(self, save_type: Any = "checkpoint", **_options: Any) -> Dict[str, Any]:
        self._maybe_initialize_trackable()
        return self._tfshim_parts(save_type)

    def _lookup_dependency(self, name: str, cached_dependencies: Any = None) -> Any:
        return (cached_dependencies or self._tfshim_parts("checkpoint")).get(name)

    # TensorFlow 1.15 asks in this way.
    @property
    def _checkpoint_dependencies(self) -> List[Any]:
        return [_Reference(*pair) for pair in self._tfshim_parts("checkpoint").items()]


class _Default:
    """A computed attribute that an object may also set for itself."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else self._compute(instance)


class Module(Trackable, tf.Module):  # type: ignore[misc]
    """Lets `tf.train.Checkpoint` and `tf.saved_model.save` find the variables in an object's attributes.

    Unlike a plain `tf.Module` it wraps no list or dict, reserves no attribute, and needs no `__init__` call.
    """

    __init__ = object.__init__
    __setattr__ = object.__setattr__
    __delattr__ = object.__delattr__

    name = _Default(lambda self: type(self).__name__)
    name_scope = _Default(lambda self: tf.name_scope(type(self).__name__))
    variables = _Default(lambda self: tuple({id(found): found for found in _variables(self, set())}.values()))
    trainable_variables = _Default(lambda self: tuple(found for found in self.variables if found.trainable))
    non_trainable_variables = _Default(
        lambda self: tuple(found for found in self.variables if not found.trainable)
    )

    def _tfshim_parts(self, save_type: Any) -> Dict[str, Any]:
        found: Dict[str, Any] = {}
        for attribute, value in vars(self).items():
            if not attribute.startswith("_self_"):  # TensorFlow's own bookkeeping
                found.update(_parts(attribute, value, set()))
        if not is_export(save_type):
            return {name: part for name, part in found.items() if not isinstance(part, _TF_FUNCTION)}
        # A SavedModel that lists one of TF1's optimizers cannot be loaded, so it gets only their variables.
        for name, part in list(found.items()):
            if isinstance(part, tf.compat.v1.train.Optimizer):
                with tf.init_scope():
                    found.update(_parts(name, found.pop(name).variables(), set()))
        return found


def _parts(name: str, value: Any, seen: Set[int]) -> Iterator[Tuple[str, Any]]:
    """What can be saved in `value`, also inside lists, tuples and dicts: `layers.0`, `heads.value`."""
    if isinstance(value, (_TF_TRACKABLE, _TF_FUNCTION)):
        yield name, value
    elif isinstance(value, (list, tuple, dict)) and id(value) not in seen:
        seen.add(id(value))
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _parts(f"{name}.{key}", item, seen)


def _variables(part: Any, seen: Set[int]) -> Iterator[Any]:
    if id(part) in seen:
        return
    seen.add(id(part))
    if isinstance(part, tf.Variable):
        yield part
    elif isinstance(part, Module):
        for child in part._tfshim_parts("checkpoint").values():
            yield from _variables(child, seen)
    elif isinstance(getattr(part, "variables", None), (list, tuple)):
        # Keras 3 wraps its variables.
        yield from (found if isinstance(found, tf.Variable) else found.value for found in part.variables)
