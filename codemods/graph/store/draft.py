"""The last stage, emit: collects what the others decide about a module, and writes its new text."""

import ast
import bisect
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from codemods.engine import Module, layout
from codemods.graph.store.syntax import blocks_of, end_position, is_elif, position

STORE = "tfshim.eager.store"
LINE_LENGTH = 120
# Text, a node (its source, with the changes inside it), or text that is only known at the end.
Piece = str | ast.AST | Callable[[], str]
_OPERANDS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.List, ast.Dict, ast.ListComp, ast.Constant)


@dataclass(eq=False)
class Builder:
    """Statements that move into a function of their inputs, which `store.trace` calls on the spot."""

    statements: list[ast.stmt]
    hoisted: list[ast.stmt]
    name: str = ""
    # Each parameter with the expression that it is given.
    inputs: dict[str, str] = field(default_factory=dict)
    results: list[str] = field(default_factory=list)
    # The names that it shares with the scope around it, by keyword; and those that must be bound there first.
    shared: dict[str, list[str]] = field(default_factory=dict)
    unbound: list[str] = field(default_factory=list)
    # The lines that follow the call.
    sequel: list[Sequence[Piece]] = field(default_factory=list)

    def holds(self, node: ast.AST) -> bool:
        return position(self.statements[0]) <= position(node) and end_position(node) <= end_position(
            self.statements[-1]
        )

    def always_runs(self, module: Module, statement: ast.stmt) -> bool:
        """Whether it gets to its end, and has then run one of the statements inside it exactly once."""
        around = [
            each for each in module.ancestors(statement) if isinstance(each, ast.stmt) and self.holds(each)
        ]
        return all(isinstance(each, ast.With) for each in around) and not isinstance(
            self.statements[-1], ast.Return
        )


class Draft:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.deleted: set[ast.stmt] = set()
        self.unwrapped: set[ast.stmt] = set()
        self.before: dict[ast.stmt, list[Sequence[Piece]]] = defaultdict(list)
        self.after: dict[ast.stmt, list[Sequence[Piece]]] = defaultdict(list)
        self.builders: list[Builder] = []
        # Expressions that are gone from their place, with all that is inside them.
        self.dropped: set[ast.AST] = set()
        # Expressions that have been wrapped in a trace of their own.
        self.traced: set[ast.AST] = set()
        # Expressions that one stage has dealt with, and that a later one would misread.
        self.settled: set[ast.AST] = set()
        # The names that new code reads, each with the statements that such code stands beside.
        self.mentions: dict[str, list[ast.stmt]] = defaultdict(list)
        self._patches: dict[tuple[int, int], list[Sequence[Piece]]] = defaultdict(list)
        self._spans: list[tuple[int, int]] = []
        self._lost_comments: dict[ast.stmt, list[ast.AST]] = defaultdict(list)

    @property
    def is_changed(self) -> bool:
        return any(
            (
                self._patches,
                self.deleted,
                self.unwrapped,
                self.builders,
                *self.before.values(),
                *self.after.values(),
            )
        )

    def store(self, name: str, at: ast.AST) -> str:
        return f"{self.module.name_for(STORE, at)}.{name}"

    def replace(self, node: ast.AST, *pieces: Piece) -> None:
        """The pieces may hold the node itself, which then stands for what it was replaced by before."""
        self._patches[self.module.span(node)].append(pieces)
        self._lost_comments[self.module.statement_of(node)].append(node)

    def replace_span(self, start: int, end: int, text: str) -> None:
        self._patches[start, end].append([text])

    def drop_items(
        self, items: Sequence[tuple[ast.AST, ast.AST]], unwanted: Callable[[ast.AST], bool]
    ) -> None:
        """Remove some of a list of arguments or parameters. Each item is given by its first and last node."""
        text = self.module.text
        spans = [(self.module.span(first)[0], self.module.span(last)[1]) for first, last in items]
        kept = [index for index, (first, _) in enumerate(items) if not unwanted(first)]
        for index, (start, end) in enumerate(spans):
            if index in kept:
                continue
            self.dropped.update(items[index])
            if kept and index < kept[-1]:
                end = spans[index + 1][0]
            elif index:
                start = spans[index - 1][1]
            if not kept and index == len(spans) - 1 and text[end:].lstrip().startswith(","):
                end = text.index(",", end) + 1
            comments = "".join(f"  {each}\n" for each in layout.comments_in(text[start:end]))
            self.replace_span(start, end, comments)

    def drop_arguments(self, call: ast.Call, unwanted: Callable[[ast.AST], bool]) -> None:
        """`unwanted` is asked about each argument's value."""
        items = sorted([*call.args, *call.keywords], key=self.module.span)
        self.drop_items(
            [(x, x) for x in items], lambda x: unwanted(x.value if isinstance(x, ast.keyword) else x)
        )

    def is_gone(self, node: ast.AST) -> bool:
        return any(
            each in self.dropped or each in self.deleted for each in (node, *self.module.ancestors(node))
        )

    def call(
        self, at: ast.AST, head: Sequence[Piece], arguments: Sequence[Sequence[Piece]], column: int = 0
    ) -> Piece:
        """A call, on one line if it fits there."""

        def write() -> str:
            indent = layout.indent_of(self.module, self.module.statement_of(at))
            callee, written = self.join(head), [self.join(each) for each in arguments]
            line = f"{callee}({', '.join(written)})"
            room = LINE_LENGTH - len(self.step(at)) * bool(self.builder_of(at))
            if not written or (column or len(indent)) + len(line.partition("\n")[0]) <= room:
                return line
            inner = indent + self.step(at)
            if len(inner + ", ".join(written)) <= room:
                return f"{callee}(\n{inner}{', '.join(written)}\n{indent})"
            return f"{callee}(\n{''.join(f'{inner}{each},{chr(10)}' for each in written)}{indent})"

        return write

    # Writing

    def text(self) -> str:
        self._spans = sorted(self._patches, key=lambda span: (span[0], -span[1]))
        self._writing: dict[tuple[int, int], int] = defaultdict(int)
        self._builder_at = {builder.statements[0]: builder for builder in self.builders}
        self._hoisted = {statement for builder in self.builders for statement in builder.hoisted}
        body = self.module.tree.body
        if not body:
            return self.module.text
        start, end = self._extent(body)
        return self.module.text[:start] + self._block(body) + self.module.text[end:]

    def join(self, pieces: Sequence[Piece]) -> str:
        return "".join(
            each if isinstance(each, str) else self._node(each) if isinstance(each, ast.AST) else each()
            for each in pieces
        )

    def _node(self, node: ast.AST) -> str:
        text = self._between(*self.module.span(node))
        is_bare = isinstance(node, ast.Tuple | ast.NamedExpr) and not _is_bracketed(text)
        return f"({text})" if is_bare else text

    def _between(self, start: int, end: int) -> str:
        parts, position = [], start
        first, last = (bisect.bisect_left(self._spans, at, key=lambda span: span[0]) for at in (start, end))
        for span in self._spans[first:last]:
            layers = self._patches[span]
            if span[0] < position or span[1] > end or self._writing[span] == len(layers):
                continue
            self._writing[span] += 1
            parts += [self.module.text[position : span[0]], self.join(layers[-self._writing[span]])]
            self._writing[span] -= 1
            position = span[1]
        return "".join([*parts, self.module.text[position:end]])

    def step(self, at: ast.AST) -> str:
        """The step of indentation that the file uses around a node."""
        outer = self.module.enclosing(self.module.statement_of(at), ast.stmt) or self._first_compound
        if outer is None:
            return "    "
        inner = layout.indent_of(self.module, blocks_of(outer)[0][0])
        return inner[len(layout.indent_of(self.module, outer)) :] or "    "

    @cached_property
    def _first_compound(self) -> ast.stmt | None:
        return next(filter(blocks_of, self.module.tree.body), None)

    def _end_of(self, statement: ast.stmt) -> int:
        """Past its comment and line feed, unless another statement follows on the line."""
        text, end = self.module.text, self.module.span(statement)[1]
        line_end = layout.line_end(text, end)
        return line_end if text[end:line_end].lstrip(" \t;")[:1] in ("", "\n", "#") else end

    def _extent(self, block: list[ast.stmt]) -> tuple[int, int]:
        if layout.starts_line(self.module, block[0]):
            return layout.above_comments(self.module, block[0]), self._end_of(block[-1])
        return self.module.span(block[0])[0], self._end_of(block[-1])

    def _is_restructured(self, block: list[ast.stmt]) -> bool:
        changes = (self.deleted, self.unwrapped, self.before, self.after, self._builder_at, self._hoisted)
        return any(statement in each for statement in block for each in changes)

    def _block(self, block: list[ast.stmt]) -> str:
        module = self.module
        position, end = self._extent(block)
        is_inline = not layout.starts_line(module, block[0])
        shares_lines = is_inline or len({each.lineno for each in block}) < len(block)
        if shares_lines and not self._is_restructured(block) and not any(map(blocks_of, block)):
            return self._between(position, end)
        indent = layout.indent_of(module, block[0])
        parts: list[str] = ["\n"] if is_inline else []
        body: list[str] = []
        builder, is_after_removal = None, False
        for statement in block:
            above = position
            if layout.starts_line(module, statement):
                above = max(position, layout.above_comments(module, statement))
            gap = module.text[position:above]
            if is_after_removal and not gap.strip():
                # The blank lines on the two sides of a removed statement should not add up.
                so_far = "".join(body if builder else parts)
                gap = gap[len(so_far) - len(so_far.rstrip("\n")) - 1 :] if so_far.strip() else ""
            if builder is None:
                parts.append(gap)
                builder, gap = self._builder_at.get(statement), ""
            code = self._statement(statement, above, indent)
            is_after_removal = not code
            (body if builder else parts).append(gap + code)
            if builder and statement is builder.statements[-1]:
                parts.append(self._builder(builder, "".join(body), indent, statement is not block[-1]))
                builder, body = None, []
            position = self._end_of(statement)
        written = "".join(parts)
        has_code = any(line.strip()[:1] not in ("", "#") for line in written.split("\n"))
        return written if has_code or block is module.tree.body else f"{written.rstrip(' ')}{indent}pass\n"

    def _comments_above(self, statement: ast.stmt, above: int) -> str:
        start = layout.line_start(self.module.text, self.module.span(statement)[0])
        return self.module.text[above:start] if layout.starts_line(self.module, statement) else ""

    def _statement(self, statement: ast.stmt, above: int, indent: str) -> str:
        def lines(added: list[Sequence[Piece]]) -> str:
            return "".join(f"{indent}{self.join(each)}\n" if each else "\n" for each in added)

        comments = "" if statement in self._hoisted else self._comments_above(statement, above)
        code = "" if statement in self._hoisted else self._code(statement, indent)
        return comments + lines(self.before.get(statement, [])) + code + lines(self.after.get(statement, []))

    def _code(self, statement: ast.stmt, indent: str) -> str:
        module = self.module
        position, end = module.span(statement)[0], self._end_of(statement)
        if statement in self.deleted:
            return "".join(f"{indent}{each}\n" for each in layout.comments_in(module.text[position:end]))
        if statement in self.unwrapped:
            (body,) = blocks_of(statement)
            header = layout.comments_in(module.text[position : self._extent(body)[0]])
            inner = layout.reindent(
                "\n" + self._block(body).lstrip("\n"), layout.indent_of(module, body[0]), indent
            )
            return "".join(f"{indent}{each}\n" for each in header) + inner[1:]
        parts = []
        for block in blocks_of(statement):
            start, stop = self._extent(block)
            if is_elif(module, block[0]):
                start = module.span(block[0])[0]
                parts += [self._between(position, start), self._code(block[0], indent)[len(indent) :]]
            else:
                head, written = self._between(position, start), self._block(block)
                parts += [head.rstrip(" ") if written.startswith("\n") else head, written]
            position = stop
        code = "".join([*parts, self._between(position, end)])
        replaced = [
            each
            for node in self._lost_comments.get(statement, ())
            for each in layout.comments_in(module.source(node))
        ]
        lost = "".join(f"{indent}{each}\n" for each in dict.fromkeys(replaced) if each not in code)
        return lost * (not is_elif(module, statement)) + indent + code + "\n" * (not code.endswith("\n"))

    def _builder(self, builder: Builder, body: str, indent: str, is_followed: bool) -> str:
        first, inner = builder.statements[0], indent + self.step(builder.statements[0])
        hoisted = ""
        for statement in builder.hoisted:
            own = layout.indent_of(self.module, statement)
            above = layout.above_comments(self.module, statement)
            code = self._comments_above(statement, above) + self._code(statement, own)
            hoisted += layout.reindent("\n" + code, own, indent)[1:]
        hoisted += "".join(f"{indent}{name} = None\n" for name in builder.unbound)
        results = ", ".join(builder.results)
        if len(indent + results) > LINE_LENGTH - 30:
            results = "(\n" + "".join(f"{inner}{name},\n" for name in builder.results) + f"{indent})"
        gives = (
            "return "
            if isinstance(builder.statements[-1], ast.Return)
            else f"{results} = "
            if results
            else ""
        )
        arguments = [[each] for each in (builder.name, *builder.inputs.values())]
        column = len(indent + gives.rpartition("\n")[2])
        call = self.join([self.call(first, [self.store("trace", first)], arguments, column)])
        head = self.join([self.call(first, [f"def {builder.name}"], [[name] for name in builder.inputs])])
        declared = "".join(f"{inner}{word} {', '.join(names)}\n" for word, names in builder.shared.items())
        body = (
            body.lstrip("\n").rstrip("\n") + "\n" + (f"{indent}return {results}\n" if builder.results else "")
        )
        body = layout.reindent("\n" + body, indent, inner)[1:]
        text, start = self.module.text, layout.above_comments(self.module, first)
        is_spaced = not hoisted and (
            start == 0
            or "tfshim:cell" in text[start - 20 : start]
            or text[start - 2 : start] == "\n\n"
            or self.module.block_of(first)[0] is first
        )
        end = self._end_of(builder.statements[-1])
        closing = "\n" * (
            is_followed and text[end : end + 1] != "\n" and "tfshim:cell" not in text[end : end + 20]
        )
        opening = hoisted + "\n" * (not is_spaced)
        sequel = "".join(f"{indent}{self.join(each)}\n" for each in builder.sequel)
        return f"{opening}{indent}{head}:\n{declared}{body}\n{indent}{gives}{call}\n{sequel}{closing}"

    def builder_of(self, node: ast.AST) -> Builder | None:
        return next((each for each in self.builders if each.holds(node)), None)


def operand(node: ast.expr) -> list[Piece]:
    return [node] if isinstance(node, _OPERANDS) else ["(", node, ")"]


def _is_bracketed(code: str) -> bool:
    listed = ast.parse(f"[{code}]", mode="eval").body
    return code.startswith("(") and isinstance(listed, ast.List) and len(listed.elts) == 1
