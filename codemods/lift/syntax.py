"""Small questions about calls, signatures and names that both forms of lifting ask."""

import ast
import itertools
import keyword
from collections.abc import Container, Sequence

from codemods.engine import Module


def argument_values(call: ast.Call) -> list[ast.expr]:
    """All that a call passes, by position and then by keyword."""
    return [*call.args, *(each.value for each in call.keywords)]


def value_of(argument: ast.expr | ast.keyword) -> ast.expr:
    return argument.value if isinstance(argument, ast.keyword) else argument


def call_of(module: Module, callee: ast.AST) -> ast.Call | None:
    """The call of this very expression, if it is called."""
    parent = module.parent(callee)
    return parent if isinstance(parent, ast.Call) and parent.func is callee else None


def user_of(module: Module, node: ast.AST) -> ast.AST | None:
    """A node's parent. For an argument that is the call, also where it is given by keyword."""
    parent = module.parent(node)
    return module.parent(parent) if isinstance(parent, ast.keyword) else parent


def defaults_of(signature: ast.arguments) -> dict[ast.arg, ast.expr]:
    positional = [*signature.posonlyargs, *signature.args]
    by_position = zip(reversed(positional), reversed(signature.defaults), strict=False)
    by_keyword = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    return {parameter: default for parameter, default in (*by_position, *by_keyword) if default}


def first_free(wishes: Sequence[str], stem: str, *taken: Container[str]) -> str:
    """The first wish that is neither taken nor a keyword, or else `stem` with a number."""
    candidates = itertools.chain(wishes, (f"{stem}_{number}" for number in itertools.count(2)))
    return next(
        name for name in candidates if not keyword.iskeyword(name) and not any(name in each for each in taken)
    )
