"""Questions about a node that its syntax answers, with no need to follow a value."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from codemods.analysis.module import Module

Node = TypeVar("Node", bound=ast.AST)
_REMEMBERED = 2000
_FIELDS = {
    kind: tuple(field for field in kind._fields if field not in ("ctx", "op", "ops", "attr", "id", "kind"))
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST) and kind is not ast.Constant
}


@functools.lru_cache(maxsize=_REMEMBERED)
def walk(node: ast.AST) -> tuple[ast.AST, ...]:
    """As `ast.walk`, without contexts and operators. Many rules walk the same class, and no tree changes."""
    found = [node]
    for current in found:
        if _FIELDS.get(type(current)):
            found += children(current)
    return tuple(found)


def children(node: ast.AST) -> list[ast.AST]:
    """As `ast.iter_child_nodes`, without contexts and operators."""
    found = []
    for field in _FIELDS.get(type(node), ()):
        value = getattr(node, field, None)
        if type(value) is list:
            found += [child for child in value if isinstance(child, ast.AST)]
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


@functools.lru_cache(maxsize=_REMEMBERED)
def _of_kinds(node: ast.AST, kinds: Any) -> list[Any]:
    return [part for part in walk(node) if isinstance(part, kinds)]


def forget_walks() -> None:
    """Let go of the trees that edits have replaced."""
    walk.cache_clear()
    _of_kinds.cache_clear()


def inside(node: ast.AST, *kinds: type[Node]) -> Iterator[Node]:
    return iter(_of_kinds(node, cast(Any, kinds)))


def attribute_writes(node: ast.AST) -> Iterator[ast.Attribute]:
    return (attribute for attribute in inside(node, ast.Attribute) if isinstance(attribute.ctx, ast.Store))


# Literals


def text_of(node: ast.AST | None) -> str | None:
    """The value of a string literal."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def is_unset(argument: ast.AST | None) -> bool:
    """Whether an argument is left out, or given as `None`."""
    return argument is None or is_none(argument)


def number(node: ast.AST | None) -> float | None:
    """The value of a numeric literal."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = number(node.operand)
        return None if value is None else -value
    if (
        isinstance(node, ast.Constant)
        and isinstance(node.value, int | float)
        and not isinstance(node.value, bool)
    ):
        return node.value
    return None


def items(node: ast.AST) -> dict[str, ast.expr]:
    """The entries of a dict display that have a string key, or a call's keyword arguments."""
    if isinstance(node, ast.Dict):
        return {
            key: v for k, v in zip(node.keys, node.values, strict=True) if (key := text_of(k)) is not None
        }
    return {keyword.arg: keyword.value for keyword in getattr(node, "keywords", ()) if keyword.arg}


# Names


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c` and for `c`; for anything else, nothing."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def dotted_text(node: ast.AST | None) -> str:
    """`a.b.c` for that chain of attributes, and for any other expression nothing."""
    if isinstance(node, ast.Attribute):
        owner = dotted_text(node.value)
        return owner and f"{owner}.{node.attr}"
    return last_name(node)


def root_of(node: ast.expr) -> ast.expr:
    """`a` for `a.b.c`."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node


def is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def assigned(module: Module, target: ast.AST) -> ast.expr | None:
    """The value in `target = value`."""
    statement = module.parent(target)
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.NamedExpr) and statement.value is not target:
        return statement.value
    return None


# Calls


def has_stars(call: ast.Call) -> bool:
    """Whether a call unpacks `*args` or `**kwargs`."""
    return ast.Starred in map(type, call.args) or any(not keyword.arg for keyword in call.keywords)


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return argument(call, None, name)


def argument(call: ast.Call, position: int | None, *names: str) -> ast.expr | None:
    """What a call passes at this position, or under one of these keywords."""
    for keyword in call.keywords:
        if keyword.arg in names:
            return keyword.value
    if position is None or position >= len(call.args):
        return None
    return None if ast.Starred in map(type, call.args[: position + 1]) else call.args[position]


def called_name(node: ast.AST | None) -> str:
    """`c` for a call `a.b.c(...)` or `c(...)`; for anything else, nothing."""
    return last_name(node.func) if isinstance(node, ast.Call) else ""


def method_name(node: ast.AST | None) -> str:
    """`name` for a call `anything.name(...)`, else ""."""
    return node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ""


def receiver(node: ast.AST | None, *methods: str) -> ast.expr | None:
    """`x`, if the node is a call `x.method(...)` of one of the methods."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in methods:
        return node.func.value
    return None


def is_super(node: ast.AST | None) -> bool:
    return called_name(node) == "super"


def callee(module: Module, node: ast.AST | None) -> str:
    """The dotted name of what a call calls, or nothing."""
    return (module.resolve(node.func) or "") if isinstance(node, ast.Call) else ""


def call_of(module: Module, function: ast.AST) -> ast.Call | None:
    parent = module.parent(function)
    return parent if isinstance(parent, ast.Call) and parent.func is function else None


# Statements


def parameter_names(function: ast.FunctionDef | ast.Lambda) -> list[str]:
    return [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]


def first_statement(function: ast.FunctionDef) -> ast.stmt:
    """The first after the docstring, if there is one."""
    return function.body[bool(ast.get_docstring(function) and function.body[1:])]


def is_decorated(module: Module, function: ast.FunctionDef, dotted: str) -> bool:
    return any(module.resolve(decorator) == dotted for decorator in function.decorator_list)


def catches(module: Module, handler: ast.ExceptHandler, *errors: str) -> bool:
    """Whether a handler names one of these built-in exceptions."""
    caught = {module.resolve(name) for name in walk(handler.type)} if handler.type else set()
    return any(f"builtins.{error}" in caught for error in errors)
