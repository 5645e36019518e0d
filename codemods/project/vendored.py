"""Code that imports its project's copy of tfshim. Rules read it as if it imported tfshim itself."""

import ast
from pathlib import Path

from codemods.analysis.module import parse
from codemods.analysis.scopes import bound_name

INSTALLED = "tfshim"
PACKAGE = "_tfshim"


def copy_above(file: Path) -> Path | None:
    """The nearest copy in a folder that holds the file."""
    copies = (folder / PACKAGE for folder in file.parents)
    return next((copy for copy in copies if (copy / "__init__.py").is_file()), None)


def as_installed(text: str) -> str:
    return _renamed(text, PACKAGE, INSTALLED)


def as_vendored(text: str) -> str:
    return _renamed(text, INSTALLED, PACKAGE)


def _renamed(text: str, old: str, new: str) -> str:
    """With another name for a package, in its imports and in the variable that `import old.x` binds."""
    if old not in text:
        return text
    try:
        nodes = list(ast.walk(parse(text)))
    except (SyntaxError, ValueError, RecursionError):
        return text
    places: list[ast.alias | ast.ImportFrom | ast.Name] = []
    is_bound = False
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and not node.level and _package(node.module) == old:
            places.append(node)
        elif isinstance(node, ast.Import):
            aliases = [alias for alias in node.names if _package(alias.name) == old]
            places += aliases
            is_bound = is_bound or old in map(bound_name, aliases)
    if is_bound:
        places += [node for node in nodes if isinstance(node, ast.Name) and node.id == old]
    lines = text.split("\n")
    for place in sorted(places, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        line = lines[place.lineno - 1].encode()
        before, rest = line[: place.col_offset].decode(), line[place.col_offset :].decode()
        lines[place.lineno - 1] = before + rest.replace(old, new, 1)
    return "\n".join(lines)


def _package(dotted: str | None) -> str:
    return (dotted or "").partition(".")[0]
