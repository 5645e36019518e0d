"""The modules that are lifted together, with the flow of their values and their call graph."""

import ast
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from codemods.analysis.graphs import closure
from codemods.analysis.syntax import walk
from codemods.engine import Module
from codemods.lift.nodes import owner_of, position
from codemods.lift.values.catalogue import Role, makes_variables, role_of, short_name
from codemods.lift.values.flow import Flow
from codemods.lift.values.kinds import Class, Function, Library, Session, Values, lineage

Item = TypeVar("Item")
Node = TypeVar("Node", bound=ast.AST)
_NO_NAMES: list[str] = []
_NO_FUNCTIONS: frozenset[ast.AST] = frozenset()


class Program:
    def __init__(self, modules: list[Module], flow: Flow) -> None:
        self.modules = modules
        self.flow = flow
        self._run: dict[ast.AST, frozenset[ast.AST]] = {}

    def nodes(self, *kinds: type[Node]) -> Iterator[tuple[Module, Node]]:
        return ((module, node) for module in self.modules for node in module.nodes(*kinds))

    def module_of(self, node: ast.AST) -> Module:
        return self.flow.homes[node]

    def order(self, node: ast.AST) -> tuple[object, ...]:
        """A key for sorting a set of nodes, so that the result is the same in every run."""
        return position(node), self.module_of(node).path

    def owner(self, node: ast.AST) -> ast.AST:
        return owner_of(self.module_of(node), node)

    def libraries(self, node: ast.AST) -> list[str]:
        """The dotted names of the library functions that a call may call."""
        return self._libraries.get(node, _NO_NAMES)

    @cached_property
    def _libraries(self) -> dict[ast.AST, list[str]]:
        callees = ((call, self.flow.of(call.func)) for _, call in self.nodes(ast.Call))
        return {
            call: sorted(one.dotted for one in found if isinstance(one, Library)) for call, found in callees
        }

    def role(self, node: ast.AST) -> Role | None:
        if node in self.flow.inline_placeholders:
            return Role.OPERATION
        return (
            next(filter(None, map(role_of, self._libraries[node])), None) if node in self._libraries else None
        )

    def name(self, node: ast.AST) -> str | None:
        """The short name of the TensorFlow function that a call calls."""
        return self._names.get(node)

    @cached_property
    def _names(self) -> dict[ast.AST, str | None]:
        return {
            call: next(filter(None, map(short_name, found)), None) for call, found in self._libraries.items()
        }

    def calls_with(self, *roles: Role) -> list[tuple[Module, ast.Call]]:
        return [found for role in roles for found in self._calls_by_role.get(role, ())]

    @cached_property
    def _calls_by_role(self) -> dict[Role | None, list[tuple[Module, ast.Call]]]:
        table = defaultdict(list)
        for module, call in self.nodes(ast.Call):
            table[self.role(call)].append((module, call))
        return table

    def callees(self, node: ast.AST) -> frozenset[ast.AST]:
        return self._callees.get(node, _NO_FUNCTIONS)

    @cached_property
    def _callees(self) -> dict[ast.AST, frozenset[ast.AST]]:
        return {node: frozenset(callee.node for callee in found) for node, found in self.flow.callees.items()}

    @cached_property
    def call_sites(self) -> dict[ast.AST, list[ast.AST]]:
        """For each function, the calls (and reads of a property) that may run it."""
        table = defaultdict(list)
        for node in self.flow.callees:
            for callee in self.callees(node):
                table[callee].append(node)
        return defaultdict(list, table)

    def functions_reaching(self, nodes: Iterable[ast.AST]) -> set[ast.AST]:
        """The functions that hold one of the nodes, and those that call them at any depth."""
        return set(closure(map(self.owner, nodes), self._callers))

    def _callers(self, function: ast.AST) -> Iterator[ast.AST]:
        return map(self.owner, self.call_sites.get(function, ()))

    @cached_property
    def relatives(self) -> dict[ast.AST, list[ast.ClassDef]]:
        """For each class: itself, its bases, its subclasses and their bases."""
        table: dict[ast.AST, dict[ast.ClassDef, None]] = defaultdict(dict)
        for module, cls in self.nodes(ast.ClassDef):
            line = dict.fromkeys(base.node for base in lineage(Class(module, cls)))
            for member in line:
                table[member].update(line)
        return {cls: list(found) for cls, found in table.items()}

    def makes_variables(self, nodes: Iterable[ast.AST]) -> bool:
        return any(makes_variables(dotted) for node in nodes for dotted in self.libraries(node))

    def calls_leading_to(self, call: ast.AST) -> list[ast.AST]:
        """A call, and the calls of the functions that reach it."""
        callers = (
            site for outer in self.functions_reaching([call]) for site in self.call_sites.get(outer, ())
        )
        return [call, *sorted(callers, key=self.order)]

    def run_by(self, statements: Iterable[ast.AST]) -> list[ast.AST]:
        """Every node of the statements, and of the functions that they call or hand on at any depth."""
        found = [node for statement in statements for node in walk(statement)]
        seen: set[ast.AST] = set()
        for node in found:
            for function in self.functions_run(node):
                if function not in seen:
                    seen.add(function)
                    found += walk(function)
        return [node for node in found if hasattr(node, "lineno")]

    def functions_run(self, node: ast.AST) -> frozenset[ast.AST]:
        """Those that a node calls, or names so that another may call them."""
        if (found := self._run.get(node)) is None:
            handed = [value.node for value in self.flow.of(node) if type(value) is Function]
            found = self._run[node] = self.callees(node).union(handed) if handed else self.callees(node)
        return found


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Hashable, list[Item]]:
    """The items by their key, in their order. A key that none has gives an empty list."""
    table = defaultdict(list)
    for item in items:
        table[key(item)].append(item)
    return table


def sessions_in(values: Values) -> list[Session]:
    return [value for value in values if isinstance(value, Session)]
