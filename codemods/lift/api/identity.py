"""Keeps what relied on tensors comparing by identity, and refuses tensors that leave the project."""

import ast
import re

from codemods.analysis.syntax import is_unset, walk
from codemods.lift.draft import Draft
from codemods.lift.nodes import argument_values
from codemods.lift.refusal import Refusal
from codemods.lift.values.calls import is_plain_library
from codemods.lift.values.catalogue import (
    KERAS_HOST_METHODS,
    Role,
    short_name,
)
from codemods.lift.values.kinds import SYMBOLIC, Function, Kind, union
from codemods.lift.values.program import Program

_TENSOR_LIBRARIES = ("tensorflow_probability", "tfshim", "ray")


_BY_VALUE = frozenset([Kind.SPEC, Kind.TENSOR, Kind.EFFECT])


def check_tensor_uses(program: Program, draft: Draft, has_inputs: bool) -> None:
    """With `has_inputs`, the specs of placeholders compare by identity."""
    for node in draft.module.nodes(ast.Compare):
        if node not in draft.settled and not draft.is_gone(node):
            _comparison(program, draft, node, has_inputs)
    for call in draft.module.nodes(ast.Call):
        given = argument_values(call)
        if not program.callees(call):
            _check_library_call(program, draft, call, given)
        if _has_an_initializer_in_the_graph(program, call):
            raise Refusal(call, "an initializer is no operation any more: use an assignment here")
        if _wires_keras(program, call) and any(
            program.flow.deep(value) & _BY_VALUE and Kind.DATA not in program.flow.of(value)
            for value in given
        ):
            raise Refusal(
                call,
                "this Keras model is wired to tensors of the graph: wire it to `Input`s, and call it on them",
            )


def _comparison(program: Program, draft: Draft, node: ast.Compare, has_inputs: bool) -> None:
    operator, other = node.ops[0], node.comparators[0]
    left, right = program.flow.of(node.left), program.flow.of(other)
    match node.left:
        case ast.Call(ast.Name("type"), [value]) if short_name(draft.module.resolve(other)) == "Tensor":
            # Since TensorFlow 2.13 a symbolic tensor is of a subclass.
            negation = "not " * isinstance(operator, ast.IsNot | ast.NotEq)
            draft.replace(node, f"{negation}isinstance(", value, ", ", other, ")")
    is_an_input = has_inputs and left & _BY_VALUE == {Kind.SPEC} and not _is_computed_with(program, node)
    if isinstance(operator, ast.In | ast.NotIn) and left & _BY_VALUE and not is_an_input:
        raise Refusal(
            node, "TF1 looked for this tensor by identity: write `any(item is tensor for item in ...)`"
        )
    if not isinstance(operator, ast.Eq | ast.NotEq) or not (left | right) & _BY_VALUE:
        return
    if len(node.ops) > 1 or not (left <= SYMBOLIC or right <= SYMBOLIC or is_unset(other)):
        raise Refusal(node, "this may compare tensors, which TF1 did by identity: write `is` or `tf.equal`")
    if isinstance(other, ast.Constant) and not is_unset(other):
        raise Refusal(node, "in TF1 a tensor was never equal to a constant: write `tf.equal`, or `False`")
    word = " is " if isinstance(operator, ast.Eq) else " is not "
    draft.replace(node, node.left, word, other)


def _is_computed_with(program: Program, node: ast.AST) -> bool:
    """Whether the function around a node makes tensors, so that its placeholders may be tensors by then."""
    flow = program.flow
    return any(inner in flow.operations and flow.of(inner) & SYMBOLIC for inner in walk(program.owner(node)))


def _check_library_call(program: Program, draft: Draft, call: ast.Call, given: list[ast.expr]) -> None:
    flow, role = program.flow, program.role(call)
    if program.name(call) == "hessians" and any(Kind.VARIABLE in flow.deep(value) for value in given[1:]):
        raise Refusal(call, "`hessians` finds no gradient for an eager variable")
    is_an_optimizer = re.fullmatch(r"train\.\w+Optimizer", program.name(call) or "")
    if is_an_optimizer and any(isinstance(found, Function) for found in flow.given(given)):
        raise Refusal(call, "TF1 called this function once, as it built the graph: pass its result")
    for dotted in [] if role else program.libraries(call):
        is_known = is_plain_library(dotted) or dotted.startswith(_TENSOR_LIBRARIES)
        if not is_known and any(flow.of(value) & SYMBOLIC for value in given):
            raise Refusal(call, f"`{dotted}` is given a tensor, and may need a graph")
        if dotted in ("builtins.set", "builtins.frozenset") and any(
            flow.deep(value) & _BY_VALUE for value in given
        ):
            raise Refusal(call, "a set of tensors needs them to be hashable, as they were in TF1")
    if role is not Role.SESSION and any(
        Kind.GRAPH in flow.of(value) and not draft.is_gone(value) for value in given
    ):
        raise Refusal(call, "a graph is handed to code outside the project")


def _has_an_initializer_in_the_graph(program: Program, call: ast.Call) -> bool:
    """Whether an operation waits for an initializer or chooses one, or an initializer waits itself."""
    flow = program.flow
    if program.name(call) in ("control_dependencies", "cond", "case"):
        given = flow.given(argument_values(call))
        results = union(flow.results(value.node) for value in given if isinstance(value, Function))
        return Kind.INITIALIZER in given | flow.within(results)
    if not program.role(call) or Kind.INITIALIZER not in flow.deep(call):
        return False
    blocks = (outer for outer in program.module_of(call).ancestors(call) if isinstance(outer, ast.With))
    return any(
        program.name(item.context_expr) == "control_dependencies" for block in blocks for item in block.items
    )


def _wires_keras(program: Program, call: ast.Call) -> bool:
    if program.role(call) is Role.KERAS_INPUT or (program.name(call) or "").endswith(("Model", "Sequential")):
        return True
    if not isinstance(call.func, ast.Attribute) or Kind.KERAS not in program.flow.of(call.func.value):
        return False
    return call.func.attr.startswith("add") or bool(KERAS_HOST_METHODS.fullmatch(call.func.attr))
