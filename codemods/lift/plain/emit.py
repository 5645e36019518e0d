"""The last stage: the module's new text."""

from __future__ import annotations

import ast
import re
from collections import defaultdict

from codemods.lift.plain import layout
from codemods.lift.plain.functions import block_lines, indent, slice_lines, statement_lines
from codemods.lift.plain.layout import GAP, GONE
from codemods.lift.plain.model import Body, Decline, Patch, Point, Program, Run, Slice, Step, Symbol
from codemods.lift.plain.naming import Names, is_just
from codemods.lift.plain.slicing import Sliced
from codemods.lift.plain.source import Source, margin_of
from codemods.lift.plain.wrapping import INDENT, call_text


class Emitter:
    def __init__(self, source: Source, program: Program, sliced: Sliced, names: Names) -> None:
        self._source, self._program, self._sliced, self._names = source, program, sliced, names

    def text(self) -> str:
        source, program = self._source, self._program
        patches = [
            *program.patches,
            *self._statements(),
            *map(self._unwrapped, program.unwrapped),
            *self._methods(),
        ]
        patches += [
            patch for each in self._sliced.slices for run in each.runs for patch in self._call(each, run)
        ]
        patches += [
            source.replacing(key, f'"{self._names.of[feed]}"') for key, feed in program.feed_keys.items()
        ]
        patches += [
            Patch(source.line_start(line), source.line_start(line + 1)) for line in program.moved_comments
        ]
        return layout.rewritten(source, patches, lambda symbol: self._names.spell((symbol,)))

    def _start_of(self, statement: ast.stmt) -> int:
        """Of its first line, which may be a decorator's."""
        return self._source.line_start([*getattr(statement, "decorator_list", ()), statement][0].lineno)

    def _end_of_line(self, line: int) -> int:
        return self._source.line_start(line) + len(self._source.lines[line - 1])

    def _require_own_lines(self, first: ast.stmt, last: ast.stmt | None = None) -> None:
        last = last or first
        before = self._source.text[self._start_of(first) : self._source.span(first).start]
        after = self._source.text[self._source.span(last).stop : self._end_of_line(last.end_lineno or 0)]
        if before.strip() or not re.fullmatch(r"[\s;]*(#.*)?", after):
            raise Decline("a statement shares its line", first)

    def _indented_as(self, statement: ast.stmt, lines: list[str]) -> list[str]:
        """New lines at the level of `statement`, with tabs if the file has them."""
        if self._source.has_tabs:
            lines = [re.sub(r"^\s+", lambda margin: margin[0].replace(INDENT, "\t"), line) for line in lines]
        return indent(lines, self._source.indent_of(statement))

    def _replaced_lines(self) -> list[list[ast.stmt]]:
        """The statements that go, with those that semicolons join in one list."""
        groups: list[list[ast.stmt]] = []
        for statement in sorted(self._program.replaced, key=lambda each: self._source.span(each).start):
            last = groups[-1][-1] if groups else None
            block = self._source.module.block_of(statement)
            if last and last.end_lineno == statement.lineno and block[block.index(statement) - 1] is last:
                groups[-1].append(statement)
            else:
                groups.append([statement])
        return groups

    def _statements(self) -> list[Patch]:
        lines: dict[ast.stmt, list[str]] = defaultdict(list)
        for step in self._sliced.built:
            if not step.late:
                lines[step.statement] += self._build_step(step)
        patches = []
        for point, items in self._sliced.schedule.items():
            traces = self._traces(point, items)
            if point.before:
                self._require_own_lines(point.statement)
                above = point.statement.lineno
                while (
                    self._source.lines[above - 2].lstrip().startswith("# ")
                    and above - 1 in self._source.comments
                    and "tfshim:" not in self._source.lines[above - 2]
                ):
                    above -= 1
                text = "".join(f"{line}\n" for line in self._indented_as(point.statement, traces))
                patches.append(Patch(self._source.line_start(above), self._source.line_start(above), (text,)))
            else:
                lines[point.statement] += traces
        for header in self._program.unwrapped & set(lines):
            start = self._source.line_start(header.lineno)
            text = "".join(f"{line}\n" for line in self._indented_as(header, lines[header]))
            patches.append(Patch(start, start, (text,)))
        for group in self._replaced_lines():
            self._require_own_lines(group[0], group[-1])
            written = [line for statement in group for line in lines[statement]] or [GONE]
            text = "\n".join(self._indented_as(group[0], written))
            start = self._start_of(group[0])
            patches.append(Patch(start, self._end_of_line(group[-1].end_lineno or 0), (text,)))
        return patches

    def _build_step(self, step: Step) -> list[str]:
        target = self._names.spell(step.target)
        column = len(INDENT) * (2 if step.body.owner else not isinstance(step.body.node, ast.Module))
        return statement_lines(step, f"{target} = " if target else "", self._names.spell(step.value), column)

    def _unwrapped(self, statement: ast.With) -> Patch:
        self._require_own_lines(statement.body[0] if not hasattr(statement.body[0], "body") else statement)
        last = statement.items[-1].optional_vars or statement.items[-1].context_expr
        colon = self._source.text.index(":", self._source.span(last).stop)
        return Patch(
            self._source.span(statement).start, self._source.text.index("\n", colon), (f"with {GONE}:",)
        )

    def _traces(self, point: Point, items: list[Slice | Step]) -> list[str]:
        body = items[0].body
        column = len(self._source.indent_of(point.statement))
        blocks = [block for block in self._sliced.blocks if block.point is point]
        lines = (
            self._captures(body, items)
            if body.owner
            else [line for b in blocks for line in (GAP, *block_lines(self._names, b), GAP)]
        )
        for item in items:
            if isinstance(item, Step):
                lines += self._build_step(item)
                continue
            specs = [
                f"{self._names.of[feed]}={self._names.spell((feed.spec,))}"
                for feed in item.parameters
                if feed.spec
            ]
            specs += ["jit_compile=True"] if self._source.module.project.options.jit else []
            name, traced = self._names.functions[item], self._names.traced
            if body.owner:
                lines += call_text(
                    f"self.{name} = {traced}(", [f"self.{self._names.methods[item]}", *specs], column
                ).split("\n")
            else:
                decorator = call_text(f"@{traced}(", specs, column) if specs else f"@{traced}"
                lines += [GAP, *decorator.split("\n"), *slice_lines(self._names, item), GAP]
        return lines

    def _captures(self, body: Body, items: list[Slice | Step]) -> list[str]:
        """A method cannot see the constructor's locals, so those that it needs become attributes."""
        steps = [step for item in items if isinstance(item, Slice) for step in item.steps]
        read = {symbol.hint for step in steps for symbol in step.uses if symbol.body is body}
        captures = self._names.captures.get(body, {})
        return [
            f"{path} = {name}"
            for name, path in captures.items()
            if name in read and body.copy_of(name) != path
        ]

    def _methods(self) -> list[Patch]:
        patches = []
        for body in self._program.bodies:
            if body.owner and not isinstance(body.node, ast.Module):
                blocks = [block for block in self._sliced.blocks if block.steps[0].body is body]
                slices = [
                    item
                    for items in self._sliced.schedule.values()
                    for item in items
                    if isinstance(item, Slice)
                ]
                methods = [block_lines(self._names, block) for block in blocks]
                methods += [
                    slice_lines(self._names, s)
                    for s in slices
                    if s.body is body and not any(is_just(s, b) for b in blocks)
                ]
                lines = self._indented_as(body.node, [line for method in methods for line in (GAP, *method)])
                lines += [self._source.indent_of(body.node) + GAP] * bool(lines)
                end = self._end_of_line(body.node.end_lineno or 0)
                patches.append(Patch(end, end, tuple(f"\n{line}" for line in lines)))
        return patches

    def _call(self, function: Slice, run: Run) -> list[Patch]:
        source = self._source
        callee = self._names.functions[function]
        if function.body.owner:
            callee = f"{run.receiver or 'self'}.{callee}"
        statement = source.statement_of(run.call)
        patches = [source.replacing(run.call, callee, *self._arguments(function, run, len(callee)))]
        if run.kept_targets is not None:
            targets: list[str | range] = [p for t in run.kept_targets for p in (", ", source.span(t))][1:]
            patches.append(
                Patch(
                    source.span(statement).start,
                    source.span(run.call).start,
                    (*targets, " = ") if targets else (),
                )
            )
        return patches

    def _arguments(self, function: Slice, run: Run, callee_width: int) -> list[str | Symbol | range]:
        source = self._source
        if run.whole_feed:
            return ["(**", source.span(run.whole_feed), ")"]
        fed = [(feed, node) for feed, node in run.feeds.items() if feed in function.parameters]
        in_order = [feed for feed, _ in fed] == function.parameters
        obvious = in_order and (
            len(fed) == 1 or all(ast.unparse(node) == self._names.of[feed] for feed, node in fed)
        )
        arguments = [("" if obvious else f"{self._names.of[feed]}=", source.span(node)) for feed, node in fed]
        # A value that spans lines or is a bare tuple's part keeps its meaning inside the call's parentheses.
        width = (
            run.call.col_offset + callee_width + sum(len(label) + len(span) + 2 for label, span in arguments)
        )
        commented = [source.comments.get(node.end_lineno or 0, (0, ""))[1] for _, node in fed]
        one_each = len({node.end_lineno for _, node in fed} | {run.call.end_lineno}) > len(fed)
        if len(fed) < 2 or (width <= 100 and not (one_each and any(commented))):
            return ["(", *[piece for label, span in arguments for piece in (", ", label, span)][1:], ")"]
        line = source.lines[run.call.lineno - 1]
        margin = margin_of(line)
        deeper = margin + ("\t" if source.has_tabs else INDENT)
        pieces: list[str | Symbol | range] = ["("]
        for (label, span), comment in zip(arguments, commented, strict=True):
            pieces += [f"\n{deeper}{label}", span, f",  {comment}" if comment and one_each else ","]
        return [*pieces, f"\n{margin})"]
