"""How the names of a function are spelled where its body is written out."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from typing import cast

from codemods.analysis.scopes import bound_name
from codemods.analysis.syntax import walk
from codemods.edit import layout
from codemods.engine import Module
from codemods.lift.draft import Draft
from codemods.lift.nodes import (
    defaults_of,
    is_inside,
    own_word,
    parameters,
    position,
    unused_name,
    walk_scope,
)
from codemods.lift.refusal import Refusal
from codemods.lift.separate.definitions import Definitions
from codemods.lift.separate.origins import is_path


class InlinedNames:
    def __init__(self, definitions: Definitions, drafts: Mapping[Module, Draft]) -> None:
        self.definitions = definitions
        self.program = definitions.program
        self.drafts = drafts
        self._taken: dict[ast.AST, set[str]] = {}

    def _in_use(self, call: ast.AST) -> set[str]:
        scope = self.definitions.scope_of(call)
        if scope not in self._taken:
            module = self.program.module_of(call)
            own = [
                node
                for node in walk(scope)
                if isinstance(node, ast.Name | ast.arg | ast.alias | ast.FunctionDef | ast.ClassDef)
            ]
            found = set()
            for node in own:
                name = bound_name(node) if isinstance(node, ast.alias) else own_word(node)
                bindings = module.index.lookup(name, node)
                is_inner = (
                    bool(bindings)
                    and bindings[0].scope is not scope
                    and (bindings[0].scope is not module.tree)
                    and is_inside(bindings[0].scope, scope)
                    if scope is not module.tree
                    else bool(bindings) and bindings[0].scope is not scope
                )
                if not is_inner:
                    found.add(name)
            self._taken[scope] = found
        return self._taken[scope]

    def fresh(self, call: ast.AST, wish: str) -> str:
        name = unused_name([wish], self._in_use(call))
        self._in_use(call).add(name)
        return name

    def of_locals(self, call: ast.AST, statement: ast.stmt, function: ast.FunctionDef) -> dict[str, str]:
        """A new name for each local. One that is returned takes the name that the caller gives it."""
        module = self.program.module_of(function)
        own = [name for name, scopes in module.index.bindings.items() if function in scopes]
        returns = [
            node for part in function.body for node in walk_scope(part) if isinstance(node, ast.Return)
        ]
        given: dict[str, str] = {}
        if (
            isinstance(statement, ast.Assign)
            and statement.value is call
            and len(returns) == len(statement.targets) == 1
        ):
            passed = {node.id for node in walk(call) if isinstance(node, ast.Name)}
            passed |= {
                node.id for node in walk(function) if isinstance(node, ast.Name) and node.id not in own
            }
            for target, value in paired(statement.targets[0], returns[0].value):
                is_free = isinstance(target, ast.Name) and target.id not in passed | {"_"}
                if (
                    is_free
                    and isinstance(value, ast.Name)
                    and value.id in own
                    and value.id not in given
                    and not any(
                        isinstance(b.node, ast.arg | ast.FunctionDef)
                        for b in module.index.bindings[value.id][function]
                    )
                ):
                    given[value.id] = target.id  # type: ignore[attr-defined]
        inner = {
            name
            for name, scopes in module.index.bindings.items()
            if name not in own and any(s is not module.tree and is_inside(s, function) for s in scopes)
        }
        given = {name: new for name, new in given.items() if new not in inner}
        self._in_use(call).update(inner)
        return _Lazy(given, lambda name: name if name == "_" else self.fresh(call, name))

    def bind(
        self, call: ast.AST, function: ast.FunctionDef, is_bound: bool, names: dict[str, str]
    ) -> tuple[dict[ast.AST, str], list[str]]:
        """How the function's locals are spelled, and the lines that give its parameters their values."""
        module, own = self.program.module_of(call), self.program.module_of(function)
        lines: list[str] = []
        for parameter, value in self._arguments(call, function, is_bound):
            text = layout.reindent(
                self.program.module_of(value).source(value),
                layout.indent_of(module, module.statement_of(call)),
                "",
            )
            is_default = value in set(walk(function))
            is_assigned = len(own.index.bindings[parameter.arg][function]) > 1
            is_simple = isinstance(value, ast.Constant) or (
                is_path(value) and not self._is_stored_in(value, function)
            )
            if is_default and own is not module and not isinstance(value, ast.Constant):
                text = self.drafts[own].render(value, self.of_globals(call, value, lines))
            is_receiver = any(
                isinstance(own.parent(n), ast.Attribute | ast.FormattedValue)
                for n in walk(function)
                if getattr(n, "id", "") == parameter.arg
            )
            if is_simple and not is_assigned and not (isinstance(value, ast.Constant) and is_receiver):
                names[parameter.arg] = text
            else:
                lines.append(f"{names[parameter.arg]} = {f'({text})' if chr(10) in text else text}")
        spelled: dict[ast.AST, str] = {}
        for node in (node for part in function.body for node in walk(part)):
            if isinstance(node, ast.Name) and any(
                binding.scope is function for binding in own.bindings(node)
            ):
                spelled[node] = names[node.id]
            elif (
                isinstance(node, ast.FunctionDef | ast.alias | ast.ExceptHandler)
                and own.scope_of(node) is function
            ):
                name = bound_name(node) if isinstance(node, ast.alias) else node.name
                if name and names[name] != name and not isinstance(node, ast.FunctionDef):
                    raise Refusal(call, f"its `{name}` has another meaning here: rename one of the two")
        return spelled, lines

    def _is_stored_in(self, path: ast.expr, function: ast.FunctionDef) -> bool:
        attributes = {node.attr for node in walk(path) if isinstance(node, ast.Attribute)}
        stores = (
            node
            for node in walk(function)
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        )
        return any(node.attr in attributes for node in stores)

    def _arguments(
        self, call: ast.AST, function: ast.FunctionDef, is_bound: bool
    ) -> Iterator[tuple[ast.arg, ast.expr]]:
        signature = function.args
        if isinstance(call, ast.Attribute):
            yield signature.args[0], call.value
            return
        assert isinstance(call, ast.Call)
        positional = list(call.args)
        if is_bound:
            if not isinstance(call.func, ast.Attribute) or function.name != call.func.attr:
                positional.insert(0, call.func if function.name == "__call__" else call)
            else:
                positional.insert(0, call.func.value)
        has_stars = any(isinstance(value, ast.Starred) for value in positional) or not all(
            k.arg for k in call.keywords
        )
        if has_stars or signature.vararg or signature.kwarg or call in positional:
            raise Refusal(call, "its arguments are packed: pass each by itself")
        by_name = {parameter.arg: parameter for parameter in parameters(function)}
        given = dict(zip([*signature.posonlyargs, *signature.args], positional, strict=False))
        given |= {by_name[keyword.arg]: keyword.value for keyword in call.keywords if keyword.arg in by_name}
        yield from {
            **given,
            **{p: default for p, default in defaults_of(signature).items() if p not in given},
        }.items()

    def of_globals(self, call: ast.AST, code: ast.AST, lines: list[str]) -> dict[ast.AST, str]:
        """The names that the function takes from around it have to mean the same at the call."""
        module, own = self.program.module_of(call), self.program.module_of(code)
        spelled: dict[ast.AST, str] = {}
        parts = code.body if isinstance(code, ast.FunctionDef) else [code]
        for name in (node for part in parts for node in walk(part) if isinstance(node, ast.Name)):
            bindings = own.bindings(name)
            if bindings and bindings[0].scope is not own.tree and is_inside(bindings[0].scope, code):
                continue
            there = module.index.lookup(name.id, call)
            if bindings == there:
                continue
            if own is module or not bindings or bindings[0].scope is not own.tree:
                raise Refusal(call, f"its `{name.id}` has another meaning here: rename one of the two")
            if (
                len(there) == 1
                and isinstance(there[0].node, ast.alias)
                and module.resolve(there[0].node) == own.resolve(name) is not None
            ):
                continue
            spelled[name] = self._imported(call, name, is_taken=bool(there))
        return spelled

    def _imported(self, call: ast.AST, name: ast.Name, is_taken: bool) -> str:
        """A global of the callee's module, by the way in which the caller reaches that module."""
        module, own = self.program.module_of(call), self.program.module_of(name)
        binding, callee = own.bindings(name)[0], getattr(call, "func", call)
        owner = module.definition(callee.value) if isinstance(callee, ast.Attribute) else None
        is_library = isinstance(binding.node, ast.alias) and self.definitions.staging.is_library(name)
        if isinstance(callee, ast.Attribute) and owner and owner.node is own.tree and not is_library:
            return f"{module.source(callee.value)}.{name.id}"
        statement = own.statement_of(binding.node) if is_library else self._import_from(module, own)
        if is_taken or not isinstance(statement, ast.Import | ast.ImportFrom):
            raise Refusal(
                call, f"its `{name.id}` cannot be imported here: move the function beside its caller"
            )
        alias = cast(ast.alias, binding.node) if is_library else ast.alias(name.id)
        copy = (
            ast.Import([alias])
            if isinstance(statement, ast.Import)
            else ast.ImportFrom(statement.module, [alias], statement.level)
        )
        last = [
            part
            for part in module.tree.body
            if isinstance(part, ast.Import | ast.ImportFrom) and position(part) < position(call)
        ]
        if not last:
            raise Refusal(
                call, f"its `{name.id}` cannot be imported here: move the function beside its caller"
            )
        if [ast.unparse(copy)] not in self.drafts[module].after[last[-1]]:
            self.drafts[module].after[last[-1]].append([ast.unparse(copy)])
        return name.id

    def _import_from(self, module: Module, own: Module) -> ast.stmt | None:
        imports = (part for part in module.tree.body if isinstance(part, ast.ImportFrom))
        return next(
            (part for part in imports if module.project.find(part.module or "", module, part.level) is own),
            None,
        )


class _Lazy(dict[str, str]):
    """Names are handed out when they are first needed, so that a parameter that is replaced takes none."""

    def __init__(self, given: dict[str, str], fresh: Callable[[str], str]) -> None:
        super().__init__(given)
        self._fresh = fresh

    def __missing__(self, name: str) -> str:
        self[name] = self._fresh(name)
        return self[name]


def paired(target: ast.expr, value: ast.expr | None) -> list[tuple[ast.expr, ast.expr]]:
    if isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List):
        has_stars = any(isinstance(part, ast.Starred) for part in (*target.elts, *value.elts))
        if len(target.elts) == len(value.elts) and not has_stars:
            return list(zip(target.elts, value.elts, strict=True))
    return [(target, value)] if value else []
