"""A Python file or notebook as a rule sees it."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeVar, cast

from codemods.analysis import imports, names
from codemods.analysis.bare_code import folded_tables
from codemods.analysis.names import Definition
from codemods.analysis.newer_syntax import disguised
from codemods.analysis.scopes import Binding, Index
from codemods.analysis.source import Source
from codemods.analysis.syntax import called_name

Node = TypeVar("Node", bound=ast.AST)
# Only in a text of so many characters are tables looked for.
_LARGE = 100_000


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the user's invalid escapes are not our news
        try:
            return (len(text) > _LARGE and _without_rows(text)) or ast.parse(text)
        except SyntaxError:
            if (older := disguised(text)) == text:
                raise
        return ast.parse(older)


def _without_rows(text: str) -> ast.Module | None:
    """The tree with a starred unknown for the rows of long tables, which would take 200 times their size."""
    shorter, count = folded_tables(text)
    try:
        tree = ast.parse(shorter) if count else None
    except SyntaxError:
        return None
    tables = (node for node in ast.walk(tree) if isinstance(node, ast.List | ast.Tuple)) if tree else ()
    stars = (row.value for table in tables for row in table.elts if isinstance(row, ast.Starred))
    # Else some of those lines were in a string, or arguments.
    return tree if sum(getattr(star, "value", None) is ... for star in stars) == count else None


class Module(Source):
    """The text, the tree and the names of one file, as they stand in the current phase."""

    # The node that a rule is being run on; names are spelled so that they are right there.
    focus: ast.AST | None = None

    def update(self, text: str, origins: list[int]) -> None:
        super().update(text, origins)
        self.project.surveys = {}

    def enter_graph_mode(self) -> None:
        self.graph_mode = True
        self.cache.clear()
        self.project.surveys = {}

    @cached_property
    def name(self) -> str:
        """The dotted name, from the project's root."""
        return self.project.name_of(self.path)

    @property
    def is_notebook(self) -> bool:
        return self.path.suffix.lower() == ".ipynb"

    @cached_property
    def tree(self) -> ast.Module:
        return parse(self.text)

    @cached_property
    def index(self) -> Index:
        return Index(self.tree)

    @cached_property
    def meanings(self) -> dict[ast.AST | Binding, names.Meaning]:
        return {}

    @cached_property
    def resolved(self) -> dict[ast.AST, str | None]:
        return {}

    @cached_property
    def special_names(self) -> set[str]:
        return names.special_names(self)

    @cached_property
    def cache(self) -> dict[object, object]:
        """Room for what rules work out about this text. It is emptied when the text changes."""
        return {}

    @cached_property
    def wanted_imports(self) -> dict[str, tuple[str, str]]:
        """For each name that `name_for` made up: what it means, and the statement that imports it."""
        return {}

    @cached_property
    def import_statements(self) -> list[ast.Import | ast.ImportFrom]:
        return imports.statements(self.tree)

    @cached_property
    def imported(self) -> list[imports.Imported]:
        return imports.listed(self.import_statements)

    @cached_property
    def packages(self) -> set[str]:
        """The top-level names that it imports, with "tensorflow" if it gets that from RLlib."""
        found = {imported.dotted.partition(".")[0] for imported in self.imported if not imported.level}
        return found | {"tensorflow"} if self._has_rllibs_importer() else found

    def _has_rllibs_importer(self) -> bool:
        if "try_import_tf" not in self.text:
            return False
        is_imported = any(imported.dotted.endswith("try_import_tf") for imported in self.imported)
        return is_imported or any(called_name(call) == "try_import_tf" for call in self.nodes(ast.Call))

    @cached_property
    def star_imports(self) -> list[ast.ImportFrom]:
        found = self.import_statements if "*" in self.text else []
        return [
            statement
            for statement in found
            if isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*"
        ]

    # The tree

    def nodes(self, *kinds: type[Node]) -> list[Node]:
        """Every node of these concrete types, each type in the order of the source."""
        found: list[Any] = []
        for kind in kinds:
            found += self.index.by_type.get(kind, ())
        return found

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self.index.parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        parents = self.index.parents
        while node in parents:
            node = parents[node]
            yield node

    def enclosing(self, node: ast.AST, *kinds: type[Node]) -> Node | None:
        parent_of = self.index.parents.get
        outer = parent_of(node)
        while outer:
            if isinstance(outer, kinds):
                return outer
            outer = parent_of(outer)
        return None

    def statement_of(self, node: ast.AST) -> ast.stmt:
        """The innermost statement that is, or holds, the node."""
        while not isinstance(node, ast.stmt):
            node = self.index.parents[node]
        return node

    def block_of(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statement and its siblings."""
        parent = self.parent(statement)
        blocks = (getattr(parent, field, None) for field in ("orelse", "finalbody"))
        later = [block for block in blocks if block and self.span(block[0])[0] <= self.span(statement)[0]]
        return cast(list[ast.stmt], later[-1] if later else parent.body)  # type: ignore[union-attr]

    def scope_of(self, node: ast.AST) -> ast.AST:
        """The module, class, function, lambda or comprehension in which the node is evaluated."""
        return self.index.scope_of(node)

    # The text

    def offset(self, line: int, byte_column: int) -> int:
        """The index into `text` of a position of `ast`, which counts columns in UTF-8 bytes."""
        start = self.line_starts[line - 1]
        if self.text.isascii():
            return start + byte_column
        before = self.text[start : start + byte_column].encode()[:byte_column]
        return start + len(before.decode(errors="ignore"))

    def span(self, node: ast.AST) -> tuple[int, int]:
        """Where a node starts and ends in `text`. Decorators are part of what they decorate."""
        if isinstance(node, ast.Module):
            return 0, len(self.text)
        placed: Any = node
        start = self.offset(placed.lineno, placed.col_offset)
        if decorators := getattr(node, "decorator_list", None):
            start = self.text.rindex("@", 0, self.span(decorators[0])[0])
        return start, self.offset(placed.end_lineno or placed.lineno, placed.end_col_offset or 0)

    def source(self, node: ast.AST) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    # The names

    def bindings(self, name: ast.Name) -> list[Binding]:
        """All that binds the variable that this name is."""
        return self.index.lookup(name.id, name)

    def resolve(self, node: ast.AST) -> str | None:
        """The dotted name of what a name, attribute or import alias refers to.

        `tf.nn.relu` gives "tensorflow.nn.relu", `len` "builtins.len", and a class or function of the
        project "its.module.Name". A variable that holds any other value gives None.
        """
        if not names.may_name_something(self, node):
            return None
        if node not in (resolved := self.resolved):
            resolved[node] = names.as_dotted(names.meaning(self, node))
        return resolved[node]

    def definition(self, node: ast.AST) -> Definition | None:
        """The project's module, class or function that a name refers to, or the one value it was given."""
        found = names.meaning(self, node)
        return None if found is None or type(found) is str else names.as_definition(found)

    @cached_property
    def references(self) -> list[tuple[ast.Name | ast.Attribute, str]]:
        """Each longest dotted expression that names something of a library, with that name."""
        found: list[tuple[ast.Name | ast.Attribute, str]] = []
        parents = self.index.parents
        candidates = names.possible_libraries(self)
        every = self.nodes(ast.Name)
        for name in every if self.star_imports else [name for name in every if name.id in candidates]:
            node: ast.Name | ast.Attribute = name
            while isinstance(parent := parents[node], ast.Attribute):
                node = parent
            dotted = names.meaning(self, node)
            if isinstance(dotted, str) and not dotted.startswith("builtins."):
                found.append((node, dotted))
        return found

    def bases(self, cls: ast.ClassDef) -> list[str]:
        """The dotted names of all that a class inherits from, through the project's own classes."""
        found: list[str] = []
        classes = [(self, cls)]
        for module, current in classes:
            for base in current.bases:
                if (dotted := module.resolve(base)) and dotted not in found:
                    found.append(dotted)
                    own = module.definition(base)
                    if own and isinstance(own.node, ast.ClassDef):
                        classes.append((own.module, own.node))
        return found

    def name_for(self, dotted: str, at: ast.AST | None = None) -> str:
        """How to write a library's name here. If that needs an import, it is added with the edit."""
        return imports.spell(self, dotted, at or self.focus or self.tree)

    def fresh_name(self, wish: str) -> str:
        """`wish`, or `wish_2` and so on if the file already has that name."""
        taken = imports.names_in_use(self)
        return next(n for n in (wish, *(f"{wish}_{i}" for i in range(2, len(taken) + 3))) if n not in taken)
