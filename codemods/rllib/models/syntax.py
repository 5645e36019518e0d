"""Small questions about code, and small edits, that the model and policy rules share."""

import ast
from collections.abc import Iterator
from typing import TypeVar

from codemods.engine import Edit, Module, edits

Node = TypeVar("Node", bound=ast.AST)
V1 = "tensorflow.compat.v1"
RUNTIME = "tfshim.eager.rllib"


def inside(node: ast.AST, *kinds: type[Node]) -> Iterator[Node]:
    return (each for each in ast.walk(node) if isinstance(each, kinds))


def argument(call: ast.Call, position: int | None, name: str) -> ast.expr | None:
    if position is not None and len(call.args) > position:
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def has_unpacking(call: ast.Call) -> bool:
    return any(isinstance(arg, ast.Starred) for arg in call.args) or any(not k.arg for k in call.keywords)


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c` and for `c`; for anything else, nothing."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def receiver(node: ast.AST | None, *methods: str) -> ast.expr | None:
    """`x`, if the node is a call `x.method(...)` of one of the methods."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in methods:
        return node.func.value
    return None


def own_attribute(node: ast.AST | None) -> str | None:
    """`x` for `self.x`."""
    is_own = isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self"
    return last_name(node) if is_own else None


def callee(module: Module, node: ast.AST | None) -> str:
    """The dotted name of what a call calls, or nothing."""
    return (module.resolve(node.func) or "") if isinstance(node, ast.Call) else ""


def call_of(module: Module, function: ast.AST) -> ast.Call | None:
    parent = module.parent(function)
    return parent if isinstance(parent, ast.Call) and parent.func is function else None


def assigned(module: Module, target: ast.AST) -> ast.expr | None:
    """The value in `target = value`."""
    statement = module.parent(target)
    is_target = isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value is not target
    return statement.value if is_target else None  # type: ignore[union-attr]


def value_of(module: Module, node: ast.expr) -> ast.expr:
    """What a variable was given, if that happened once; else the node itself."""
    bindings = module.bindings(node) if isinstance(node, ast.Name) else []
    return (assigned(module, bindings[0].node) if len(bindings) == 1 else None) or node


def reads_of(module: Module, target: ast.Name) -> list[ast.Name]:
    """Where the variable that `target` binds is read."""
    named = [
        name for name in module.nodes(ast.Name) if name.id == target.id and isinstance(name.ctx, ast.Load)
    ]
    return [name for name in named if any(each.node is target for each in module.bindings(name))]


def attribute_writes(node: ast.AST) -> Iterator[ast.Attribute]:
    return (each for each in inside(node, ast.Attribute) if isinstance(each.ctx, ast.Store))


def parameters(function: ast.FunctionDef | ast.Lambda) -> list[str]:
    return [each.arg for each in (*function.args.posonlyargs, *function.args.args)]


def first_statement(function: ast.FunctionDef) -> ast.stmt:
    """The first after the docstring, if there is one."""
    return function.body[bool(ast.get_docstring(function) and function.body[1:])]


def is_decorated(module: Module, function: ast.FunctionDef, dotted: str) -> bool:
    return any(module.resolve(decorator) == dotted for decorator in function.decorator_list)


def insert_text(offset: int, text: str) -> Edit:
    return edits.replace_span(offset, offset, text)


def decorate(module: Module, function: ast.FunctionDef, decorator: str) -> Edit:
    """Add a decorator, above any others."""
    start = module.span(function)[0]
    indent = module.text[
        module.offset(function.lineno, 0) : module.offset(function.lineno, function.col_offset)
    ]
    return insert_text(start, f"@{decorator}\n{indent}")


def rename_function(module: Module, function: ast.FunctionDef, name: str) -> Edit:
    start = module.text.index(function.name, module.offset(function.lineno, function.col_offset) + len("def"))
    return edits.replace_span(start, start + len(function.name), name)


def drop_item(module: Module, item: ast.withitem) -> Edit:
    """Leave out one context of a `with`, and the statement itself if that was its only one."""
    statement = module.parent(item)
    assert isinstance(statement, ast.With)
    if len(statement.items) == 1:
        return edits.unwrap(statement)
    starts = [module.span(each.context_expr)[0] for each in statement.items]
    ends = [module.span(each.optional_vars or each.context_expr)[1] for each in statement.items]
    at = statement.items.index(item)
    return edits.replace_span(*((ends[at - 1], ends[at]) if at else (starts[0], starts[1])), "")
