"""Small edits that the RLlib rules share."""

import ast
import itertools
from collections.abc import Iterable

from codemods.edit.edits import Piece
from codemods.engine import Edit, Module, edits
from codemods.rules.rllib.syntax import parameters, passed_to


def replace_string(module: Module, literal: ast.AST, text: str) -> Edit:
    return edits.replace(literal, quoted(module, text, literal))


def rename_attribute(node: ast.Attribute, name: str) -> Edit:
    return edits.replace(node, node.value, f".{name}")


def wrap(module: Module, node: ast.AST, function: str) -> Edit:
    """Pass an expression through the library function with this dotted name."""
    return edits.replace(node, f"{module.name_for(function, node)}(", node, ")")


def later_arguments(call: ast.Call) -> list[Piece]:
    """A call's arguments, to follow another one."""
    return [piece for each in (*call.args, *call.keywords) for piece in (", ", each)]


def comma_separated(items: Iterable[Piece]) -> list[Piece]:
    return [piece for each in items for piece in (", ", each)][1:]


def keep_branch(choice: ast.If, branch: list[ast.stmt]) -> Edit:
    """Put one branch of an `if` in its place."""
    pieces = [piece for statement in branch for piece in (statement, "\n")]
    return edits.replace_statement(choice, *pieces) if branch else edits.delete(choice)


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


def after_parameters(module: Module, arguments: ast.arguments, code: str) -> Edit:
    """Add to the end of a parameter list."""
    nodes = [each for each in ast.iter_child_nodes(arguments) if hasattr(each, "lineno")]
    end = max(module.span(each)[1] for each in nodes)
    return edits.replace_span(end, end, code)


def quoted(module: Module, text: str, like: ast.AST) -> str:
    """A string literal, in the quotes of another one (which matters inside an f-string)."""
    quote = "'" if module.source(like).endswith("'") else '"'
    return quote + text + quote


def python_text(value: object) -> str:
    """The code for a plain value, in double quotes."""
    return repr(value).replace("'", '"')
