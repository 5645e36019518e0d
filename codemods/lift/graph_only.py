"""Tells which TensorFlow and Keras names mean nothing, or something else, without a TF1 graph."""

import re

_V1 = re.compile(
    r"(Interactive)?Session|Graph|GraphDef|(sparse_)?placeholder(_with_default)?"
    r"|(get_|reset_)default_(graph|session)|import_graph_def|graph_util|variable_(op_)?scope|make_template"
    r"|get_(local_)?variable(_scope)?|get_collection(_ref)?|add_to_collections?"
    r"|(all|global|local|model|trainable|moving_average)_variables|\w*variables_initializer|tables_initializer"
    r"|initialize_\w+|report_uninitialized_variables|\w+Queue|\w+Reader|layers|metrics|nn\.rnn_cell"
    r"|nn\.(\w+_rnn|static_\w+)|summary|losses\.(get_\w+|add_loss)"
    r"|saved_model\.(simple_save|loader|load|builder|Builder)|data\.make_\w+_iterator|data\.Iterator"
    r"|train\.(Saver|Supervisor|Scaffold|Server|\w*Session\w*|\w+_meta_graph|write_graph|\w+_global_step"
    r"|\w+_producer|(maybe_)?(shuffle_)?batch(_join)?|\w*[qQ]ueue_?[rR]unners?|replica_device_setter)"
)
_BACKEND = re.compile(
    r"(keras|tf_keras|tensorflow(\.compat\.v1|\.python)?\.keras)\.backend(\.tensorflow_backend)?\."
)
_BACKEND_GRAPH_NAMES = {
    "function",
    "placeholder",
    "get_session",
    "set_session",
    "gradients",
    "learning_phase",
}


def backend_name(dotted: str) -> str | None:
    """`function` for `keras.backend.function`, under any spelling of the Keras backend."""
    match = _BACKEND.match(dotted)
    return dotted[match.end() :] if match else None


def is_graph_only(dotted: str | None) -> bool:
    """Whether code that uses this resolved name has to be lifted, or else stay in graph mode."""
    if dotted is None:
        return False
    if backend_name(dotted) in _BACKEND_GRAPH_NAMES:
        return True
    if not dotted.startswith("tensorflow.compat.v1."):
        return False
    parts = dotted.split(".")[3:]
    return any(_V1.fullmatch(".".join(parts[:length])) for length in (1, 2))
