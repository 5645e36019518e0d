"""What a file imports from libraries, and whether it uses it."""

import ast
from collections.abc import Iterator

from codemods.analysis.imports import names_read
from codemods.engine import Module


def imported_names(module: Module) -> Iterator[tuple[ast.alias, str]]:
    """Each import of a library, with the dotted name that has to exist for it."""
    for statement in module.import_statements:
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                yield alias, alias.name
            elif not statement.level:
                yield alias, f"{statement.module}.{alias.name}".removesuffix(".*")


def is_unused(module: Module, alias: ast.alias) -> bool:
    name = alias.asname or alias.name.partition(".")[0]
    if name == "*" or name in names_read(module) or module.path.stem == "__init__":
        return False
    return not module.project.is_taken_from(module, name)
