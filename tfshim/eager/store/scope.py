"""The settings that a variable scope hands to the variables made in it."""

import copy
from typing import Any, Callable, Optional

import tensorflow as tf

AUTO_REUSE = tf.compat.v1.AUTO_REUSE


class VariableScope:
    """A name prefix, a reuse flag and defaults, with the attributes of TF1's class."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.original_name_scope = ""
        self.reuse: Any = False
        self.initializer: Any = None
        self.regularizer: Any = None
        self.constraint: Any = None
        self.custom_getter: Optional[Callable[..., Any]] = None
        self.dtype: Any = tf.float32

    def reuse_variables(self) -> None:
        self.reuse = True

    def set_initializer(self, initializer: Any) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: Any) -> None:
        self.regularizer = regularizer

    def set_custom_getter(self, custom_getter: Callable[..., Any]) -> None:
        self.custom_getter = custom_getter

    def set_dtype(self, dtype: Any) -> None:
        self.dtype = dtype

    def full_name(self, name: str) -> str:
        return self.name + "/" + name if self.name else name

    def renamed(self, name: str) -> "VariableScope":
        scope = copy.copy(self)
        scope.name = name
        return scope

    def global_variables(self) -> Any:
        return self.get_collection(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES)

    def trainable_variables(self) -> Any:
        return self.get_collection(tf.compat.v1.GraphKeys.TRAINABLE_VARIABLES)

    def get_collection(self, name: Any) -> Any:
        from tfshim.eager.store.collected import get_collection  # it needs this module

        return get_collection(name, self.name + "/")
