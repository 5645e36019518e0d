"""The values that may be NumPy arrays, as far as the source shows. `fetched` is for TensorFlow's results."""

import ast
from collections.abc import Iterator

from codemods.analysis import flow, signatures, values
from codemods.analysis.containers import element_of
from codemods.analysis.fixpoint import Equations
from codemods.analysis.module import Module
from codemods.analysis.refs import Ref, attributes_spelled, neighbours_spelling
from codemods.analysis.syntax import argument, called_name, callee, inside, is_stored, is_unset, method_name
from tfshim.tables.tensorflow_api import words

_MAKE_ARRAYS = words(
    """array asarray zeros ones empty full zeros_like arange reshape stack concatenate vstack hstack eye
    linspace"""
)
_MAY_GIVE_ARRAYS = words("dot matmul argwhere flatnonzero")
_METHODS_THAT_MAY = words("dot reshape flatten ravel")
_CHOOSE_AN_ACTION = ("compute_action", "compute_single_action")
_SMALL_INTEGERS = words("numpy.uint8 numpy.int8 numpy.uint16 numpy.int16")
_GIVE_INDICES = ("numpy.where", "numpy.nonzero")
_ELEMENTWISE = words(
    "abs ceil clip cos exp floor log maximum minimum power rint round around sign sin sqrt square tanh"
)
# Where each of `numpy.random` takes the size of its result.
_SIZE_AT = {
    **dict.fromkeys(words("rand randn random random_sample standard_normal"), 0),
    **dict.fromkeys(words("choice poisson exponential geometric"), 1),
    **dict.fromkeys(words("randint uniform normal binomial beta gamma"), 2),
}
_arrays = Equations()


def may_be_array(ref: Ref) -> bool:
    return bool(_is_array(ref))


def is_array_call(origin: Ref) -> bool:
    package, _, name = callee(*origin).partition(".")
    return package == "numpy" and name in _MAKE_ARRAYS


def is_a_small_integer(ref: Ref) -> bool:
    """Whether it may be an element of an array that its own module visibly makes with 8 or 16 bits."""
    cells = filter(None, map(element_of, flow.origins(ref))) if ref.module.mentions(("int8", "int16")) else ()
    return any(_has_small_integers(whole) for container, _ in cells for whole in flow.origins(container))


def _has_small_integers(origin: Ref) -> bool:
    module, call = origin
    if not isinstance(call, ast.Call):
        return False
    given = (*call.args, *(keyword.value for keyword in call.keywords))
    makes_one = callee(module, call).startswith("numpy.") or method_name(call) == "astype"
    return makes_one and any(module.resolve(value) in _SMALL_INTEGERS for value in given)


def operands(origin: Ref) -> list[Ref]:
    """What is broadcast together by an operator."""
    match origin.node:
        case ast.BinOp(left, _, right):
            return [origin.to(left), origin.to(right)]
        case ast.UnaryOp(ast.USub(), operand):
            return [origin.to(operand)]
        case ast.AugAssign(value=value):
            return [origin.to(value), *flow.value_before(origin)]
    return []


def action_spaces(module: Module) -> list[ast.Call]:
    """The calls that make the action spaces which a module gives to something, and their parts."""
    unpacked_into = filter(is_stored, attributes_spelled(module, "action_space"))
    given = [*values.put_under(module, "action_space"), *unpacked_into]
    spaces = (origin for node in given for origin in flow.origins(Ref(module, node)))
    return [call for space in spaces for call in inside(space.node, ast.Call)]


def _acts_in(module: Module, *spaces: str) -> bool:
    return any(called_name(call) in spaces for call in action_spaces(module))


@_arrays.equation
def _is_array(ref: Ref) -> Iterator[bool]:
    for origin in flow.origins(ref):
        if _makes_one(origin):
            yield True
        for given in operands(origin) or _same_shape_as(origin):
            yield from _is_array(given)


def _makes_one(origin: Ref) -> bool:
    module, node = origin
    if held := element_of(origin):
        return any(_gives_indices(whole) or _holds_actions(whole) for whole in flow.origins(held[0]))
    if not isinstance(node, ast.Call):
        return isinstance(getattr(node, "op", None), ast.MatMult) or _is_an_action(
            origin, of_each_agent=False
        )
    package, _, name = callee(module, node).rpartition(".")
    if package == "numpy.random" and name in _SIZE_AT:
        return not is_unset(argument(node, _SIZE_AT[name], "size"))
    if package:
        return is_array_call(origin) or (package == "numpy" and name in _MAY_GIVE_ARRAYS)
    if method_name(node) in _CHOOSE_AN_ACTION:
        return any(_acts_in(other, "Box") for other in neighbours_spelling(module, "action_space"))
    return method_name(node) in _METHODS_THAT_MAY


def _holds_actions(origin: Ref) -> bool:
    """Whether it is the actions of several agents, or one action of several parts."""
    if _is_an_action(origin, of_each_agent=True):
        return True
    return _is_an_action(origin, of_each_agent=False) and _acts_in(origin.module, "Tuple", "Dict")


def _gives_indices(origin: Ref) -> bool:
    return callee(*origin) in _GIVE_INDICES and len(getattr(origin.node, "args", ())) == 1


def _same_shape_as(origin: Ref) -> list[Ref]:
    package, _, name = callee(*origin).partition(".")
    arguments = list(map(origin.to, getattr(origin.node, "args", ()))) if package == "numpy" else []
    return arguments[1:2] if name == "searchsorted" else arguments if name in _ELEMENTWISE else []


def _is_an_action(origin: Ref, of_each_agent: bool) -> bool:
    """Whether it is what `step` gets in an environment whose actions are arrays."""
    module, node = origin
    step = module.scope_of(node) if isinstance(node, ast.arg) else None
    if (
        not isinstance(step, ast.FunctionDef)
        or step.name != "step"
        or node not in signatures.positional(step)[1:2]
    ):
        return False
    owner = module.parent(step)
    bases = module.bases(owner) if isinstance(owner, ast.ClassDef) else []
    has_agents = any(base.endswith(".MultiAgentEnv") for base in bases)
    return has_agents == of_each_agent and _acts_in(module, "Box", "MultiDiscrete", "MultiBinary")
