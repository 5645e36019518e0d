"""Tells which statements add nothing to `get_collection(UPDATE_OPS, scope="generator")`."""

import ast

from codemods.analysis.syntax import argument, text_of, walk
from codemods.lift.separate.staging import UPDATES, Staging
from codemods.lift.values.program import Program


def adds_under_another_scope(staging: Staging, statement: ast.AST, readers: list[ast.AST]) -> bool:
    """Whether all that a statement adds has a name that none of the readers asks for."""
    wanted = [_scope_wanted(staging, reader) for reader in readers]
    opened = _outermost_scopes(staging, statement) if all(wanted) else []
    return bool(opened) and all(
        name and not any(name.startswith(scope) or scope.startswith(name) for scope in wanted)
        for name in opened
    )


def _outermost_scopes(staging: Staging, statement: ast.AST) -> list[str]:
    """The first words of the names that a statement adds. Only at the top of a module is no scope open."""
    program = staging.program
    *around, _module = program.module_of(statement).ancestors(statement)
    if around or isinstance(statement, ast.With):
        return (
            [_scope_opened(program, [statement, *around][-1])]
            if isinstance(program.owner(statement), ast.Module)
            else []
        )
    calls = [node for node in walk(statement) if isinstance(node, ast.Call)]
    if any(staging.produced_by(call) and not program.callees(call) for call in calls):
        return []
    callees = [callee for call in calls for callee in program.callees(call)]
    if not all(isinstance(callee, ast.FunctionDef) for callee in callees):
        return []
    bodies = (inner for callee in callees if isinstance(callee, ast.FunctionDef) for inner in callee.body)
    return [_scope_opened(program, inner) for inner in bodies if staging.produced_by(inner)]


def _scope_wanted(staging: Staging, reader: ast.AST) -> str:
    is_of_updates = isinstance(reader, ast.Call) and staging.collection_read_by(reader) == UPDATES
    return _word(argument(reader, 1, "scope")) if isinstance(reader, ast.Call) and is_of_updates else ""


def _scope_opened(program: Program, statement: ast.AST) -> str:
    match statement:
        case ast.With([ast.withitem(ast.Call() as call)]) if program.name(call) == "variable_scope":
            return _word(argument(call, 0, "name_or_scope"))
    return ""


def _word(name: ast.expr | None) -> str:
    """A scope to look for is a pattern, so only a plain word can be compared."""
    text = text_of(name) if name else None
    return text if text and text.isidentifier() else ""
