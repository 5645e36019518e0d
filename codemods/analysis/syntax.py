"""Questions about a single node that every family of rules asks."""

import ast


def text_of(node: ast.AST | None) -> str | None:
    """The value of a string literal."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def is_unset(argument: ast.AST | None) -> bool:
    """Whether an argument is left out, or given as `None`."""
    return argument is None or is_none(argument)


def has_stars(call: ast.Call) -> bool:
    """Whether a call unpacks `*args` or `**kwargs`."""
    return any(isinstance(each, ast.Starred) for each in call.args) or any(not k.arg for k in call.keywords)
