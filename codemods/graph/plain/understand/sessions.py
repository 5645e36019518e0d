"""Finds every name that holds a session or a graph, and takes those names out of the program.

Whatever is done with one, other than passing it on and running things, is left unconsumed, and so
declines the module.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass

from codemods.graph.plain.model import Decline, Function, Patch, Program, imported
from codemods.graph.plain.source import Source, parameters_of, path_of
from codemods.graph.plain.vocabulary import SESSIONS, tf_name

_CURRENT = ("get_default_session", "get_default_graph")


@dataclass(frozen=True)
class _Passing:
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
        self._passings = {n: p for n in source.nodes if isinstance(n, ast.Call) and (p := self._passing(n))}
        self._find_places()

    def _makes(self, node: ast.AST, names: tuple[str, ...]) -> bool:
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
                match node:
                    case ast.Assign(targets=[target], value=value) | ast.withitem(value, target) if (
                        target and self.holds(value)
                    ):
                        if (place := self._source.place(target)) is None:
                            raise Decline("a session is kept in a container", target)
                        self.places.add(place)
            for passing in self._passings.values():
                self.places |= {(passing.function, p) for p, a in passing.arguments.items() if self.holds(a)}

    def _passing(self, call: ast.Call) -> _Passing | None:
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
        return _Passing(function, arguments, listed)

    def _function(self, callee: ast.expr) -> Function | None:
        found = self._source.definition(callee)
        if isinstance(found, ast.ClassDef):
            return next((f for f in self._source.methods_named("__init__") if f in found.body), None)
        if found is None and isinstance(callee, ast.Attribute) and not self._source.module.resolve(callee):
            methods = self._source.methods_named(callee.attr)
            return methods[0] if len(methods) == 1 and callee.attr not in ("run", "save", "restore") else None
        return found

    def remove(self) -> None:
        """Drop the statements, parameters and arguments that only hand a session around."""
        for call in self.opened:
            if isinstance(call, ast.Call) and (call.args or any(k.arg == "target" for k in call.keywords)):
                raise Decline("the session runs on a server", call)
        for node in self._source.nodes:
            if isinstance(node, ast.stmt) and self._is_housekeeping(node):
                self._program.replaced.add(node)
                self._program.consume(node)
            elif isinstance(node, ast.With) and all(self.holds(item.context_expr) for item in node.items):
                self._program.unwrapped.add(node)
                for item in node.items:
                    self._program.consume(item)
            elif isinstance(node, ast.Call) and self._makes(node, ("summary.FileWriter",)):
                self._rewrite_writer(node)
        for function in self._source.functions:
            dropped = [p for p in parameters_of(function) if (function, p.arg) in self.places]
            if len(dropped) > 1:
                raise Decline("a function takes several sessions or graphs", function)
            if dropped:
                self._drop_parameter(function, dropped[0])

    def _is_housekeeping(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign(targets=[target], value=ast.Constant(value=None)):
                return self.holds(target)
            case ast.Assign(targets=[_], value=value):
                return self.holds(value)
            case ast.Expr(value=ast.Call(func=ast.Attribute(value, "close" | "finalize"))) if self.holds(
                value
            ):
                return True
            case ast.Expr(value=value):
                return self._makes(value, ("keras.backend.set_session", "InteractiveSession"))
        return False

    def _rewrite_writer(self, call: ast.Call) -> None:
        self._program.consume(call.func)
        self._program.patches.append(
            self._source.replacing(call.func, imported("tfshim.eager.summary.FileWriter"))
        )
        listed = self._source.arguments(call)
        graphs = [a for a in listed if self.holds(a.value if isinstance(a, ast.keyword) else a)]
        if len(listed) - len(graphs) > 1 and len(call.args) > 1:
            raise Decline("a FileWriter has settings by position", call)
        for argument in graphs:
            self.drop_argument(listed, argument)

    def drop_argument(self, listed: list[ast.expr | ast.keyword], argument: ast.expr | ast.keyword) -> None:
        cut = self._source.without([self._source.span(node) for node in listed], listed.index(argument))
        # `(index, sess)` must stay a tuple.
        lone = len(listed) == 2 and isinstance(self._source.parent(argument), ast.Tuple)
        self._program.consume(argument)
        self._program.patches.append(Patch(cut.start, cut.stop))
        if lone and (parent := self._source.parent(argument)) and isinstance(parent, ast.Tuple):
            end = self._source.span(parent).stop - 1
            if not self._source.text[:end].rstrip().endswith(","):
                self._program.patches.append(Patch(end, end, (",",)))

    def _drop_parameter(self, function: Function, parameter: ast.arg) -> None:
        owner = self._source.parent(function)
        named = owner if function.name == "__init__" and isinstance(owner, ast.ClassDef) else function
        passings = [passing for passing in self._passings.values() if passing.function is function]
        if len(passings) != len(self._source.references(named)):
            raise Decline(f"not every caller of {named.name} is known", function)
        for passing in passings:
            if (argument := passing.arguments.get(parameter.arg)) is not None:
                if not self.holds(argument):
                    raise Decline("something other than a session is passed as one", argument)
                keyword = self._source.parent(argument)
                self.drop_argument(passing.listed, keyword if isinstance(keyword, ast.keyword) else argument)
        if parameter not in function.args.args:
            raise Decline("a session is no ordinary parameter", function)
        defaults = dict(zip(reversed(function.args.args), reversed(function.args.defaults), strict=False))
        spans = [
            range(self._source.span(p).start, self._source.span(defaults.get(p) or p).stop)
            for p in sorted(parameters_of(function), key=lambda p: self._source.span(p).start)
        ]
        cut = self._source.without(
            spans, len(function.args.posonlyargs) + function.args.args.index(parameter)
        )
        self._program.patches.append(Patch(cut.start, cut.stop))
        self._program.consume(parameter)
        self.changed_functions.add(function)
