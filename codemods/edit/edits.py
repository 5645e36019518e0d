"""The changes that a finding can offer. They only describe: `splice` makes them.

Where code is given as pieces, a piece is text or a node of the file. A node stands for its own source
with the edits inside it made, so rules compose; it gets parentheses where it needs them. Statements are
written from column 0, and are indented to where they go.
"""

from __future__ import annotations

import ast
import enum
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Piece = str | ast.AST
Code = Piece | Sequence[Piece]


class Kind(enum.Enum):
    REPLACE = enum.auto()
    TRANSFORM = enum.auto()
    STATEMENT = enum.auto()
    DELETE = enum.auto()
    BEFORE = enum.auto()
    AFTER = enum.auto()
    UNWRAP = enum.auto()
    TEXT = enum.auto()


@dataclass(frozen=True)
class Edit:
    kind: Kind
    node: ast.AST | None = None
    pieces: tuple[Piece, ...] = ()
    # Takes the libcst node, and a function that renders `Code`; gives the new node.
    change: Callable[[Any, Callable[[Code], str]], Any] | None = None
    # Whether it finds its way by name, so that it may follow another such edit of the same node.
    by_name: bool = False
    span: tuple[int, int] | None = None


def replace(node: ast.AST, *pieces: Piece) -> Edit:
    """Put other code where an expression, a keyword or an import alias is. It may hold the node itself."""
    return Edit(Kind.STATEMENT if isinstance(node, ast.stmt) else Kind.REPLACE, node, pieces)


def replace_statement(statement: ast.stmt, *pieces: Piece) -> Edit:
    """Put one or more statements where this one is."""
    return Edit(Kind.STATEMENT, statement, pieces)


def delete(statement: ast.stmt) -> Edit:
    """Remove a statement. Its comments stay, and a block that would be empty gets `pass`."""
    return Edit(Kind.DELETE, statement)


def insert_before(statement: ast.stmt, *pieces: Piece) -> Edit:
    return Edit(Kind.BEFORE, statement, pieces)


def insert_after(statement: ast.stmt, *pieces: Piece) -> Edit:
    return Edit(Kind.AFTER, statement, pieces)


def unwrap(statement: ast.With | ast.If) -> Edit:
    """Put a block's body where the block is."""
    return Edit(Kind.UNWRAP, statement)


def transform(node: ast.AST, change: Callable[[Any], Any]) -> Edit:
    """Change an expression, a statement or the module: `change` maps its libcst node to the new one."""
    return Edit(Kind.TRANSFORM, node, change=lambda tree, _render: change(tree))


def edit_call(
    call: ast.Call,
    *,
    func: Code | None = None,
    rename: Mapping[str | int, str] | None = None,
    drop: Collection[str | int] = (),
    put: Mapping[str | int, Code] | None = None,
) -> Edit:
    """Change a call's arguments, keeping its layout and comments. An int is a position.

    `rename` gives keywords other names, and positional arguments a keyword (those after one need one too).
    `put` sets an argument's value, under its new name, or adds it.
    """
    rename, put = rename or {}, put or {}
    by_name = func is None and not any(isinstance(key, int) for key in (*rename, *drop, *put))
    change = functools.partial(_with_libcst, "call", func=func, rename=rename, drop=drop, put=put)
    return Edit(Kind.TRANSFORM, call, change=change, by_name=by_name)


def edit_dict(
    node: ast.Dict | ast.Call,
    *,
    rename: Mapping[str, str] | None = None,
    drop: Collection[str] = (),
    put: Mapping[str, Code] | None = None,
) -> Edit:
    """Change the string keys of a dict display or a `dict(...)` call, as `edit_call` does keywords."""
    fields = {"rename": rename or {}, "drop": drop, "put": put or {}}
    change = functools.partial(_with_libcst, "dictionary" if isinstance(node, ast.Dict) else "call", **fields)
    return Edit(Kind.TRANSFORM, node, change=change, by_name=True)


def drop_aliases(statement: ast.Import | ast.ImportFrom, positions: Collection[int]) -> Edit:
    """Stop importing some of an import statement's names."""
    if len(positions) == len(statement.names):
        return delete(statement)
    return Edit(Kind.TRANSFORM, statement, change=functools.partial(_with_libcst, "aliases", drop=positions))


def replace_span(start: int, end: int, text: str) -> Edit:
    """Replace `text[start:end]` of a file, where no node will do."""
    return Edit(Kind.TEXT, pieces=(text,), span=(start, end))


def rewrite_module(text: str) -> Edit:
    """Replace the whole text of a file. Other findings in it wait for the next round of the phase."""
    return Edit(Kind.TEXT, pieces=(text,))


def _with_libcst(function: str, *args: Any, **fields: Any) -> Any:
    # Importing libcst costs more than checking a small file, so it waits until an edit is made.
    from codemods.edit import lists

    return getattr(lists, function)(*args, **fields)
