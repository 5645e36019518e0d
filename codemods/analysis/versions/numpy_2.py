"""Where a program for NumPy 1 may not run on NumPy 2, and no rule can mend it."""

import ast
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from codemods.analysis import flow
from codemods.analysis.arrays import is_array_call
from codemods.analysis.fetched import Rank, is_fetched, rank_of
from codemods.analysis.memo import before_any_edit
from codemods.analysis.module import Module
from codemods.analysis.project import Project
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import keyword, walk
from codemods.analysis.versions.clues import Clue, program_has, showing
from codemods.analysis.versions.numpy import is_for_numpy_1

COMPUTES = Clue(names="tensorflow")


class Doubt(NamedTuple):
    line: int
    column: int
    reason: str


@before_any_edit
def doubts(project: Project) -> dict[Module, list[Doubt]]:
    """The first doubt in each module. One is enough to keep NumPy 1, and each is costly to find."""
    modules = dict.fromkeys(
        [*showing(project, _is_beside_tensorflow), *showing(project, Clue(names="numpy"))]
    )
    found = {module: list(islice(_doubts(module), 1)) for module in modules if is_for_numpy_1(module)}
    return {module: listed for module, listed in found.items() if listed}


def converted(module: Module, call: ast.Call) -> ast.expr | None:
    """The `x` of `float(x)` and `int(x)`."""
    is_conversion = getattr(call.func, "id", "") in ("float", "int") and len(call.args) == 1
    if is_conversion and (module.resolve(call.func) or "").startswith("builtins."):
        return None if isinstance(call.args[0], ast.Starred) else call.args[0]
    return None


def _is_beside_tensorflow(module: Module) -> bool:
    return program_has(module, COMPUTES)


def _doubts(module: Module) -> Iterator[Doubt]:
    computes = _is_beside_tensorflow(module)
    for call in module.nodes(ast.Call):
        if computes and (value := converted(module, call)) and rank_of(Ref(module, value)) is Rank.UNKNOWN:
            yield Doubt(call.lineno, call.col_offset, "may make a number of an array, which NumPy 2 refuses")
        elif _forbids_a_copy(module, call):
            yield Doubt(
                call.lineno, call.col_offset, "passes copy=False, which raises on NumPy 2 if it must copy"
            )
    statements: list[ast.Assign | ast.AugAssign] = [*module.nodes(ast.Assign), *module.nodes(ast.AugAssign)]
    for statement in statements if computes else ():
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        rank = rank_of(Ref(module, statement.value)) if isinstance(target, ast.Subscript) else None
        if rank in (Rank.ARRAY, Rank.UNKNOWN) and _is_a_cell(module, target):
            reason = "may put an array in a number's place, which NumPy 2 refuses"
            yield Doubt(statement.lineno, statement.col_offset, reason)


def _forbids_a_copy(module: Module, call: ast.Call) -> bool:
    copy = keyword(call, "copy")
    is_kept = keyword(call, "ndmin") or keyword(call, "subok")  # Any other call becomes `asarray`.
    return (
        getattr(copy, "value", True) is False and bool(is_kept) and module.resolve(call.func) == "numpy.array"
    )


def _is_a_cell(module: Module, target: ast.expr) -> bool:
    """Whether an assignment may go to one element of an array."""
    if not isinstance(target, ast.Subscript) or any(
        isinstance(part, ast.Slice) for part in walk(target.slice)
    ):
        return False
    while isinstance(target, ast.Subscript):
        target = target.value
    return any(is_array_call(origin) or is_fetched(origin) for origin in flow.origins(Ref(module, target)))
