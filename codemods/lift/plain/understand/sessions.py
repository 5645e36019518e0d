"""Finds every name that holds a session or a graph, and takes those names out of the program.

Whatever is done with one, other than passing it on and running things, is left unconsumed, and so
declines the module.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from codemods.lift.plain.model import Decline, Function, Patch, Program, imported
from codemods.lift.plain.source import Source, is_in_super, parameters_of, path_of
from codemods.lift.plain.vocabulary import KERAS_SESSION, SESSIONS, tf_name
from codemods.lift.syntax import defaults_of, value_of

_CURRENT = ("get_default_session", "get_default_graph", KERAS_SESSION)
_SET_SESSION = "keras.backend.set_session"
_SWITCHES = ("disable_eager_execution", "disable_v2_behavior")
_LIBRARY_METHODS = ("__init__", "run", "save", "restore", "load", "eval")
Argument = ast.expr | ast.keyword


@dataclass(frozen=True)
class Passing:
    """The arguments of a call of one of the module's functions, by parameter."""

    function: Function
    arguments: dict[str, ast.expr]
    listed: list[ast.expr | ast.keyword]


class Sessions:
    def __init__(self, source: Source, program: Program) -> None:
        self._source = source
        self._program = program
        self.places: set[tuple[ast.AST, str]] = set()
        self.changed_functions: set[Function] = set()
        self.opened = [n for n in source.nodes if self._makes(n, SESSIONS)]
        self.graphs = [n for n in source.nodes if self._makes(n, ("Graph",))]
        self.passings = {n: p for n in source.nodes if isinstance(n, ast.Call) and (p := self._passing(n))}
        self._find_places()

    @cached_property
    def is_shared_with_keras(self) -> bool:
        """Otherwise Keras opens a session of its own, in which each variable has another value."""
        return not self.opened or any(self._makes(node, (_SET_SESSION,)) for node in self._source.nodes)

    def _makes(self, node: ast.AST | None, names: tuple[str, ...]) -> bool:
        return isinstance(node, ast.Call) and tf_name(self._source.module, node.func) in names

    def holds(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(func=ast.Attribute(value=value, attr="as_default")) | ast.Attribute(
                value, "graph"
            ) if self.holds(value):
                return True
            case ast.BoolOp(values=values):
                return any(map(self.holds, values))
            case ast.Attribute(attr=attribute) if not path_of(node):
                return any(path == f"self.{attribute}" for _, path in self.places)
        return self._makes(node, (*SESSIONS, "Graph", *_CURRENT)) or self._source.place(node) in self.places

    def _find_places(self) -> None:
        count = -1
        while count != len(self.places):
            count = len(self.places)
            for node in self._source.nodes:
                for target, value in _assignments(node):
                    if self.holds(value):
                        if (place := self._source.place(target)) is None:
                            raise Decline("a session is kept in a container", target)
                        self.places.add(place)
            for passing in self.passings.values():
                self.places |= {(passing.function, p) for p, a in passing.arguments.items() if self.holds(a)}

    def _passing(self, call: ast.Call) -> Passing | None:
        callee, positional, keywords = call.func, call.args, call.keywords
        listed = self._source.arguments(call)
        if self._source.module.resolve(callee) == "threading.Thread":
            given = {keyword.arg: keyword.value for keyword in keywords}
            if "target" not in given or not isinstance(packed := given.get("args"), ast.Tuple | ast.List):
                return None
            callee, positional, keywords, listed = given["target"], packed.elts, [], list(packed.elts)
        function = self._function(callee)
        if function is None or any(isinstance(argument, ast.Starred) for argument in positional):
            return None
        names = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
        if isinstance(self._source.parent(function), ast.ClassDef):
            if function.decorator_list:
                return None
            names = names[1:]
        arguments = dict(zip(names, positional, strict=False)) | {k.arg: k.value for k in keywords if k.arg}
        return Passing(function, arguments, listed)

    def _function(self, callee: ast.expr) -> Function | None:
        found = self._source.definition(callee)
        if isinstance(found, ast.ClassDef):
            return next(iter(self._source.methods_named("__init__", found)), None)
        if found is None and isinstance(callee, ast.Attribute) and not self._source.module.resolve(callee):
            methods = self._source.methods_named(callee.attr)
            return methods[0] if len(methods) == 1 and self._is_ours(callee) else None
        return found

    def _is_ours(self, callee: ast.Attribute) -> bool:
        """Sessions, Savers and variables have methods too, whose names a class may also use."""
        if callee.attr not in _LIBRARY_METHODS:
            return True
        made = [getattr(value, "func", callee) for value in self._source.assigned_to(callee.value)]
        return bool(made) and all(isinstance(self._source.definition(each), ast.ClassDef) for each in made)

    def remove(self) -> None:
        """Drop the statements, parameters and arguments that only hand a session around."""
        for call in self.opened:
            if isinstance(call, ast.Call) and (call.args or any(k.arg == "target" for k in call.keywords)):
                raise Decline("the session runs on a server", call)
        for node in self._source.nodes:
            if isinstance(node, ast.stmt) and self._is_housekeeping(node):
                self._program.replaced.add(node)
                self._program.consume(node)
            elif isinstance(node, ast.Assign):
                self._drop_from_tuple(node)
            elif isinstance(node, ast.With):
                self._drop_items(node)
            elif isinstance(node, ast.Call) and self._makes(node, ("summary.FileWriter",)):
                self._rewrite_writer(node)
            elif self._makes(node, (KERAS_SESSION,)) and not self.is_shared_with_keras:
                raise Decline("Keras has a session of its own", node)
        for function in self._source.functions:
            if dropped := [p for p in parameters_of(function) if (function, p.arg) in self.places]:
                self._drop_parameters(function, dropped)

    def _drop_from_tuple(self, statement: ast.Assign) -> None:
        pairs = _assignments(statement)
        kept = [pair for pair in pairs if not self.holds(pair[1])]
        if len(pairs) > len(kept):
            for node in (node for pair in pairs if pair not in kept for node in pair):
                self._program.consume(node)
            sides: list[list[str | range]] = [
                [piece for node in side for piece in (", ", self._source.span(node))]
                for side in zip(*kept, strict=True)
            ]
            if any(node.lineno != statement.end_lineno for pair in kept for node in pair):
                raise Decline("a session is assigned together with other values", statement)
            self._program.patches.append(
                self._source.replacing(statement, *sides[0][1:], " = ", *sides[1][1:])
            )

    def _drop_items(self, statement: ast.With) -> None:
        gone = {number for number, item in enumerate(statement.items) if self.holds(item.context_expr)}
        for number in gone:
            self._program.consume(statement.items[number])
        if len(gone) == len(statement.items):
            self._program.unwrapped.add(statement)
        elif gone:
            span = self._source.span
            items = [
                range(span(item.context_expr).start, span(item.optional_vars or item.context_expr).stop)
                for item in statement.items
            ]
            self._program.patches += self._source.cuts(items, gone)

    def _is_housekeeping(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign(targets=[target], value=ast.Constant(value=None)):
                return self.holds(target)
            case ast.Assign() if pairs := _assignments(statement):
                return all(self.holds(value) for _, value in pairs)
            case ast.Expr(value=ast.Call(func=ast.Attribute(value, "close" | "finalize"))) if self.holds(
                value
            ):
                return True
            case ast.Expr(value=value):
                return self._makes(value, (_SET_SESSION, "InteractiveSession", *_SWITCHES))
        return False

    def _rewrite_writer(self, call: ast.Call) -> None:
        self._program.consume(call.func)
        self._program.patches.append(
            self._source.replacing(call.func, imported("tfshim.eager.summary.FileWriter"))
        )
        listed = self._source.arguments(call)
        graphs = [a for a in listed if self.holds(value_of(a))]
        if len(listed) - len(graphs) > 1 and len(call.args) > 1:
            raise Decline("a FileWriter has settings by position", call)
        self.drop_arguments(listed, graphs)

    def drop_arguments(self, listed: Sequence[Argument], gone: Sequence[Argument]) -> None:
        spans = [self._source.span(node) for node in listed]
        self._program.patches += self._source.cuts(spans, {listed.index(argument) for argument in gone})
        for argument in gone:
            self._program.consume(argument)
        # `(index, sess)` must stay a tuple.
        if (
            gone
            and len(listed) == len(gone) + 1
            and isinstance(parent := self._source.parent(gone[0]), ast.Tuple)
        ):
            end = self._source.span(parent).stop - 1
            if not self._source.text[:end].rstrip().endswith(","):
                self._program.patches.append(Patch(end, end, (",",)))

    def _is_a_savers(self, method: ast.Attribute) -> bool:
        values = self._source.assigned_to(method.value)
        return bool(values) and all(self._makes(value, ("train.Saver",)) for value in values)

    def callers_of(self, function: Function) -> list[Passing]:
        owner = self._source.parent(function)
        named = owner if function.name == "__init__" and isinstance(owner, ast.ClassDef) else function
        passings = [passing for passing in self.passings.values() if passing.function is function]
        references = [
            node
            for node in self._source.references(named)
            if not is_in_super(self._source, node)
            if not isinstance(node, ast.Attribute) or path_of(node) or not self._is_a_savers(node)
        ]
        if len(passings) != len(references):
            raise Decline(f"not every caller of {named.name} is known", function)
        return passings

    def _drop_parameters(self, function: Function, parameters: list[ast.arg]) -> None:
        for passing in self.callers_of(function):
            given = [passing.arguments[p.arg] for p in parameters if p.arg in passing.arguments]
            if not all(map(self.holds, given)):
                raise Decline("something other than a session is passed as one", given[0])
            gone = [each for each in passing.listed if each in given or getattr(each, "value", None) in given]
            self.drop_arguments(passing.listed, gone)
        if not set(parameters) <= set(function.args.args):
            raise Decline("a session is no ordinary parameter", function)
        defaults = defaults_of(function.args)
        span = self._source.span
        ordered = sorted(parameters_of(function), key=lambda parameter: span(parameter).start)
        spans = [range(span(p).start, span(defaults.get(p) or p).stop) for p in ordered]
        self._program.patches += self._source.cuts(spans, set(map(ordered.index, parameters)))
        for parameter in parameters:
            self._program.consume(parameter)
        self.changed_functions.add(function)


def _assignments(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    """Each target with its value."""
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            plain = not any(isinstance(each, ast.Starred) for each in (*targets, *values))
            return list(zip(targets, values, strict=True)) if plain and len(targets) == len(values) else []
        case ast.Assign(targets=[target], value=value) | ast.withitem(value, ast.expr() as target):
            return [(target, value)]
    return []
