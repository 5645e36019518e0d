"""Functions that only put the items of their arguments into a new list, whatever those items are."""

import ast

from codemods.analysis.memo import once_per_text
from codemods.analysis.syntax import walk
from codemods.engine import Module

_LISTING = {"builtins.list", "builtins.sorted"}
_BUILTINS = {*_LISTING, "builtins.len", "builtins.range", "builtins.reversed"}


@once_per_text
def only_rearranges(module: Module, function: ast.AST) -> bool:
    """True for `def in_order(table): return [table[key] for key in sorted(table)]`."""
    if not isinstance(function, ast.FunctionDef) or module.parent(function) is not module.tree:
        return False
    match function.body[bool(ast.get_docstring(function)) :]:
        case [ast.Return(ast.ListComp(ast.Name() | ast.Subscript()) as value)]:
            pass
        case [ast.Return(ast.Call(callee) as value)] if module.resolve(callee) in _LISTING:
            pass
        case _:
            return False
    return all(_is_plain(module, function, node) for node in walk(value))


def _is_plain(module: Module, function: ast.FunctionDef, node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr in ("keys", "values", "items")
    if not isinstance(node, ast.Name):
        return not isinstance(node, ast.BinOp | ast.UnaryOp | ast.Lambda | ast.List | ast.Dict | ast.Slice)
    bindings = module.bindings(node)
    if not bindings or bindings[0].scope is not module.tree:
        return bool(bindings) or module.resolve(node) in _BUILTINS
    callee = bindings[0].node
    is_earlier = getattr(callee, "lineno", function.lineno) < function.lineno
    return len(bindings) == 1 and is_earlier and only_rearranges(module, callee)
