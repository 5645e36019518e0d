"""Which values of a file are the symbolic tensors of a functional Keras model."""

import ast

from codemods.analysis.memo import once_per_text
from codemods.analysis.tensorflow_uses import called_name, tf_name
from codemods.analysis.variables import Variable, variable_of
from codemods.engine import Module
from codemods.rules.tensorflow.arguments import method_name

_INPUTS = {"keras.Input", "keras.layers.Input"}
# These take symbolic tensors and give something else.
_CONSUMERS = ("keras.Model", "keras.models.", "keras.backend.function", "keras.backend.int_shape")


def is_symbolic(module: Module, node: ast.AST) -> bool:
    return _is_symbolic(module, node, _variables(module))


@once_per_text
def _variables(module: Module) -> set[Variable]:
    """The variables that are given a symbolic tensor somewhere."""
    found: set[Variable] = set()
    pending = module.nodes(ast.Assign) if "Input" in module.text else []
    while symbolic := [each for each in pending if _is_symbolic(module, each.value, found)]:
        pending = [each for each in pending if each not in symbolic]
        targets = [
            part for each in symbolic for target in each.targets for part in getattr(target, "elts", [target])
        ]
        found.update(filter(None, (variable_of(module, target) for target in targets)))
    return found


def _is_symbolic(module: Module, node: ast.AST, variables: set[Variable]) -> bool:
    parts: list[ast.expr] = []
    if isinstance(node, ast.Call):
        name = called_name(module, node)
        if name in _INPUTS:
            return True
        is_python = (module.resolve(node.func) or "").startswith("builtins.")
        if not name.startswith(_CONSUMERS) and not is_python and method_name(node) != "format":
            parts = [*node.args, *(each.value for each in node.keywords)]
    elif isinstance(node, ast.BinOp):
        parts = [node.left, node.right]
    elif isinstance(node, ast.UnaryOp):
        parts = [node.operand]
    elif isinstance(node, ast.Subscript):
        parts = [node.value]
    elif isinstance(node, ast.List | ast.Tuple):
        parts = node.elts
    return variable_of(module, node) in variables or any(
        _is_symbolic(module, each, variables) for each in parts
    )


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
