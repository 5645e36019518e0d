"""Which assignments can a name have its value from? Scripts reuse `x` for a tensor and then for an array."""

import ast

from codemods.analysis.memo import once_per_text
from codemods.engine import Module
from codemods.lift.nodes import LOOPS, end_position, is_inside, owner_of, position


@once_per_text
def reaching_assignments(module: Module, name: ast.Name) -> list[ast.AST]:
    """The assignment targets that reach a use. Empty where that cannot be narrowed down."""
    bindings = module.bindings(name)
    if len(bindings) < 2 or bindings[0].scope is not owner_of(module, name):
        return []
    targets = [binding.node for binding in bindings]
    if any(
        module.scope_of(target) is not bindings[0].scope for target in targets if isinstance(target, ast.Name)
    ):
        return []
    earlier = [target for target in targets if _takes_effect(module, target) <= position(name)]
    ancestors = list(module.ancestors(name))
    latest = next((target for target in reversed(earlier) if _dominates(module, target, name)), None)
    if latest is None:
        return []
    loops = [each for each in ancestors if isinstance(each, LOOPS) and not is_inside(latest, each)]
    found = earlier[earlier.index(latest) :]
    found += [target for target in targets if any(is_inside(target, loop) for loop in loops)]
    return found if all(isinstance(target, ast.Name) for target in found) else []


def _takes_effect(module: Module, target: ast.AST) -> tuple[int, int]:
    statement = module.statement_of(target)
    if isinstance(statement, ast.For):
        return end_position(statement.iter)
    return end_position(target if hasattr(statement, "body") else statement)


def _dominates(module: Module, target: ast.AST, use: ast.AST) -> bool:
    if not isinstance(target, ast.Name) or isinstance(module.parent(target), ast.NamedExpr):
        return False
    statement = module.statement_of(target)
    if isinstance(statement, ast.For):
        return any(is_inside(use, each) for each in statement.body)
    while isinstance(parent := module.parent(statement), ast.With):
        statement = parent
    return end_position(use) <= end_position(module.block_of(statement)[-1])
