"""Where an object of a `tf.layers` class cannot give way to its stand-in from `tfshim.eager`."""

import ast

from codemods.analysis.tensorflow_uses import uses
from codemods.analysis.versions.tensorflow import ran_eagerly
from codemods.engine import Module

_KERAS_MODELS = (".Model", ".Sequential", ".Layer")


def is_layer_class(name: str) -> bool:
    return name.startswith("layers.") and not name.islower()


def needs_tf1_layer(module: Module, node: ast.AST, name: str) -> bool:
    """Unlike ours, TF1's are Keras layers, and in eager mode move a batch norm's averages at once."""
    if not is_layer_class(name):
        return False
    if name == "layers.BatchNormalization" and ran_eagerly(module):
        return True
    owner = module.enclosing(node, ast.ClassDef)
    is_held = owner is not None and any("keras" in base.split(".") for base in module.bases(owner))
    return is_held or any(use.name.endswith(_KERAS_MODELS) for use in uses(module) if use.is_keras)
