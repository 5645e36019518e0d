"""What the stages decide about one module, as edits for the shared editor."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from codemods.analysis.syntax import children
from codemods.edit import edits, layout
from codemods.edit.edits import Edit, Piece
from codemods.edit.splice import rendered
from codemods.engine import Module

RUNTIME = "tfshim.eager"
STORE = f"{RUNTIME}.store"
LINE_LENGTH = 120
# A line of new code. If it goes on over more lines, those are indented as they will stand in the file.
Line = Sequence[Piece]


class Draft:
    def __init__(self, module: Module) -> None:
        self.module = module
        # Statements that go. A deleted one leaves its comments, and a moved one takes them along.
        self.deleted: set[ast.stmt] = set()
        self.moved: set[ast.stmt] = set()
        self.unwrapped: set[ast.stmt] = set()
        self.before: dict[ast.stmt, list[Line]] = defaultdict(list)
        self.after: dict[ast.stmt, list[Line]] = defaultdict(list)
        # Expressions that are gone from their place, with all that is inside them.
        self.dropped: set[ast.AST] = set()
        # Expressions that one stage has dealt with, and that a later one would misread.
        self.settled: set[ast.AST] = set()
        # The edits of each node, in the order in which they are made.
        self.edits: dict[ast.AST, list[Edit]] = {}

    @property
    def is_changed(self) -> bool:
        added = (*self.before.values(), *self.after.values())
        return any((self.edits, self.deleted, self.moved, self.unwrapped, *added))

    def is_gone(self, node: ast.AST) -> bool:
        return any(
            outer in self.dropped or outer in self.deleted for outer in (node, *self.module.ancestors(node))
        )

    # Names

    def store(self, name: str, at: ast.AST) -> str:
        return f"{self.module.name_for(STORE, at)}.{name}"

    def imported(self, dotted: str) -> str:
        """A name of tfshim's, whose import is written now so that the next round of analysis knows it."""
        module = self.module
        name = module.name_for(dotted)
        if name in module.wanted_imports:
            body = module.tree.body
            first = next(index for index, statement in enumerate(body) if _is_import(statement))
            *_, last = itertools.takewhile(_is_import, body[first:])
            if [module.wanted_imports[name][1]] not in self.after[last]:
                self.after[last].append([module.wanted_imports[name][1]])
        return name

    # Edits

    def add(self, edit: Edit) -> None:
        assert edit.node
        self.edits.setdefault(edit.node, []).append(edit)

    def replace(self, node: ast.AST, *pieces: Piece) -> None:
        """The pieces may hold the node itself, which then stands for what it was replaced by before."""
        self.add(edits.replace(node, *pieces))

    def drop_arguments(self, call: ast.Call, unwanted: Callable[[ast.AST], bool]) -> None:
        """`unwanted` is asked about each argument's value."""
        given: dict[str | int, ast.expr] = dict(enumerate(call.args))
        given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        if gone := {key: value for key, value in given.items() if unwanted(value)}:
            self.dropped.update(gone.values())
            self.add(edits.edit_call(call, drop=tuple(gone)))

    def drop_imports(self, statement: ast.Import | ast.ImportFrom, aliases: Iterable[ast.alias]) -> None:
        self.dropped.update(aliases)
        positions = [index for index, name in enumerate(statement.names) if name in self.dropped]
        self.edits.pop(statement, None)
        if len(positions) == len(statement.names):
            self.deleted.add(statement)
        elif positions:
            self.add(edits.drop_aliases(statement, tuple(positions)))

    def drop_contexts(self, statement: ast.With, contexts: Sequence[ast.expr]) -> None:
        """If no context is left, the body takes the statement's place."""
        earlier = [
            edit.pieces[0] for edit in self.edits.get(statement, ()) if edit.kind is edits.Kind.CONTEXT
        ]
        items = [item for item in statement.items if item.context_expr in contexts]
        if len({*earlier, *items}) == len(statement.items):
            self.edits.pop(statement, None)
            self.unwrapped.add(statement)
        else:
            for item in items:
                self.add(edits.drop_context(statement, item))

    def call(self, at: ast.expr, head: Sequence[Piece], arguments: Sequence[Sequence[Piece]]) -> list[Piece]:
        """A call that will stand where `at` does: on one line, if it fits there."""
        listed = with_commas(arguments)
        indent = layout.indent_of(self.module, self.module.statement_of(at))
        inner = indent + self.step(at)
        first_line = self._roughly([*head, "(", *listed, ")"]).partition("\n")[0]
        if not listed or at.col_offset + len(first_line) <= LINE_LENGTH:
            return [*head, "(", *listed, ")"]
        if len(inner + self._roughly(listed)) <= LINE_LENGTH:
            return [*head, f"(\n{inner}", *listed, f"\n{indent})"]
        lines = (piece for argument in arguments for piece in (inner, *argument, ",\n"))
        return [*head, "(\n", *lines, f"{indent})"]

    def _roughly(self, pieces: Sequence[Piece]) -> str:
        return "".join(piece if isinstance(piece, str) else self.module.source(piece) for piece in pieces)

    # Text

    def render(self, node: ast.AST, spelled: Mapping[ast.AST, str]) -> str:
        """The code of a node as it stands so far, with other text for some of the nodes inside it."""
        changes: list[Edit] = []
        pending = [node]
        for inner in pending:
            if inner in spelled:
                if inner is node:
                    return spelled[inner]
                changes.append(edits.replace(inner, spelled[inner]))
            else:
                changes += self.edits.get(inner, ()) if not isinstance(inner, ast.stmt) else ()
                pending += children(inner)
        text = rendered(self.module, node, changes)
        is_bare = isinstance(node, ast.Tuple | ast.NamedExpr) and not _is_bracketed(text)
        return f"({text})" if is_bare else text

    def step(self, at: ast.AST) -> str:
        """The step of indentation that the file uses around a node."""
        module = self.module
        statement = module.statement_of(at)
        outer = module.enclosing(statement, ast.stmt)
        own = layout.indent_of(module, statement)[len(layout.indent_of(module, outer)) :] if outer else ""
        return own or layout.indentation_step(module)


def with_commas(items: Iterable[Sequence[Piece]]) -> list[Piece]:
    return [piece for item in items for piece in (", ", *item)][1:]


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _is_bracketed(code: str) -> bool:
    listed = ast.parse(f"[{code}]", mode="eval").body
    return code.startswith("(") and isinstance(listed, ast.List) and len(listed.elts) == 1


def indented(lines: Iterable[str], step: str) -> list[str]:
    return [step + layout.reindent(line, "", step) if line else "" for line in lines]
