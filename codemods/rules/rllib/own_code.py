"""The project's own classes and functions: what they inherit, and which library names they use."""

import ast
from collections.abc import Iterable, Iterator
from typing import cast

from codemods.analysis.memo import once_per_text
from codemods.engine import Module
from codemods.rules.rllib.syntax import inside
from codemods.rules.rllib.values import Ref


def lineage(module: Module, cls: ast.ClassDef) -> list[Ref]:
    """A class and those of the project that it inherits from, nearest first."""
    found = [Ref(module, cls)]
    for code in found:
        for base in cast(ast.ClassDef, code.node).bases:
            own = code.module.definition(base)
            if own and isinstance(own.node, ast.ClassDef) and Ref(own.module, own.node) not in found:
                found.append(Ref(own.module, own.node))
    return found


def methods_of(classes: Iterable[Ref]) -> Iterator[tuple[Module, ast.FunctionDef]]:
    for code in classes:
        body = cast(ast.ClassDef, code.node).body
        yield from ((code.module, each) for each in body if isinstance(each, ast.FunctionDef))


def library_names(codes: Iterable[Ref]) -> dict[ast.expr, tuple[Module, str]]:
    """Each longest dotted expression in the code that names something of a library."""
    found: dict[ast.expr, tuple[Module, str]] = {}
    for code in codes:
        named = _references(code.module)
        within = (node for node in inside(code.node, ast.Name, ast.Attribute) if node in named)
        found.update((node, (code.module, named[node])) for node in within)
    return found


@once_per_text
def _references(module: Module) -> dict[ast.expr, str]:
    return dict(module.references)
