"""Which values of a file are the symbolic tensors of a functional Keras model."""

import ast
from collections.abc import Iterator

from codemods.analysis import flow
from codemods.analysis.containers import Element
from codemods.analysis.fixpoint import Equations
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import method_name, walk
from codemods.analysis.tensorflow_uses import tf_callee, tf_name
from codemods.engine import Module

_INPUTS = {"keras.Input", "keras.layers.Input"}
# These take symbolic tensors and give something else.
_CONSUMERS = ("keras.Model", "keras.models.", "keras.backend.function", "keras.backend.int_shape")
_symbolic = Equations()


def is_symbolic(module: Module, node: ast.AST) -> bool:
    return module.mentions(("Input",)) and bool(_from_an_input(Ref(module, node)))


@_symbolic.equation
def _from_an_input(ref: Ref) -> Iterator[bool]:
    """True, or nothing. A parameter is not followed: its function may be called on values too."""
    if tf_callee(*ref) in _INPUTS:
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
    if is_python or tf_callee(module, node).startswith(_CONSUMERS):
        return []
    return [*node.args, *(keyword.value for keyword in node.keywords)]


def symbolic_ops(module: Module) -> list[ast.Call]:
    """The outermost calls of TensorFlow ops on symbolic tensors."""
    calls = [call for call in module.nodes(ast.Call) if is_op(module, call) and is_symbolic(module, call)]
    found = set(calls)
    return [
        call
        for call in calls
        if not any(outer in found or _is_lambda_layer(module, outer) for outer in module.ancestors(call))
    ]


def is_op(module: Module, node: ast.AST) -> bool:
    name = tf_callee(module, node)
    return bool(name) and (not name.startswith("keras.") or name.startswith("keras.backend."))


def _is_lambda_layer(module: Module, node: ast.AST) -> bool:
    return tf_callee(module, node) == "keras.layers.Lambda"


def sole_input(module: Module, call: ast.Call) -> str | None:
    """The one variable that an expression of ops reads. A lambda would read any other later, when it runs."""
    parts = list(walk(call))
    if any(isinstance(part, ast.Call) and not is_op(module, part) for part in parts):
        return None
    names = [part for part in parts if isinstance(part, ast.Name) and not _is_library(module, part)]
    spelled = {name.id for name in names}
    is_sole = len(spelled) == 1 and all(is_symbolic(module, name) for name in names)
    return spelled.pop() if is_sole and tf_callee(module, call) not in ("shape", "split", "unstack") else None


def _is_library(module: Module, name: ast.Name) -> bool:
    return tf_name(module, name) is not None or (module.resolve(name) or "").startswith(
        ("tensorflow", "numpy")
    )
