"""Making one edit with libcst: parse the code that it changes, transform the tree, and print it."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import libcst as cst

from codemods.analysis.module import Module
from codemods.edit import concrete, layout, templates
from codemods.edit.concrete import Margin
from codemods.edit.edits import Code, Edit, Kind, Piece

_OPERATORS = (
    ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Await, ast.Starred, ast.comprehension,
)  # fmt: skip


@dataclass
class Reshaper:
    module: Module
    edit: Edit
    # The text of a span, with the edits inside it made.
    inner: Callable[[int, int], str]
    # The text of the edit's own span, as the edits of that span before this one left it.
    current: Callable[[], str]
    # Where the module's lines were separated first: for each node that a rule saw, the node that is here.
    twins: Mapping[ast.AST, ast.AST]
    _round_trips: list[tuple[str, str]] = field(default_factory=list)
    # The operands that the edit only carries along, by the name that stands for each in the tree.
    _folded: dict[str, str] = field(default_factory=dict)

    @property
    def node(self) -> Any:
        return self.edit.node

    # Expressions

    def expression(self) -> str:
        """The code for an expression, or for another part of a statement, such as a keyword."""
        return self._unfolded(self._expression())

    def _expression(self) -> str:
        if self.edit.change:
            tree = self.edit.change(concrete.expression(self.current()), self._build)
        else:
            prefix, suffix = self._surroundings()
            tree = self._filled([prefix, *self.edit.pieces, suffix])
            if prefix:
                code = concrete.code_of(tree).removeprefix(prefix).removesuffix(suffix)
                return f"({code})" if self._holds_the_calls_brackets() else code
        if self._binds_tightly():
            tree = templates.as_operand(tree)
        code = concrete.code_of(tree)
        if templates.breaks_its_line(code) and not layout.is_in_brackets(self.module, self.node):
            return concrete.code_of(concrete.bracketed(tree))
        return code

    def _surroundings(self) -> tuple[str, str]:
        """What makes an expression of code that can only stand in a call or a subscript."""
        node, parent = self.node, self.module.parent(self.node)
        if isinstance(node, ast.keyword | ast.Starred) or (
            isinstance(parent, ast.Call) and node in parent.args
        ):
            return "_(", ")"
        return ("_[", "]") if isinstance(node, ast.Slice) else ("", "")

    def _holds_the_calls_brackets(self) -> bool:
        """`ast` counts the parentheses of `f(x for x in y)` as the generator's."""
        call = self.module.parent(self.node) or self.node
        return (
            isinstance(self.node, ast.GeneratorExp)
            and self.module.span(call)[1] == self.module.span(self.node)[1]
        )

    def _binds_tightly(self) -> bool:
        """Whether the node's place needs an operand, and has no parentheses to offer."""
        node, parent = self.node, self.module.parent(self.node)
        leads = getattr(parent, "func" if isinstance(parent, ast.Call) else "value", None) is node
        double_star = isinstance(parent, ast.Dict) and None in parent.keys
        if not (isinstance(parent, _OPERATORS) or double_star or (leads and isinstance(parent, ast.expr))):
            return False
        start, end = self.module.span(node)
        return (self.module.text[start - 1 : start], self.module.text[end : end + 1]) != ("(", ")")

    def alias(self) -> str:
        code, fillings = self._template(self.edit.pieces, movable=False)
        line = templates.statements(f"import {code}\n").filled(fillings)[0]
        return concrete.code_of(line.body[0]).removeprefix("import ")

    def whole_module(self) -> str:
        assert self.edit.change
        tree = cst.parse_module(code := self.current())
        return concrete.with_dropped_bytes(self.edit.change(tree, self._build).code, [(code, tree.code)])

    # Statements. All but a header are whole lines, with their indentation and line feeds.

    def inserted(self) -> str:
        return self._written([*self.edit.pieces, "\n"])

    def replaced(self) -> str:
        """The statement's own comment stays at the end of the last line."""
        pieces = list(self.edit.pieces)
        while pieces and isinstance(pieces[-1], str) and not pieces[-1].strip("\n"):
            pieces.pop()
        if pieces and isinstance(pieces[-1], str):
            pieces[-1] = pieces[-1].rstrip("\n")
        start, end = layout.lines_span(self.module, self.node, self.edit.last)
        rest = self.module.text[self.module.span(self.edit.last or self.node)[1] : end].rstrip("\n")
        has_own_end = any(isinstance(piece, ast.stmt) for piece in pieces)
        if pieces and "#" in rest and not has_own_end:
            pieces.append(rest.partition(";")[2] if rest.lstrip().startswith(";") else rest)
        old, lines = self.module.text[start:end], [*pieces, "\n"] if pieces else []
        return self._with_comments(old, self._block(lines)) if "#" in old else self._written(lines)

    def transformed(self) -> str:
        assert self.edit.change
        statement, end = self._parsed(self.current(), self.node)
        new = self.edit.change(statement, self._build)
        return self._printed([*(new if isinstance(new, list | tuple | cst.FlattenSentinel) else [new]), end])

    def header(self) -> str:
        """libcst gets the header alone, over an empty body."""
        assert self.edit.change
        indent = self._margin(self.node).indent
        statement, end = self._parsed(f"{indent}{self.current()} pass\n", self.node)
        code = self._printed([self.edit.change(statement, self._build), end])
        return code.removeprefix(indent).removesuffix(" pass\n")

    def unwrapped(self) -> str:
        start, end = layout.lines_span(self.module, self.node)
        first = self.node.body[0]
        opening = layout.above_comments(self.module, first)
        # From the line feed before it, so that what is inserted at the top of the body is inside.
        body = self._parsed(self.inner(opening - 1, end)[1:], first)
        return self._with_comments(self.module.text[start:opening], body)

    def _with_comments(self, old: str, body: list[Any]) -> str:
        """Comments of the old code that the new has lost go above it."""
        code = self._printed(body)
        if lost := [comment for comment in layout.comments_in(old) if comment not in code]:
            lines = [cst.EmptyLine(comment=cst.Comment(comment)) for comment in lost]
            first = body[0].with_changes(leading_lines=[*lines, *body[0].leading_lines])
            return self._printed([first, *body[1:]])
        return code

    def _written(self, pieces: Sequence[Piece]) -> str:
        if all(isinstance(piece, str) for piece in pieces):
            return templates.printed("".join(map(str, pieces)), self._margin(self.node))
        return self._printed(self._block(pieces))

    def _margin(self, node: ast.AST) -> Margin:
        return margin_of(self.module, self.module.statement_of(node))

    def _parsed(self, lines: str, statement: ast.stmt) -> list[Any]:
        margin = self._margin(statement)
        body = concrete.statements(lines, margin)
        if lines.count("\n") > 1:
            self._round_trips.append((lines, concrete.lines_of(body, margin)))
        return body

    def _printed(self, body: Sequence[Any]) -> str:
        return concrete.with_dropped_bytes(
            concrete.lines_of(body, self._margin(self.node)), self._round_trips
        )

    # Pieces

    def _build(self, code: Code) -> cst.BaseExpression:
        return self._filled([code] if isinstance(code, str | ast.AST) else code)

    def _filled(self, pieces: Sequence[Piece]) -> cst.BaseExpression:
        code, fillings = self._template(pieces, movable=False)
        tree: cst.BaseExpression = templates.expression(code).filled(fillings)[0]
        return tree

    def _block(self, pieces: Sequence[Piece]) -> list[Any]:
        code, fillings = self._template(pieces, movable=True)
        return templates.statements(code).filled(fillings)

    def _template(self, pieces: Sequence[Piece], movable: bool) -> tuple[str, list[templates.Filling]]:
        """The code with a hole for each expression and statement, and what fills the holes."""
        code = ""
        fillings: list[templates.Filling] = []
        for piece in pieces:
            for part in self._parts(piece, movable):
                if isinstance(part, str):
                    code += part
                else:
                    code += templates.hole(len(fillings))
                    fillings.append(part)
        return code, fillings

    def _parts(self, piece: Piece, movable: bool) -> Iterator[str | templates.Filling]:
        if isinstance(piece, str):
            yield piece
            return
        node = self.twins.get(piece, piece)
        if isinstance(node, ast.stmt):
            lines = self.current() if node is self.node else self.inner(*layout.lines_span(self.module, node))
            yield self._parsed(lines, node)[:-1]
            return
        code = self.current() if node is self.node else self.inner(*self.module.span(node))
        if isinstance(node, ast.keyword) and node.arg and code.startswith(f"{node.arg}="):
            yield f"{node.arg}="
            code = code.removeprefix(f"{node.arg}=")
        elif not isinstance(node, ast.expr) or isinstance(node, ast.Starred | ast.Slice):
            yield code
            return
        if self.edit.kind is Kind.REPLACE and templates.is_an_operand(code):
            name = f"__tfshim_folded_{len(self._folded)}__"
            self._folded[name] = code
            yield name
        elif movable:
            yield concrete.movable_expression(code, self._margin(node))
        else:
            yield concrete.expression(code)

    def _unfolded(self, code: str) -> str:
        for name, operand in self._folded.items():
            code = code.replace(name, operand)
        return code


def margin_of(module: Module, statement: ast.stmt) -> Margin:
    return Margin(layout.indent_of(module, statement), layout.indentation_step(module))


def one_to_a_line(module: Module, mates: Sequence[ast.stmt]) -> tuple[int, int, str]:
    """The span of statements that share a line, and their code with a line for each."""
    margin, text = margin_of(module, mates[0]), module.text
    start, end = module.span(mates[0])[0], layout.line_end(text, module.span(mates[-1])[1])
    line: Any
    line, closing = concrete.statements(margin.indent + text[start:end], margin)
    lines = [
        cst.SimpleStatementLine([small.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)])
        for small in line.body
    ]
    lines[-1] = lines[-1].with_changes(trailing_whitespace=line.trailing_whitespace)
    code = concrete.lines_of([*lines, closing], margin)
    if layout.starts_line(module, mates[0]):
        return start, end, code.removeprefix(margin.indent)
    return len(text[:start].rstrip(" \t")), end, "\n" + code
