import ast
from collections.abc import Iterator

from codemods.analysis.tensorflow_uses import called_name, tf_name
from codemods.engine import Finding, Mode, Module, Phase, edits, rule
from codemods.rules.keras.program import may_meet_keras_3
from codemods.rules.keras.symbolic import is_symbolic
from codemods.rules.tensorflow.names import spell

EXAMPLE = """\
import numpy as np
import tensorflow as tf

obs = tf.keras.layers.Input(shape=(2,))
gain = tf.keras.layers.Activation("relu")(obs)
scores = gain - tf.reduce_mean(gain, axis=1, keepdims=True)
result = tf.keras.Model(obs, scores).predict(np.array([[1.0, 4.0]]), verbose=0)
"""


@rule("KR203", Phase.MODERNISE, needles=("Input",), mode=Mode.EAGER, example=EXAMPLE)
def ops_on_inputs(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Put a TensorFlow op on a Keras input into a `Lambda` layer, as Keras 3 demands.

    If the op reads anything but one symbolic tensor and constants, KR205 keeps the program on Keras 2
    instead. RLlib programs are on Keras 2 anyway.
    """
    for call in symbolic_ops(module) if may_meet_keras_3(module) else []:
        if name := sole_input(module, call):
            layer = spell(module, "keras.layers.Lambda", call.func)
            change = edits.replace(call, f"{layer}(lambda {name}: ", call, f")({name})")
            yield Finding(call, "Keras 3 takes no TensorFlow op on a symbolic tensor", [change])


def symbolic_ops(module: Module) -> list[ast.Call]:
    """The outermost calls of TensorFlow ops on symbolic tensors."""
    calls = [call for call in module.nodes(ast.Call) if is_op(module, call) and is_symbolic(module, call)]
    return [
        call
        for call in calls
        if not any(each in calls or _is_lambda_layer(module, each) for each in module.ancestors(call))
    ]


def is_op(module: Module, node: ast.AST) -> bool:
    name = called_name(module, node)
    return bool(name) and (not name.startswith("keras.") or name.startswith("keras.backend."))


def _is_lambda_layer(module: Module, node: ast.AST) -> bool:
    return called_name(module, node) == "keras.layers.Lambda"


def sole_input(module: Module, call: ast.Call) -> str | None:
    """The one variable that an expression of ops reads. A lambda would read any other later, when it runs."""
    parts = list(ast.walk(call))
    if any(isinstance(each, ast.Call) and not is_op(module, each) for each in parts):
        return None
    names = [each for each in parts if isinstance(each, ast.Name) and not _is_library(module, each)]
    spelled = {each.id for each in names}
    is_sole = len(spelled) == 1 and all(is_symbolic(module, each) for each in names)
    return (
        spelled.pop() if is_sole and called_name(module, call) not in ("shape", "split", "unstack") else None
    )


def _is_library(module: Module, name: ast.Name) -> bool:
    return tf_name(module, name) is not None or (module.resolve(name) or "").startswith(
        ("tensorflow", "numpy")
    )
