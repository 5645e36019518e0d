"""Which library names the project's own classes and functions use."""

import ast
from collections.abc import Iterable

from codemods.analysis.memo import once_per_text
from codemods.analysis.refs import Ref
from codemods.engine import Module
from codemods.rules.rllib.syntax import inside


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
