"""Tells which TensorFlow and Keras names mean nothing, or something else, without a TF1 graph."""

import re

from tfshim.tables.tensorflow_names import belongs_to_a_graph as is_graph_only

__all__ = ["backend_name", "is_graph_only"]

_BACKEND = re.compile(
    r"(keras|tf_keras|tensorflow(\.compat\.v1|\.python)?\.keras)\.backend(\.tensorflow_backend)?\."
)


def backend_name(dotted: str) -> str | None:
    """`function` for `keras.backend.function`, under any spelling of the Keras backend."""
    match = _BACKEND.match(dotted)
    return dotted[match.end() :] if match else None
