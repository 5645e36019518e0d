import ast
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.tensorflow.arguments import visible
from codemods.tensorflow.dialect import means_tf1
from codemods.tensorflow.keras.imports import public_name
from codemods.tensorflow.keras.program import NEEDLES, is_for_keras_3, is_standalone, pins_keras_from
from codemods.tensorflow.names import Use, uses

_HARD = {"recurrent_activation": '"hard_sigmoid"'}
_SMOOTH = {"recurrent_activation": '"sigmoid"'}
_TF1_DEFAULTS = {
    "LSTM": _HARD,
    "LSTMCell": _HARD,
    "GRU": {**_HARD, "reset_after": "False"},
    "GRUCell": {**_HARD, "reset_after": "False"},
}
# What these computed on every version that has them.
_FIXED = {
    "CuDNNLSTM": _SMOOTH,
    "CuDNNGRU": {**_SMOOTH, "reset_after": "True"},
    "ConvLSTM1D": _HARD,
    "ConvLSTM2D": _HARD,
    "ConvLSTM3D": _HARD,
}

EXAMPLE = """\
import tensorflow as tf

steps = tf.log(tf.constant([[[2.0], [3.0]]]))
result = [
    tf.keras.layers.LSTM(1, kernel_initializer="ones", recurrent_initializer="ones")(steps),
    tf.keras.layers.GRU(1, kernel_initializer="ones", recurrent_initializer="ones")(steps),
]
"""


@rule("KR102", Phase.NORMALISE, needles=NEEDLES, example=EXAMPLE)
def recurrent_defaults(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Write out the defaults that Keras's recurrent layers had.

    Under TF1 their gates used `hard_sigmoid`, and GRU had `reset_after=False`. TF2 changed both, and
    Keras 3 changed the gates of `ConvLSTM2D`.
    """
    for use in uses(module):
        if use.call is None or not use.is_keras or is_for_keras_3(module):
            continue
        layer = use.name.rpartition(".")[2]
        if not (public_name(use.name) or "").startswith("keras.layers."):
            continue
        given = visible(use.call, [] if layer in _FIXED else ["units", "activation", "recurrent_activation"])
        if "inner_activation" in given:  # Keras 1's name for it
            given["recurrent_activation"] = given["inner_activation"]
        missing = {name: value for name, value in _defaults(module, use, layer).items() if name not in given}
        message = f"{layer} had {', '.join(f'{name}={value}' for name, value in missing.items())}"
        if missing and any(each.arg is None for each in use.call.keywords):
            yield Finding(use.node, f"{message}: pass that, unless the ** arguments do")
        elif missing:
            yield Finding(use.node, message, [edits.edit_call(use.call, put=missing)])


def _defaults(module: Module, use: Use, layer: str) -> dict[str, str]:
    if layer in _FIXED or not means_tf1(module, use):
        return _FIXED.get(layer, {})
    defaults = _TF1_DEFAULTS.get(layer, {})
    has_smooth_gates = is_standalone(module) and pins_keras_from(module, (2, 3))
    return {**defaults, **_SMOOTH} if defaults and has_smooth_gates else defaults
