"""Code that tries one TensorFlow's name, and falls back on another's."""

import ast

from codemods.engine import Module

_CATCH_A_MISSING_NAME = ("builtins.AttributeError", "builtins.Exception")


def has_fallback(module: Module, node: ast.expr) -> bool:
    """Whether a `try` gives this a name that its handler gives to something else, for other versions."""
    statement = module.parent(node)
    attempt = statement and module.parent(statement)
    if (
        not isinstance(statement, ast.Assign)
        or not isinstance(attempt, ast.Try)
        or statement not in attempt.body
    ):
        return False
    handlers = (handler for handler in attempt.handlers if _catches_it(module, handler))
    rebound = (other for handler in handlers for other in handler.body if isinstance(other, ast.Assign))
    return ast.unparse(statement.targets[0]) in {ast.unparse(other.targets[0]) for other in rebound}


def _catches_it(module: Module, handler: ast.ExceptHandler) -> bool:
    caught = ast.walk(handler.type) if handler.type else ()
    return not handler.type or any(module.resolve(name) in _CATCH_A_MISSING_NAME for name in caught)
