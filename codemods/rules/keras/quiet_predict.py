import ast
from collections.abc import Iterator

from codemods.analysis.syntax import has_stars
from codemods.analysis.tensorflow_uses import called_name
from codemods.analysis.versions.tensorflow import Dialect, dialect_of
from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.tensorflow.arguments import method_name, visible
from codemods.rules.tensorflow.values import assigned, writes

_MAKE_MODELS = {"Model", "Sequential", "load_model", "clone_model", "model_from_json", "model_from_yaml"}

EXAMPLE = """\
import numpy as np
import tensorflow as tf

tf.set_random_seed(0)
model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="ones", input_shape=(2,))])
result = model.predict(np.ones((1, 2)))
"""


@rule("KR207", Phase.MODERNISE, on=ast.Call, needles=(".predict(",), example=EXAMPLE)
def quiet_predict(module: Module, call: ast.Call) -> Iterator[Finding]:
    """Keep `predict` quiet.

    Newer Keras prints a progress bar for each call, which buries an agent's own output. It also builds an
    input pipeline for each, so in a loop over single states `predict_on_batch` is many times quicker.
    """
    if method_name(call) != "predict" or not isinstance(call.func, ast.Attribute) or has_stars(call):
        return
    is_unset = "verbose" not in visible(call, ["x", "batch_size", "verbose"])
    if is_unset and dialect_of(module) is Dialect.TF1 and _is_model(module, call.func.value, frozenset()):
        yield Finding(
            call, "predict now prints unless told not to", [edits.edit_call(call, put={"verbose": "0"})]
        )


def _is_model(module: Module, node: ast.AST | None, seen: frozenset[ast.AST]) -> bool:
    """Whether every value that an expression can have in this file is a Keras model."""
    if node is None or node in seen:
        return False
    name = called_name(module, node)
    if name:
        return name.startswith("keras.") and name.rpartition(".")[2] in _MAKE_MODELS
    values: list[ast.expr | None] = list(_returned(module, node))
    for target in writes(module, node):
        values += _given_to(module, target)
    return bool(values) and all(_is_model(module, value, seen | {node}) for value in values)


def _given_to(module: Module, target: ast.AST) -> list[ast.expr | None]:
    parent = module.parent(target)
    if isinstance(parent, ast.Tuple) and (results := _returned(module, assigned(module, parent))):
        position = next(number for number, each in enumerate(parent.elts) if each is target)
        return [each.elts[position] if isinstance(each, ast.Tuple) else None for each in results]
    return [assigned(module, target)]


def _returned(module: Module, call: ast.AST | None) -> list[ast.expr | None]:
    """What a call of one of the file's own functions or methods returns."""
    if not isinstance(call, ast.Call):
        return []
    name = module.source(call.func).removeprefix("self.")
    functions = [each for each in module.nodes(ast.FunctionDef) if each.name == name]
    returns = module.nodes(ast.Return) if functions else []
    return [each.value for each in returns if module.scope_of(each) in functions]
