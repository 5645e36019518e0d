"""Small questions about code that the RLlib rules share."""

import ast
import functools
from collections.abc import Iterator
from typing import Any, TypeVar, cast

from codemods.analysis import flow
from codemods.analysis.reaching import bound_by, reads_of_variable
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import text_of
from codemods.engine import Module

Node = TypeVar("Node", bound=ast.AST)
ASSIGNS = ("assign", "assign_add", "assign_sub", "scatter_update", "scatter_add", "scatter_sub")
_REMEMBERED = 20_000
_FIELDS = {
    kind: tuple(field for field in kind._fields if field not in ("ctx", "op", "ops", "attr", "id", "kind"))
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}


@functools.lru_cache(maxsize=_REMEMBERED)
def walk(node: ast.AST) -> tuple[ast.AST, ...]:
    """As `ast.walk`, without contexts and operators. Many rules walk the same class, and no tree changes."""
    found = [node]
    for each in found:
        for field in _FIELDS[type(each)]:
            value = getattr(each, field, None)
            if type(value) is list:
                found += [child for child in value if isinstance(child, ast.AST)]
            elif isinstance(value, ast.AST):
                found.append(value)
    return tuple(found)


@functools.lru_cache(maxsize=_REMEMBERED)
def _of_kinds(node: ast.AST, kinds: Any) -> list[Any]:
    return [each for each in walk(node) if isinstance(each, kinds)]


def inside(node: ast.AST, *kinds: type[Node]) -> Iterator[Node]:
    return iter(_of_kinds(node, cast(Any, kinds)))


def dotted_text(node: ast.AST | None) -> str:
    """`a.b.c` for that chain of attributes, and for any other expression nothing."""
    if isinstance(node, ast.Attribute):
        owner = dotted_text(node.value)
        return owner and f"{owner}.{node.attr}"
    return last_name(node)


def argument(call: ast.Call, position: int | None, *names: str) -> ast.expr | None:
    """What a call passes at this position, or under one of these keywords."""
    for keyword in call.keywords:
        if keyword.arg in names:
            return keyword.value
    plain = not any(isinstance(each, ast.Starred) for each in call.args[: (position or 0) + 1])
    return call.args[position] if position is not None and position < len(call.args) and plain else None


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
    is_target = (
        isinstance(statement, ast.Assign | ast.AnnAssign | ast.NamedExpr) and statement.value is not target
    )
    return statement.value if is_target else None  # type: ignore[union-attr]


def value_of(module: Module, node: ast.expr) -> ast.expr:
    """What a variable was given, if that happened once; else the node itself."""
    bindings = module.bindings(node) if isinstance(node, ast.Name) else []
    return (assigned(module, bindings[0].node) if len(bindings) == 1 else None) or node


def reads_of(module: Module, target: ast.AST) -> list[ast.Name]:
    """Where the variable that `target` binds is read."""
    name = bound_by(target) if isinstance(target, ast.Name | ast.arg) else None
    reads = reads_of_variable(module, module.index.scope_bound_in(name, target), name) if name else []
    return [read for read in reads if isinstance(read.ctx, ast.Load)]


def is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def attribute_writes(node: ast.AST) -> Iterator[ast.Attribute]:
    return (each for each in inside(node, ast.Attribute) if isinstance(each.ctx, ast.Store))


def parameters(function: ast.FunctionDef | ast.Lambda) -> list[str]:
    return [each.arg for each in (*function.args.posonlyargs, *function.args.args)]


def passed_to(module: Module, parameter: ast.arg) -> list[tuple[Module, ast.expr]]:
    """What the project passes for a plain function's parameter. Nothing, unless every call shows it."""
    function = Ref(module, module.scope_of(parameter))
    is_plain = isinstance(function.node, ast.FunctionDef) and not isinstance(
        module.parent(function.node), ast.ClassDef
    )
    if not is_plain or flow.has_unseen_callers(function):
        return []
    given = [(caller.call.module, caller.arguments.get(parameter)) for caller in flow.callers(function)]
    shown = [(user, value) for user, value in given if value]
    return shown if len(shown) == len(given) else []


def first_statement(function: ast.FunctionDef) -> ast.stmt:
    """The first after the docstring, if there is one."""
    return function.body[bool(ast.get_docstring(function) and function.body[1:])]


def is_decorated(module: Module, function: ast.FunctionDef, dotted: str) -> bool:
    return any(module.resolve(decorator) == dotted for decorator in function.decorator_list)


def items(node: ast.AST) -> dict[str, ast.expr]:
    """The entries of a dict display that have a string key, or a call's keyword arguments."""
    if isinstance(node, ast.Dict):
        return {
            key: v for k, v in zip(node.keys, node.values, strict=True) if (key := text_of(k)) is not None
        }
    return {each.arg: each.value for each in getattr(node, "keywords", ()) if each.arg}


def is_super(node: ast.AST | None) -> bool:
    return called_name(node) == "super"


def called_name(node: ast.AST | None) -> str:
    """`c` for a call `a.b.c(...)` or `c(...)`; for anything else, nothing."""
    return last_name(node.func) if isinstance(node, ast.Call) else ""


def root_of(node: ast.expr) -> ast.expr:
    """`a` for `a.b.c`."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node
