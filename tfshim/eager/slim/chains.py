"""`repeat` and `stack`: one kind of layer several times in a row, in numbered scopes."""

from typing import Any, Dict, Sequence

import tensorflow as tf

from tfshim.eager.scopes import keeper


def repeat(inputs: Any, repetitions: int, layer: Any, *args: Any, **kwargs: Any) -> Any:
    """Apply `layer` several times over, each time with variables of its own."""
    return _chain("Repeat", inputs, layer, [args] * repetitions, kwargs)


def stack(inputs: Any, layer: Any, stack_args: Sequence[Any], **kwargs: Any) -> Any:
    """Apply `layer` once for each item of `stack_args`: an argument, or a list of them."""
    calls = [args if isinstance(args, (list, tuple)) else [args] for args in stack_args]
    return _chain("Stack", inputs, layer, calls, kwargs)


def _chain(default_scope: str, inputs: Any, layer: Any, calls: Sequence[Any], kwargs: Dict[str, Any]) -> Any:
    scope = kwargs.pop("scope", None)
    function = layer if hasattr(layer, "__name__") else getattr(layer, "func", None)
    stem = scope or getattr(function, "__name__", default_scope.lower())
    outputs = tf.convert_to_tensor(inputs)
    with keeper().variable_scope(scope, default_scope):
        for number, args in enumerate(calls, 1):
            outputs = layer(outputs, *args, scope=f"{stem}_{number}", **kwargs)
    return outputs
