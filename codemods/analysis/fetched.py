"""The NumPy values that a session or a Keras model gives, and whether each is a scalar or an array."""

import ast
import enum
from collections.abc import Iterator

from codemods.analysis import arrays, flow, kinds
from codemods.analysis.containers import element_of
from codemods.analysis.fixpoint import Equations
from codemods.analysis.library import ValueKind
from codemods.analysis.memo import once_per_project_text
from codemods.analysis.module import Module
from codemods.analysis.project import Project
from codemods.analysis.refs import Ref, calls_spelled
from codemods.analysis.tensorflow_uses import tf_callee
from tfshim.tables.tensorflow_api import surviving_name
from tfshim.tables.tensorflow_names import row

_PREDICTIONS = ("predict", "predict_on_batch")
# By the last part of the name.
_GIVE_ARRAYS = {"matmul", "dense", "fully_connected", "conv2d", "softmax", "concat", "stack", "expand_dims"}
_GIVE_SCALARS = {"l2_loss", "global_norm", "size", "rank", "get_or_create_global_step", "get_global_step"}
_KEEP_THE_SHAPE = {"identity", "cast", "stop_gradient", "relu", "tanh", "sigmoid", "softplus", "to_float"}
_KEEP_THE_SHAPE |= {
    "clip_by_value",
    "add",
    "subtract",
    "multiply",
    "divide",
    "div",
    "pow",
    "maximum",
    "minimum",
}

_equations = Equations()


class Rank(enum.Enum):
    SCALAR = enum.auto()
    ARRAY = enum.auto()
    UNKNOWN = enum.auto()


def rank_of(ref: Ref) -> Rank | None:
    """The rank of a value that was fetched, or computed from one by arithmetic. None for any other value."""
    found = set(_fetched_ranks(ref)) if ref.module in _near_a_fetch(ref.module.project) else set()
    return None if not found else found.pop() if len(found) == 1 else Rank.UNKNOWN


@once_per_project_text
def _near_a_fetch(project: Project) -> set[Module]:
    """The modules that imports connect with a call that may fetch. No other can hold a fetched value."""

    def fetches(group: list[Module]) -> bool:
        return any(_is_result(Ref(*call)) for call in calls_spelled(group, "run", "eval", *_PREDICTIONS))

    return {module for group in project.connected() if fetches(group) for module in group}


def is_fetched(origin: Ref) -> bool:
    """Whether an origin is what a run or a prediction gave, or a part of that."""
    held = element_of(origin)
    if held:
        return any(_is_result(inner) for inner in flow.origins(held[0]))
    return _is_result(origin)


def _is_result(origin: Ref) -> bool:
    return _is_prediction(origin) or _fetches(origin) is not None


def _is_prediction(origin: Ref) -> bool:
    match origin.node:
        case ast.Call(ast.Attribute(model, method)) if method in _PREDICTIONS:
            return bool(kinds.may_be(origin.to(model), ValueKind.KERAS_MODEL))
    return False


def _fetches(origin: Ref) -> Ref | None:
    """What a call of `Session.run` or `Tensor.eval` fetches."""
    match origin.node:
        case ast.Call(ast.Attribute(session, "run"), [fetches, *_]):
            return origin.to(fetches) if _may_be_a_session(origin.to(session)) else None
        case ast.Call(ast.Attribute(tensor, "eval")):
            is_tensor = kinds.may_be(origin.to(tensor), ValueKind.TENSOR, ValueKind.VARIABLE)
            return origin.to(tensor) if is_tensor else None
    return None


def _may_be_a_session(ref: Ref) -> bool:
    verdict = kinds.may_be(ref, ValueKind.SESSION)
    return kinds.is_passed_in(ref) if verdict is None else verdict


@_equations.equation
def _fetched_ranks(ref: Ref) -> Iterator[Rank]:
    for origin in flow.origins(ref):
        if operands := arrays.operands(origin):
            ranks = {rank for operand in operands for rank in _fetched_ranks(operand)}
            yield from [Rank.ARRAY] if Rank.ARRAY in ranks else ranks
        elif fetches := _fetches(origin):
            yield _rank_of_tensor(fetches)
        elif _is_prediction(origin):
            yield Rank.ARRAY
        elif held := element_of(origin):
            yield from _ranks_of_part(*held)


def _ranks_of_part(whole: Ref, key: object) -> Iterator[Rank]:
    """One of several fetches has its tensor's rank. A part of an array is only followed for a prediction."""
    for origin in flow.origins(whole):
        fetches = _fetches(origin)
        if fetches and all(_is_display(inner.node) for inner in flow.origins(fetches)):
            yield _rank_of_tensor(flow.elements(fetches, key))
        elif _is_prediction(origin) and isinstance(key, int):
            yield Rank.UNKNOWN


def _is_display(node: ast.AST) -> bool:
    return isinstance(node, ast.List | ast.Tuple | ast.Dict)


def _rank_of_tensor(ref: Ref) -> Rank:
    found = set(_tensor_ranks(ref))
    return (
        found.pop() if len(found) == 1 else Rank.ARRAY if found == {Rank.ARRAY, Rank.SCALAR} else Rank.UNKNOWN
    )


@_equations.equation
def _tensor_ranks(ref: Ref) -> Iterator[Rank]:
    """Those of all that is broadcast together into a tensor."""
    for origin in flow.origins(ref):
        if operands := arrays.operands(origin) or _same_shape_as(origin):
            yield from (rank for operand in operands for rank in _tensor_ranks(operand))
        elif isinstance(origin.node, ast.Call):
            yield _rank_of_call(origin, origin.node)
        elif isinstance(origin.node, ast.Constant):
            yield Rank.SCALAR
        else:
            yield Rank.ARRAY if isinstance(origin.node, ast.List) else Rank.UNKNOWN


def _same_shape_as(origin: Ref) -> list[Ref]:
    name = tf_callee(*origin)
    if not name or not isinstance(origin.node, ast.Call):
        return []
    if name in ("Variable", "constant", "cast"):
        has_shape = any(keyword.arg == "shape" for keyword in origin.node.keywords)
        return [] if has_shape else [origin.to(argument) for argument in origin.node.args[:1]]
    is_elementwise = row(name).elementwise or name.rpartition(".")[2] in _KEEP_THE_SHAPE
    return [origin.to(argument) for argument in origin.node.args] if is_elementwise else []


def _rank_of_call(origin: Ref, call: ast.Call) -> Rank:
    name = surviving_name(tf_callee(*origin))
    dotted = origin.module.resolve(call.func) or ""
    is_a_stand_in = dotted.startswith("tfshim.eager.")  # It keeps the last part of the name.
    last = (dotted if is_a_stand_in else name).rpartition(".")[2]
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    if last.startswith("reduce_") or last == "norm":
        return Rank.SCALAR if len(call.args) == 1 and set(given) <= {"name"} else Rank.UNKNOWN
    if name in ("placeholder", "get_variable"):
        shape = call.args[1] if len(call.args) > 1 else given.get("shape")
        if isinstance(shape, ast.List | ast.Tuple):
            return Rank.ARRAY if shape.elts else Rank.SCALAR
        start = given.get("initializer")
        return Rank.SCALAR if isinstance(start, ast.Constant) else Rank.UNKNOWN
    is_loss = name.startswith("losses.") and "reduction" not in given
    if is_loss or last in _GIVE_SCALARS or row(name).role == "schedule":
        return Rank.SCALAR
    return Rank.ARRAY if last in _GIVE_ARRAYS else Rank.UNKNOWN
