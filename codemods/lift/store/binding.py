"""Which names are surely bound when a statement starts, whatever path led to it."""

import ast
import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator

from codemods.analysis.memo import once_per_text
from codemods.analysis.scopes import FUNCTIONS
from codemods.engine import Module
from codemods.lift.nodes import position, targets_of

Binds = Callable[[ast.stmt], set[str]]
Position = tuple[int, int]
_EXITS = (ast.Return, ast.Raise, ast.Break, ast.Continue)


def names_bound(statement: ast.stmt) -> set[str]:
    """The names that a statement's header binds whenever it runs."""
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            return {statement.name}
        case ast.Import() | ast.ImportFrom():
            return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    return {target.id for target in targets_of(statement) if isinstance(target, ast.Name)}


def surely_bound(statements: list[ast.stmt], binds: Binds = names_bound) -> set[str]:
    """What is bound on every path that gets through the statements."""
    found: set[str] = set()
    for statement in statements:
        found |= binds(statement)
        if isinstance(statement, ast.With):
            found |= surely_bound(statement.body, binds)
        elif isinstance(statement, ast.If):
            branches = [
                b for b in (statement.body, statement.orelse) if not (b and isinstance(b[-1], _EXITS))
            ]
            if branches:
                found |= set.intersection(*(surely_bound(each, binds) for each in branches))
    return found


def bound_before(module: Module, statement: ast.stmt, binds: Binds) -> set[str]:
    """What `binds` finds in the statements of its scope that have surely run when one starts."""
    found: set[str] = set()
    for inner, block, outer in _levels(module, statement):
        found |= surely_bound([each for each in block if position(each) < position(inner)], binds)
        found |= binds(outer) if outer else set()
    return found


def is_bound_before(module: Module, name: str, statement: ast.stmt, since: Position = (0, 0)) -> bool:
    """Whether its scope, from the position `since` on, has surely bound a name when a statement starts."""
    for inner, block, outer in _levels(module, statement):
        places = _binders(module, block[0]).get(name, [])
        if bisect.bisect_left(places, since) < bisect.bisect_left(places, position(inner)):
            return True
        if outer and position(outer) >= since and name in _bound_for(outer, block):
            return True
    return False


def _bound_for(outer: ast.stmt, block: list[ast.stmt]) -> set[str]:
    if isinstance(outer, ast.For) and block is outer.body:
        return {each.id for each in ast.walk(outer.target) if isinstance(each, ast.Name)}
    return names_bound(outer)


def _levels(
    module: Module, statement: ast.stmt
) -> Iterator[tuple[ast.stmt, list[ast.stmt], ast.stmt | None]]:
    """A statement and those around it in its scope, each with its block and the statement that holds that."""
    inner: ast.stmt | None = statement
    while inner:
        parent = module.parent(inner)
        is_top = parent is None or isinstance(parent, (*FUNCTIONS, ast.ClassDef, ast.Module))
        outer = module.statement_of(parent) if parent and not is_top else None
        yield inner, module.block_of(inner), outer
        inner = outer


@once_per_text
def _binders(module: Module, first: ast.stmt) -> dict[str, list[Position]]:
    """For each name, where the statements of a block start that surely bind it."""
    table = defaultdict(list)
    for statement in module.block_of(first):
        for name in surely_bound([statement]):
            table[name].append(position(statement))
    return table
