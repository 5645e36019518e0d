import ast
from collections.abc import Iterator

from codemods.analysis import flow
from codemods.analysis.arrays import may_be_array
from codemods.analysis.containers import element_of
from codemods.analysis.fetched import Rank, rank_of
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import method_name, number
from codemods.analysis.versions.numpy import is_for_numpy_1
from codemods.engine import Finding, Module, Phase, edits, rule

# These make an array of their argument first; `vstack` does so for each of its rows.
_CONVERTING = ("numpy.array", "numpy.asarray")
_STACKING = "numpy.vstack"

EXAMPLE = """\
import numpy as np

step = np.array([np.ones(2, np.float), 1, 0.5])
result = [step[0], step[2]]
"""


@rule("NP105", Phase.NORMALISE, on=ast.Call, needles=("array(", "vstack("), example=EXAMPLE)
def ragged_rows(module: Module, call: ast.Call) -> Iterator[Finding]:
    """Keep an array of objects where a row mixes arrays and numbers, such as a state and its reward.

    NumPy made one by itself up to 1.23, and raises since.
    """
    function = module.resolve(call.func)
    if function not in (*_CONVERTING, _STACKING) or len(call.args) != 1 or call.keywords:
        return
    rows = Ref(module, call.args[0])
    is_mixed = _is_mixed(flow.elements(rows)) or (function != _STACKING and _is_mixed(rows))
    if is_mixed and not isinstance(rows.node, ast.Starred) and is_for_numpy_1(module):
        array = module.name_for("tfshim.eager.old_numpy.array", call)
        if function == _STACKING:
            change = edits.replace(rows.node, f"list(map({array}, ", rows.node, "))")
        else:
            change = edits.replace(call.func, array)
        yield Finding(call, "NumPy no longer makes an array of objects from mixed rows", [change])


def _is_mixed(ref: Ref) -> bool:
    for origin in flow.origins(ref):
        items = [origin.to(item) for item in getattr(origin.node, "elts", [])]
        if any(map(_may_be_array, items)) and any(map(_may_be_number, items)):
            return True
    return False


def _may_be_array(ref: Ref) -> bool:
    origins = flow.origins(ref)
    is_observation = any(method_name(origin.node) == "reset" or _of_a_step(origin) == 0 for origin in origins)
    return is_observation or may_be_array(ref) or rank_of(ref) is Rank.ARRAY


def _may_be_number(ref: Ref) -> bool:
    """A literal, or the reward or the flag of an environment's step."""
    return any(
        number(origin.node) is not None or _of_a_step(origin) in (1, 2) for origin in flow.origins(ref)
    )


def _of_a_step(origin: Ref) -> object:
    """Its place in what `step` returns, if it comes from there."""
    held = element_of(origin)
    is_step = held and any(method_name(whole.node) == "step" for whole in flow.origins(held[0]))
    return held[1] if held and is_step else None
