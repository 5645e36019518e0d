"""One function or call at a time: its parameters, what it returns, and which argument goes where."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple, cast

from codemods.analysis.classes import decorators
from codemods.analysis.containers import Element, Items, Key
from codemods.analysis.memo import once_per_text
from codemods.analysis.module import Module
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import walk

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
PROPERTIES = {"property", "cached_property", "lazy_property"}
# The decorators that leave a function's arguments and result as they are.
_TRANSPARENT = {
    *("staticmethod", "classmethod", "abstractmethod", "override", "DeveloperAPI", "PublicAPI", "wraps"),
    *("lru_cache", "cache", "scoped", "remote", "method", *PROPERTIES),
}


class Passed(NamedTuple):
    """One way in which an argument, or a part of it, reaches a parameter."""

    argument: ast.AST
    parameter: ast.arg
    value: ast.AST
    # Where it goes within `*args` or `**kwargs`.
    key: Hashable = None


class Invocation(NamedTuple):
    """An edge of the call graph."""

    call: Ref
    function: Ref
    # Whether the first parameter is the receiver, and so gets none of the arguments.
    is_bound: bool = False

    @property
    def arguments(self) -> dict[ast.arg, ast.expr]:
        """The parameters to which the call plainly gives an argument."""
        call, signature = cast(ast.Call, self.call.node), cast(FunctionNode, self.function.node).args
        found = {}
        for parameter, value in zip(positional(self.function.node)[self.is_bound :], call.args, strict=False):
            if isinstance(value, ast.Starred):
                break
            found[parameter] = value
        by_name = {parameter.arg: parameter for parameter in (*signature.args, *signature.kwonlyargs)}
        found.update(
            (by_name[keyword.arg], keyword.value) for keyword in call.keywords if keyword.arg in by_name
        )
        return found

    @property
    def passed(self) -> Iterator[Passed]:
        """All that the call may give, through stars on either side too."""
        call, signature = cast(ast.Call, self.call.node), cast(FunctionNode, self.function.node).args
        parameters = positional(self.function.node)
        remaining = parameters[self.is_bound :]
        positions: Iterator[Hashable] = itertools.count(self.is_bound and not parameters)
        is_exact = True
        for given in call.args:
            if isinstance(given, ast.Starred):
                for position, parameter in enumerate(remaining):
                    yield Passed(given, parameter, Element(given.value, position if is_exact else Key.LOOP))
                if signature.vararg:
                    yield Passed(given, signature.vararg, Element(given.value), Key.ANY)
                is_exact, positions = False, itertools.repeat(Key.ANY)
                continue
            takers = [remaining.pop(0)] if remaining and is_exact else remaining
            yield from (Passed(given, parameter, given) for parameter in takers)
            if signature.vararg and not (takers and is_exact):
                yield Passed(given, signature.vararg, given, next(positions))
        by_name = {parameter.arg: parameter for parameter in (*remaining, *signature.kwonlyargs)}
        for keyword in call.keywords:
            if keyword.arg in by_name:
                yield Passed(keyword.value, by_name.pop(keyword.arg), keyword.value)
            elif signature.kwarg:
                yield Passed(keyword.value, signature.kwarg, keyword.value, keyword.arg or Key.COPY)
            for name, parameter in () if keyword.arg else by_name.items():
                yield Passed(keyword.value, parameter, Element(keyword.value, name))


def positional(function: ast.AST) -> list[ast.arg]:
    signature = cast(FunctionNode, function).args
    return [*signature.posonlyargs, *signature.args]


def default_of(function: ast.AST, parameter: ast.AST) -> ast.expr | None:
    signature = cast(FunctionNode, function).args
    pairs = [
        *zip(reversed(positional(function)), reversed(signature.defaults), strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    return next((default for owner, default in pairs if owner is parameter), None)


def is_wrapped(function: Ref) -> bool:
    """Whether a decorator may change what the function gets or gives, unseen."""
    return not function.module.project.closed_world and not _TRANSPARENT.issuperset(decorators(function))


@once_per_text
def _by_function(module: Module, *kinds: type[ast.AST]) -> dict[ast.AST, list[ast.AST]]:
    table = defaultdict(list)
    for node in module.nodes(*kinds):
        table[module.scope_of(node)].append(node)
    return table


def returns(module: Module, function: ast.AST) -> list[ast.Return]:
    return cast(list[ast.Return], _by_function(module, ast.Return).get(function, []))


def results(function: Ref) -> list[Ref]:
    """The expressions that a call gives. None for a coroutine or a wrapped function."""
    module, node = function
    if isinstance(node, ast.Lambda):
        return [function.to(node.body)]
    if isinstance(node, ast.AsyncFunctionDef) or is_wrapped(function):
        return []
    if yields := _by_function(module, ast.Yield, ast.YieldFrom).get(node):
        return [function.to(Items(node, tuple(filter(None, map(_yielded, yields)))))]
    return [function.to(statement.value) for statement in returns(module, node) if statement.value]


def _yielded(node: ast.AST) -> ast.AST | None:
    return Element(node.value) if isinstance(node, ast.YieldFrom) else getattr(node, "value", None)


@once_per_text
def _calls_by_function(module: Module) -> dict[ast.AST | None, list[ast.Call]]:
    table: dict[ast.AST | None, list[ast.Call]] = defaultdict(list)
    for call in module.nodes(ast.Call):
        scope = module.scope_of(call)
        while not isinstance(scope, ast.FunctionDef | ast.AsyncFunctionDef | ast.Module):
            scope = module.scope_of(scope)
        table[scope].append(call)
    return table


def calls_in(code: Ref) -> list[ast.Call]:
    """The calls in a function's own body or a module's top level, with those in its lambdas."""
    if isinstance(code.node, ast.Lambda):
        return [node for node in walk(code.node) if isinstance(node, ast.Call)]
    return _calls_by_function(code.module).get(code.node, [])
