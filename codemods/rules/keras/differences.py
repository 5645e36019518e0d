"""What code for Keras 2 does, and Keras 3 refuses or reads otherwise."""

import ast
from collections.abc import Iterator

from codemods.analysis.syntax import keyword, method_name, text_of, walk
from codemods.analysis.tensorflow_uses import tf_callee, uses
from codemods.analysis.variables import reads
from codemods.analysis.versions.clues import Clue, file_has, program_has
from codemods.engine import Module
from codemods.rules.keras.objects import is_layer, is_optimizer, may_be_model
from codemods.rules.tensorflow.shapes import is_given_by_keras
from codemods.rules.tensorflow.symbolic import is_op, is_symbolic, sole_input, symbolic_ops
from tfshim.tables import tensorflow_api as api

_GOES_BY_NAME = Clue(
    names="tfshim", members="load_model Saver", attributes="load_weights get_layer restore name"
)
_SEQUENTIAL = Clue(members="Sequential")
_DROPPED_ARGUMENTS = {
    "batch_input_shape",
    "time_major",
    "fused",
    "virtual_batch_size",
    "write_grads",
}
_DROPPED_METHODS = {
    "get_updates",
    "get_gradients",
    "reset_states",
    "add_metric",
    "add_update",
    "get_output_at",
}
_SAVING = {"keras.models.load_model", "keras.models.save_model", "keras.callbacks.ModelCheckpoint"}

Difference = tuple[ast.AST, str]


def without_equal(module: Module) -> Iterator[Difference]:
    """What fails on Keras 3, and cannot be rewritten for it."""
    for find in (_names, _methods, _tracking, _symbolic):
        yield from find(module)


def fails_on_keras_3(module: Module) -> bool:
    if not module.mentions(("keras",)) or not uses(module):
        return False
    optimizers = (use.call for use in uses(module) if use.call and "optimizers." in use.name)
    is_shared = any(serves_several_models(module, call) for call in optimizers)
    return is_shared or any([*names_with_slashes(module), *symbolic_ops(module), *without_equal(module)])


def serves_several_models(module: Module, call: ast.Call) -> bool:
    """A newer optimizer refuses any variables but those of its first step."""
    statement = module.parent(call)
    users = reads(module, statement.targets[0]) if isinstance(statement, ast.Assign) else []
    parents = (module.parent(user) for user in users)
    calls = (module.parent(outer) if isinstance(outer, ast.keyword) else outer for outer in parents)
    return sum(method_name(call) == "compile" for call in calls) > 1


def _names(module: Module) -> Iterator[Difference]:
    for use in uses(module):
        name = use.name
        if not use.is_v1 and (api.needs_keras_2(name) or "optimizers.legacy" in name):
            yield use.node, f"Keras 3 has no {name.removeprefix('keras.')}"
        elif use.is_v1 and name.startswith("train.") and name.endswith("Optimizer"):
            yield use.node, "TF1's optimizers take no Keras 3 variables"
        elif use.call and name.startswith(("keras.layers.", "keras.callbacks.")):
            for dropped in (given for given in use.call.keywords if given.arg in _DROPPED_ARGUMENTS):
                yield dropped, f"Keras 3 takes no {dropped.arg}="
    for name_given in names_with_slashes(module):
        if not can_rename(module, name_given):
            yield name_given, "Keras 3 takes no / in a name"


def _methods(module: Module) -> Iterator[Difference]:
    for call in module.nodes(ast.Call):
        method, path = method_name(call), _path(call)
        if not isinstance(call.func, ast.Attribute):
            continue
        if method in _DROPPED_METHODS and not program_has(module, Clue(defines=method)):
            yield call, f"Keras 3 has no {method}()"
        elif path and _is_refused(method, path) and may_be_model(module, call.func.value):
            yield call, "Keras 3 saves weights in another format"
    for node in module.nodes(ast.Attribute):
        if node.attr == "as_list" and is_given_by_keras(module, node.value):
            yield node, "the shapes of Keras 3 are tuples"
        elif node.attr == "lr" and is_optimizer(module, node.value):
            yield node, "Keras 3 has no optimizer.lr"
        elif node.attr in ("input_shape", "output_shape") and is_layer(module, node.value):
            yield node, f"the layers of Keras 3 have no {node.attr}"


def _path(call: ast.Call) -> str | None:
    """How the name of the file that a call saves or loads ends, if that can be seen."""
    path = keyword(call, "filepath") or next(iter(call.args), None)
    if isinstance(path, ast.JoinedStr | ast.BinOp):
        path = path.values[-1] if isinstance(path, ast.JoinedStr) else path.right
    return text_of(path)


def _is_refused(method: str, path: str) -> bool:
    endings = {"save": (".keras", ".h5", ".hdf5"), "save_weights": (".weights.h5",)}
    return method in endings and not path.endswith(endings[method])


def changed_meanings(module: Module) -> Iterator[Difference]:
    """What code for Keras 3 may have too, with another meaning."""
    for use in uses(module):
        if use.name in _SAVING and not (use.call and _names_a_keras_file(use.call)):
            yield use.node, "Keras 3 saves models in another format"
        elif use.call and use.name.startswith("keras.layers."):
            # Keras 3 ignores `input_length`, which leaves the model without weights until its first call.
            for given in (given for given in use.call.keywords if given.arg in ("input_length", "weights")):
                yield given, f"Keras 3 takes no {given.arg}="
    for call in module.nodes(ast.Call):
        method = method_name(call)
        saves = (
            method == "save" and isinstance(call.func, ast.Attribute) and _may_save_a_model(module, call.func)
        )
        if (saves or method in ("save_weights", "load_weights")) and not _names_a_keras_file(call):
            yield call, "Keras 3 saves weights in another format"
    for node in module.nodes(ast.Attribute):
        if node.attr == "trainable" and isinstance(node.ctx, ast.Store) and _follows_compile(module, node):
            yield node, "Keras 3 forgets what was trainable when a model was compiled"
        elif node.attr == "metrics_names":
            yield node, "Keras 3 has other metrics_names"
        elif (
            node.attr in ("input", "output") and file_has(module, _SEQUENTIAL) and _is_of_model(module, node)
        ):
            yield node, f"a Sequential of Keras 3 has no {node.attr}"


def _may_save_a_model(module: Module, method: ast.Attribute) -> bool:
    return module.resolve(method) is None and may_be_model(module, method.value) is not False


def _names_a_keras_file(call: ast.Call) -> bool:
    return any((text_of(part) or "").endswith((".weights.h5", ".keras")) for part in walk(call))


def _follows_compile(module: Module, node: ast.AST) -> bool:
    """Whether a model may have been compiled by now, as a GAN's discriminator is before it is frozen."""
    compiles = [call for call in module.nodes(ast.Call) if method_name(call) == "compile"]
    is_straight = all(module.scope_of(call) is module.scope_of(node) for call in compiles)
    is_earlier = any(module.span(call) < module.span(node) for call in compiles)
    return is_earlier if is_straight else len(compiles) > 1


def _is_of_model(module: Module, node: ast.Attribute) -> bool:
    is_read = isinstance(node.ctx, ast.Load) and not is_layer(module, node.value)
    return is_read and may_be_model(module, node.value) is not False


def _tracking(module: Module) -> Iterator[Difference]:
    for call in module.nodes(ast.Call):
        name = tf_callee(module, call)
        owner = module.enclosing(call, ast.ClassDef) if name else None
        bases = module.bases(owner) if owner else []
        if name == "Variable" and any(base.startswith("tensorflow.keras.") for base in bases):
            yield call, "a layer of Keras 3 does not train a tf.Variable"
        elif name.startswith("keras.layers.") and "tensorflow.Module" in bases:
            yield call, "a tf.Module does not find the variables of Keras 3"


def _symbolic(module: Module) -> Iterator[Difference]:
    reason = "Keras 3 takes no TensorFlow op on a symbolic tensor"
    yield from ((call, reason) for call in symbolic_ops(module) if not sole_input(module, call))
    for call in module.nodes(ast.Call) if module.mentions(("Input",)) else []:
        helper = module.definition(call.func)
        if helper and isinstance(helper.node, ast.FunctionDef) and is_symbolic(module, call):
            if any(is_op(helper.module, node) for node in walk(helper.node)):
                yield call, reason
        elif method_name(call) == "add_loss" and is_symbolic(module, call):
            yield call, "Keras 3 takes no symbolic loss"
        elif (
            isinstance(call.func, ast.Attribute)
            and call.func.attr == "get_shape"
            and is_symbolic(module, call.func.value)
        ):
            yield call, "the symbolic tensors of Keras 3 have no get_shape()"
    for node in module.nodes(ast.Attribute) if module.mentions(("Input",)) else []:
        if node.attr == "as_list" and is_symbolic(module, getattr(node.value, "value", node)):
            yield node, "the shapes of Keras 3 are tuples"


def names_with_slashes(module: Module) -> list[ast.expr]:
    names = [
        keyword(use.call, "name")
        for use in uses(module)
        if use.call and use.is_keras and not use.name.islower()
    ]
    return [name for name in names if name and any("/" in (text_of(part) or "") for part in walk(name))]


def can_rename(module: Module, name: ast.expr) -> bool:
    text = text_of(name) or ""
    written_once = (
        bool(text) and sum(text in (text_of(node) or "") for node in module.nodes(ast.Constant)) == 1
    )
    return written_once and not program_has(module, _GOES_BY_NAME)
