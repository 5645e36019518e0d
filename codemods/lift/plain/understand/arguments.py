"""A call with its arguments evaluated, and ways to read them as TF1's signature did."""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from typing import TypeVar

from codemods.lift.plain.model import Code, Decline
from codemods.lift.plain.source import Source, margin_of
from codemods.lift.plain.understand.values import Value
from codemods.lift.syntax import value_of

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    node: ast.Call
    name: str  # of the TensorFlow function or method
    values: dict[ast.expr, Value]

    def bind(self, signature: str, unsupported: str = "") -> Arguments:
        """Match the arguments to the parameters of `signature`. One that is not listed declines."""
        names = signature.split()
        positional = self.node.args
        if len(positional) > len(names) or any(isinstance(node, ast.Starred) for node in positional):
            raise Decline(f"the arguments of {self.name} are not understood", self.node)
        nodes: dict[str, ast.expr | ast.keyword] = dict(zip(names, positional, strict=False))
        for keyword in self.node.keywords:
            if keyword.arg is None or keyword.arg not in names:
                raise Decline(f"{self.name} is given {keyword.arg or '**'}", self.node)
            nodes[keyword.arg] = keyword
        arguments = Arguments(self, nodes)
        if given := [name for name in unsupported.split() if arguments.get(name)]:
            raise Decline(f"{self.name} is given {given[0]}", self.node)
        return arguments


@dataclass(frozen=True)
class Arguments:
    call: Call
    nodes: dict[str, ast.expr | ast.keyword]

    def get(self, name: str) -> Value | None:
        """The argument, unless it is missing or None."""
        node = self.nodes.get(name)
        if node is None:
            return None
        value = self.call.values[value_of(node)]
        return None if value.firm and value.const is None else value

    def __getitem__(self, name: str) -> Value:
        if (value := self.get(name)) is None:
            raise Decline(f"{self.call.name} has no {name}", self.call.node)
        return value

    def constant(self, name: str, kind: type[T]) -> T | None:
        """An argument that has to be known from the source."""
        if (value := self.get(name)) is None:
            return None
        if not isinstance(value.const, kind) or not (value.firm or kind is str):
            raise Decline(
                f"the {name} of {self.call.name} is known only when the program runs", self.call.node
            )
        return value.const

    def scope(self, name: str) -> str | None:
        """The name of a scope, in which `{parameter}` stands for what a caller will pass."""
        value = self.get(name)
        return value.field if value and value.field else self.constant(name, str)

    def flag(self, name: str, default: bool) -> bool | None:
        """A switch, or None if only the running program knows it."""
        value = self.get(name)
        return default if value is None else bool(value.const) if value.firm and value.items is None else None

    def rewritten(self, source: Source, callee: Code, dropped: str = "", added: Code = ()) -> Code:
        """The call under another callee, less some arguments and with others, in the user's layout."""
        node = self.call.node
        listed = source.arguments(node)
        gone = [self.nodes[name] for name in dropped.split() if name in self.nodes]
        kept = [argument for argument in listed if argument not in gone]
        if not kept:
            return (*callee, "(", *added, ")")
        spans = [source.span(argument) for argument in listed]
        parts = [(source.span(node.func), callee)]
        last = listed.index(kept[-1])
        for index, argument in enumerate(listed[: last + 1]):
            inner = value_of(argument)
            if argument in gone:
                parts.append((source.without(spans, index), ()))
            else:
                parts.append((source.span(inner), self.call.values[inner].code))
        end = source.span(node).stop - 1
        tail = source.text[spans[last].stop : end]
        if (
            ")"
            in source.text[
                spans[last].stop : spans[last + 1].start if kept[-1] is not listed[-1] else end
            ].partition("#")[0]
        ):
            raise Decline("an argument is in parentheses of its own", node)
        parts.append((range(spans[last].stop, end), self._ending(source, kept[-1], tail, added)))
        return source.code(node, parts)

    def _ending(self, source: Source, last: ast.expr | ast.keyword, tail: str, added: Code) -> Code:
        """What follows the last argument that is kept: its comment, `added`, and the closing line."""
        margin = len(source.indent_of(source.statement_of(self.call.node)))
        line = source.lines[last.lineno - 1]
        _, comment = source.comments.get(last.end_lineno or 0, (0, "")) if "\n" in tail else (0, "")
        comment = f"  {comment}" if comment else ""
        closing = tail.rpartition("\n")[2]
        hanging = "\n" in tail and not closing.strip()
        indent = "\n" + " " * max(len(margin_of(line)) - margin, 4)
        if hanging and (comment or not line[: last.col_offset].strip()):
            return (f",{comment}", *((indent, *added, ",") if added else ()), "\n" + closing[margin:])
        return (*((", ", *added) if added else ()), "\n" + closing[margin:] if hanging else "")

    def with_values(self, **values: Value) -> Arguments:
        changed = dict(self.call.values)
        for name, value in values.items():
            node = self.nodes[name]
            changed[value_of(node)] = value
        return Arguments(replace(self.call, values=changed), self.nodes)
