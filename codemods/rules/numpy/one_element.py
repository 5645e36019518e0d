"""Arrays of one element, which NumPy 1 took wherever a number was wanted."""

import ast
import re
from collections.abc import Iterator

from codemods.analysis import flow
from codemods.analysis.arrays import may_be_array, operands
from codemods.analysis.containers import element_of
from codemods.analysis.fetched import Rank, rank_of
from codemods.analysis.graphs import closure
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import argument, callee, has_stars, number, text_of
from codemods.analysis.versions import numpy_2
from codemods.analysis.versions.numpy import is_for_numpy_1
from codemods.engine import Finding, Module, Phase, edits, rule

_NEWEST = ("2.61",)
_FILLED = ("numpy.zeros", "numpy.ones", "numpy.empty")
_CONVERTING = ("numpy.array", "numpy.asarray")
_NUMERIC = re.compile(r"(numpy\.|builtins\.)?(float|u?int|double)\d*_?")
# The functions of `math` that take several numbers in one argument.
_TAKE_MANY = ("math.fsum", "math.prod", "math.dist", "math.sumprod")

EXAMPLE = """\
import numpy as np
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, 1])
with tf.Session() as sess:
    doubled = sess.run(2 * x, {x: [[1.5]]})
totals = np.zeros(2)
totals[1] = np.ones(1)
result = [float(doubled), totals[1]]
"""


@rule(
    "NP103",
    Phase.NORMALISE,
    on=ast.Call,
    needles=("float(", "int(", "math", "array("),
    targets=_NEWEST,
    example=EXAMPLE,
)
def number_of_an_array(module: Module, call: ast.Call) -> Iterator[Finding]:
    """Squeeze an array that is used as a number, which in NumPy 2 has to be a scalar.

    That is a fetched array, one that NumPy makes, such as `np.random.rand(1)`, or a continuous action. It is
    used so by `float`, `int` and `math`, as an element of an array, and beside a number in a typed array.
    """
    for value in _taken_as_numbers(module, call):
        yield from _squeezed(module, value)


@rule(
    "NP103",
    Phase.NORMALISE,
    on=(ast.Assign, ast.AugAssign),
    needles=("zeros", "ones", "empty"),
    targets=_NEWEST,
    example=EXAMPLE,
)
def _element_of_an_array(module: Module, statement: ast.Assign | ast.AugAssign) -> Iterator[Finding]:
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    if len(targets) > 1 or not isinstance(cell := targets[0], ast.Subscript):
        return
    indices = cell.slice.elts if isinstance(cell.slice, ast.Tuple) else [cell.slice]
    origins = flow.origins(Ref(module, cell.value))
    is_full = bool(origins) and all(_dimensions(origin) == len(indices) for origin in origins)
    # Whatever picks from a vector, no axis is left along which a squeezed value could turn.
    is_one = _is_an_index if len(indices) == 1 else _is_a_position
    if is_full and all(is_one(Ref(module, index)) for index in indices):
        yield from _squeezed(module, statement.value)


def _is_an_index(ref: Ref) -> bool:
    is_plain = isinstance(ref.node, ast.Name | ast.Attribute) or number(ref.node) is not None
    return is_plain and not may_be_array(ref)


def _is_a_position(ref: Ref) -> bool:
    """Whether it is surely one number: a literal, a counter, or the variable of a loop over a range."""
    held = [element_of(origin) for origin in flow.origins(ref)]
    is_of_a_range = bool(held) and all(found and callee(*found[0]) == "builtins.range" for found in held)
    return is_of_a_range or _is_a_number(ref)


def _squeezed(module: Module, value: ast.expr) -> Iterator[Finding]:
    ref = Ref(module, value)
    if is_for_numpy_1(module) and (rank_of(ref) is Rank.ARRAY or may_be_array(ref)):
        change = edits.replace(value, f"{module.name_for('numpy.squeeze', value)}(", value, ")")
        yield Finding(value, "NumPy 2 makes no number of an array with one element", [change])


def _taken_as_numbers(module: Module, call: ast.Call) -> list[ast.expr]:
    if value := numpy_2.converted(module, call):
        return [value]
    function = callee(module, call)
    if function.startswith("math.") and function not in _TAKE_MANY:
        return [given for given in call.args if not isinstance(given, ast.Starred)]
    if function not in _CONVERTING or not _is_numeric(module, argument(call, 1, "dtype")):
        return []
    items = [item for item in getattr(argument(call, 0), "elts", ()) if not isinstance(item, ast.Starred)]
    return items if any(_is_a_number(Ref(module, item)) for item in items) else []


def _is_numeric(module: Module, dtype: ast.expr | None) -> bool:
    name = text_of(dtype) or (dtype and module.resolve(dtype)) or ""
    return bool(_NUMERIC.fullmatch(name))


def _is_a_number(ref: Ref) -> bool:
    """Whether it is a literal, or is counted up from one."""
    origins = closure(flow.origins(ref), _counted_from)
    return bool(origins) and all(
        number(origin.node) is not None or isinstance(origin.node, ast.AugAssign) for origin in origins
    )


def _counted_from(origin: Ref) -> list[Ref]:
    places = operands(origin) if isinstance(origin.node, ast.AugAssign) else []
    return [inner for place in places for inner in flow.origins(place)]


def _dimensions(origin: Ref) -> int | None:
    """Those of what is surely an array of numbers. One of objects keeps an array whole."""
    call = origin.node
    if not isinstance(call, ast.Call) or callee(*origin) not in _FILLED or has_stars(call):
        return None
    shape, dtype = argument(call, 0, "shape"), argument(call, 1, "dtype")
    if shape is None or (dtype and not _is_numeric(origin.module, dtype)):
        return None
    if isinstance(shape, ast.Tuple | ast.List):
        return None if ast.Starred in map(type, shape.elts) else len(shape.elts)
    return 1 if callee(origin.module, shape) == "builtins.len" or _is_a_number(origin.to(shape)) else None
