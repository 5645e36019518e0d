"""Which values of a file are the symbolic tensors of a functional Keras model."""

import ast
from collections.abc import Iterator

from codemods.analysis import flow
from codemods.analysis.containers import Element
from codemods.analysis.fixpoint import Equations
from codemods.analysis.refs import Ref
from codemods.analysis.tensorflow_uses import called_name, tf_name
from codemods.engine import Module
from codemods.rules.tensorflow.arguments import method_name

_INPUTS = {"keras.Input", "keras.layers.Input"}
# These take symbolic tensors and give something else.
_CONSUMERS = ("keras.Model", "keras.models.", "keras.backend.function", "keras.backend.int_shape")
_symbolic = Equations()


def is_symbolic(module: Module, node: ast.AST) -> bool:
    return module.mentions(("Input",)) and bool(_from_an_input(Ref(module, node)))


@_symbolic.equation
def _from_an_input(ref: Ref) -> Iterator[bool]:
    """True, or nothing. A parameter is not followed: its function may be called on values too."""
    if called_name(*ref) in _INPUTS:
        yield True
    elif isinstance(
        ref.node, ast.Call | ast.BinOp | ast.UnaryOp | ast.Subscript | ast.List | ast.Tuple | Element
    ):
        for operand in _operands(*ref):
            yield from _from_an_input(ref.to(operand))
    elif not isinstance(ref.node, ast.arg):
        for source in flow.value_before(ref) if isinstance(ref.node, ast.AugAssign) else flow.sources(ref):
            yield from _from_an_input(source) if source.module is ref.module else ()


def _operands(module: Module, node: ast.AST) -> list[ast.AST]:
    if isinstance(node, Element):
        return [node.container]
    if isinstance(node, ast.Subscript):
        return [node.value]
    if not isinstance(node, ast.Call):
        return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    is_python = (module.resolve(node.func) or "").startswith("builtins.") or method_name(node) == "format"
    if is_python or called_name(module, node).startswith(_CONSUMERS):
        return []
    return [*node.args, *(keyword.value for keyword in node.keywords)]


def symbolic_ops(module: Module) -> list[ast.Call]:
    """The outermost calls of TensorFlow ops on symbolic tensors."""
    calls = [call for call in module.nodes(ast.Call) if is_op(module, call) and is_symbolic(module, call)]
    found = set(calls)
    return [
        call
        for call in calls
        if not any(each in found or _is_lambda_layer(module, each) for each in module.ancestors(call))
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
