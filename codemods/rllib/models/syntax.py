"""Small questions about code, and small edits, that the model and policy rules share."""

import ast
import functools
import itertools
from collections.abc import Iterator
from typing import Any, TypeVar, cast

from codemods.engine import Edit, Module, edits

Node = TypeVar("Node", bound=ast.AST)
V1 = "tensorflow.compat.v1"
RUNTIME = "tfshim.eager.rllib"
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


def reads_of(module: Module, target: ast.AST) -> list[ast.Name]:
    """Where the variable that `target` binds is read."""
    spelled = target.arg if isinstance(target, ast.arg) else last_name(target)
    named = [name for name in module.nodes(ast.Name) if name.id == spelled and isinstance(name.ctx, ast.Load)]
    return [name for name in named if any(each.node is target for each in module.bindings(name))]


def is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def attribute_writes(node: ast.AST) -> Iterator[ast.Attribute]:
    return (each for each in inside(node, ast.Attribute) if isinstance(each.ctx, ast.Store))


def parameters(function: ast.FunctionDef | ast.Lambda) -> list[str]:
    return [each.arg for each in (*function.args.posonlyargs, *function.args.args)]


def passed_to(module: Module, parameter: ast.arg) -> list[tuple[Module, ast.expr]]:
    """What the project passes for a parameter. Nothing, unless each use is a call that shows it."""
    function = module.scope_of(parameter)
    if not isinstance(function, ast.FunctionDef) or parameter.arg not in parameters(function):
        return []
    position, given = parameters(function).index(parameter.arg), []
    for user in (each for each in module.project.modules if function.name in each.text):
        for node in user.nodes(ast.Name, ast.Attribute):
            own = user.definition(node) if last_name(node) == function.name else None
            if own and own.node is function:
                call = call_of(user, node)
                value = argument(call, position, parameter.arg) if call and not has_unpacking(call) else None
                if value is None:
                    return []
                given.append((user, value))
    return given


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
    spans = [
        (module.span(each.context_expr)[0], module.span(each.optional_vars or each.context_expr)[1])
        for each in statement.items
    ]
    return _drop_from_list(spans, statement.items.index(item))


def merge_dropped_items(module: Module, changes: list[Edit]) -> list[Edit]:
    """Where edits of one finding drop several contexts of a `with`, make them one that does not overlap."""
    for statement in (each for each in module.nodes(ast.With) if each.items[1:]):
        singly = [drop_item(module, item) for item in statement.items]
        leading = list(itertools.takewhile(changes.__contains__, singly))
        if len(leading) > 1:
            changes = [each for each in changes if each not in leading]
            starts = [module.span(item.context_expr)[0] for item in statement.items]
            is_all = leading == singly
            changes.append(
                edits.unwrap(statement) if is_all else edits.replace_span(starts[0], starts[len(leading)], "")
            )
    return changes


def drop_parameter(module: Module, parameter: ast.arg) -> list[Edit]:
    """Take a parameter without a default out of its function, and out of this file's calls."""
    function = module.scope_of(parameter)
    assert isinstance(function, ast.FunctionDef)
    position = parameters(function).index(parameter.arg)
    spans = [module.span(each) for each in (*function.args.posonlyargs, *function.args.args)]
    changes = [_drop_from_list(spans, position)]
    for _, value in passed_to(module, parameter):
        call = module.enclosing(value, ast.Call)
        assert call is not None
        changes.append(edits.edit_call(call, drop=[position if value in call.args else parameter.arg]))
    return changes


def _drop_from_list(spans: list[tuple[int, int]], at: int) -> Edit:
    if at:
        return edits.replace_span(spans[at - 1][1], spans[at][1], "")
    return edits.replace_span(spans[0][0], spans[1][0] if spans[1:] else spans[0][1], "")
