"""How TensorFlow is running: eagerly or in graph mode, step by step or traced, with a tape or without."""

from typing import Any, Callable

import tensorflow as tf
from tensorflow.python.eager import def_function, tape
from tensorflow.python.framework import ops

if hasattr(tape, "could_possibly_record"):
    is_taping: Callable[[], bool] = tape.could_possibly_record
else:  # moved in TensorFlow 2.13
    from tensorflow.python.eager import record

    is_taping = record.could_possibly_record

# Whether `tf.config.run_functions_eagerly(True)` is in force. TensorFlow 1.15 has no getter.
is_stepwise: Callable[[], bool] = getattr(
    tf.config, "functions_run_eagerly", lambda: def_function.RUN_FUNCTIONS_EAGERLY
)


def is_eager_program() -> bool:
    """Whether eager mode is on, even though a function is being traced just now."""
    return bool(ops.executing_eagerly_outside_functions())


def without_autograph(function: Callable[[], Any]) -> Any:
    """Call graph-building code as the plain Python that it was. `tf.map_fn` would convert its body."""
    return tf.autograph.experimental.do_not_convert()(function)()
