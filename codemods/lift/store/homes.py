"""Finds the place in the building code where the function for a run can be made once.

That needs a statement after which everything that the run names exists and never changes again.
"""

import ast
import bisect
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from codemods.analysis.scopes import Binding
from codemods.analysis.syntax import is_unset
from codemods.engine import Module
from codemods.lift.nodes import (
    LOOPS,
    Path,
    end_position,
    is_elif,
    is_inside,
    is_self,
    owner_of,
    parameters,
    position,
    targets_of,
    walk_scope,
)
from codemods.lift.sessions.frequency import runs_once_per_object
from codemods.lift.sessions.runs import Run
from codemods.lift.store.binding import bound_before, is_bound_before, surely_bound
from codemods.lift.values.classes import lineage
from codemods.lift.values.heap import ANY_ATTRIBUTE, boxes, union
from codemods.lift.values.kinds import Instance, Kind, Values
from codemods.lift.values.program import Program


@dataclass(frozen=True)
class Home:
    """The function is made after `anchor`. If it belongs to an object, the run calls that `owner`."""

    module: Module
    anchor: ast.stmt
    # Names must be distinct within this class or module.
    namespace: ast.AST
    owner: Path = ()
    self_name: str = ""

    def spelled(self, path: Path) -> Path:
        if self.owner and path[: len(self.owner)] == self.owner:
            return (self.self_name, *path[len(self.owner) :])
        return path


def find_home(program: Program, run: Run, paths: list[Path]) -> Home | None:
    finder = _Finder(program, run)
    return finder.in_an_object(paths) or finder.in_a_scope(paths)


class _Finder:
    def __init__(self, program: Program, run: Run) -> None:
        self.program = program
        self.heap = program.flow.heap
        self.run = run
        self.module = run.module

    def _values(self, path: Path) -> Values:
        bindings = self.module.index.lookup(path[0], self.run.call)
        values = self.heap.read((bindings[0].scope, path[0])) if bindings else frozenset()
        for step in path[1:]:
            held = union(self.heap.read((each, step[1:])) for each in values if isinstance(each, Instance))
            values = held | self.heap.items(values, ast.literal_eval(step[1:-1]) if step[0] == "[" else None)
        return values

    def _instances(self, path: Path) -> list[Instance]:
        values = self._values(path) - {Kind.DATA}
        instances = [each for each in values if isinstance(each, Instance)]
        return instances if len(instances) == len(values) else []

    def _stores(self, instances: list[Instance], name: str) -> list[ast.Attribute]:
        """Where an attribute is given its value. Setting it to None beforehand does not count."""
        stores = self.program.flow.attribute_stores
        found = {target for each in (*instances, None) for target in stores.get((each, name), ())}
        return [each for each in sorted(found, key=position) if not self._sets_none(each)]

    def _sets_none(self, target: ast.AST) -> bool:
        statement = self.program.module_of(target).statement_of(target)
        return isinstance(statement, ast.Assign) and is_unset(statement.value)

    def _reaches_run(self, statement: ast.stmt) -> bool:
        callers = self.program.functions_reaching([self.run.call])
        return any(
            each is self.run.call or self.program.callees(each) & callers for each in walk_scope(statement)
        )

    # Attributes of one object

    def in_an_object(self, paths: list[Path]) -> Home | None:
        own = [path for path in paths if len(path) > 1]
        for length in range(min(map(len, own), default=0) - 1, 0, -1):
            owner = own[0][:length]
            if all(path[:length] == owner and path[length][0] == "." for path in own) and self._instances(
                owner
            ):
                return self._in_the_class_of(owner, own, [path[0] for path in paths if len(path) == 1])
        return None

    def _in_the_class_of(self, owner: Path, paths: list[Path], globals_used: list[str]) -> Home | None:
        instances = self._instances(owner)
        if any(self.heap.read((each, ANY_ATTRIBUTE)) for each in instances):
            return None  # `setattr` may replace any of them
        stores = {path[len(owner)][1:]: self._stores(instances, path[len(owner)][1:]) for path in paths}
        methods = {name: {self._method_storing(each) for each in some} for name, some in stores.items()}
        if any(len(each) != 1 or None in each for each in methods.values()):
            return None
        candidates = dict.fromkeys(method for each in methods.values() for method in each if method)
        for method in candidates:
            module = self.program.module_of(method)
            here = {name: some for name, some in stores.items() if methods[name] == {method}}
            needed = set(stores) - self._assigned_on_entry(method, instances)
            anchor = _anchor(module, here, functools.partial(self._has_attributes, needed), self._reaches_run)
            if anchor is None or not all(self._is_settled(path, len(owner) + 1, anchor) for path in paths):
                continue
            if not all(self._is_done_by(other, anchor) for other in candidates if other is not method):
                continue
            if all(self._is_global_for(name, module, anchor) for name in globals_used):
                return Home(
                    module, anchor, lineage(instances[0].of)[-1].node, owner, parameters(method)[0].arg
                )
        return None

    def _method_storing(self, target: ast.Attribute) -> ast.FunctionDef | None:
        module = self.program.module_of(target)
        method = module.scope_of(target)
        if isinstance(method, ast.FunctionDef) and isinstance(module.parent(method), ast.ClassDef):
            return method if is_self(method, target.value) else None
        return None

    def _runs_once(self, method: ast.FunctionDef) -> bool:
        sites = self.program.call_sites.get(method, ())
        return method.name == "__init__" or (len(sites) == 1 and runs_once_per_object(self.program, method))

    def _is_done_by(self, method: ast.FunctionDef, anchor: ast.stmt) -> bool:
        """Whether a method has assigned its attributes for the last time when the anchor is through."""
        sites, scope = self.program.call_sites.get(method, ()), self.program.owner(anchor)
        is_earlier = all(
            self.program.owner(s) is scope and end_position(s) <= end_position(anchor) for s in sites
        )
        return is_earlier and bool(sites) or self._runs_once(method)

    def _attributes_bound(self, statement: ast.stmt, depth: int = 0) -> set[str]:
        """The attributes of `self` that a statement surely assigns, itself or in a method that it calls."""
        method = self.program.owner(statement)
        targets = [each for each in targets_of(statement) if isinstance(each, ast.Attribute)]
        found = {each.attr for each in targets if is_self(method, each.value) and not self._sets_none(each)}
        call = getattr(statement, "value", None)
        if (
            depth < 4
            and isinstance(call, ast.Call)
            and _is_on_self(method, call)
            and self.program.callees(call)
        ):
            bodies = [each.body for each in self.program.callees(call) if isinstance(each, ast.FunctionDef)]
            bound = [surely_bound(body, lambda s: self._attributes_bound(s, depth + 1)) for body in bodies]
            found |= set.intersection(*bound) if bound else set()
        return found

    def _has_attributes(self, needed: set[str], statement: ast.stmt) -> bool:
        before = bound_before(self.program.module_of(statement), statement, self._attributes_bound)
        return needed <= before | surely_bound([statement], self._attributes_bound)

    def _assigned_on_entry(self, method: ast.FunctionDef, instances: list[Instance]) -> set[str]:
        if method.name == "__init__":
            return set()
        found = []
        # With no call in sight, the method stands for one from outside.
        for site in self.program.call_sites.get(method) or [method]:
            caller = self.program.owner(site)
            if (
                isinstance(site, ast.Call)
                and isinstance(caller, ast.FunctionDef)
                and _is_on_self(caller, site)
            ):
                there = self.program.module_of(site)
                found.append(bound_before(there, there.statement_of(site), self._attributes_bound))
            else:
                found.append(self._assigned_by_constructor(instances))
        return set.intersection(*found)

    def _assigned_by_constructor(self, instances: list[Instance]) -> set[str]:
        found = []
        for instance in instances:
            bodies = (each for cls in lineage(instance.of) for each in cls.node.body)
            init = next(
                (each for each in bodies if isinstance(each, ast.FunctionDef) and each.name == "__init__"),
                None,
            )
            found.append(surely_bound(init.body, self._attributes_bound) if init else set())
        return set.intersection(*found)

    def _is_settled(self, path: Path, start: int, anchor: ast.stmt) -> bool:
        """Whether all that lies along a path from `start` on exists at the anchor, and stays as it is."""
        for length in range(start, len(path)):
            if path[length][0] == ".":
                instances, name = self._instances(path[:length]), path[length][1:]
                methods = {self._method_storing(each) for each in self._stores(instances, name)}
                if not instances or name not in self._assigned_by_constructor(instances):
                    return False
                if len(methods) != 1 or not all(each and self._runs_once(each) for each in methods):
                    return False
        values = union(self._values(path[:length]) for length in range(start, len(path) + 1))
        return all(self._happens_before(change, anchor) for change in self._changes(values))

    def _changes(self, values: Values) -> list[ast.AST]:
        return [each for box in boxes(self.heap.deep(values)) for each in self.heap.mutations.get(box, ())]

    def _happens_before(self, change: ast.AST, anchor: ast.stmt) -> bool:
        module, scope = self.program.module_of(change), self.program.owner(change)
        if scope is self.program.owner(anchor):
            loop = module.enclosing(anchor, *LOOPS)
            return end_position(change) <= end_position(anchor) and not (loop and not is_inside(change, loop))
        # A helper that fills a list of its own has finished with it when it returns.
        changed = (
            change.func.value
            if isinstance(change, ast.Call) and isinstance(change.func, ast.Attribute)
            else None
        )
        sites = [box.site for box in boxes(self.program.flow.of(changed))]
        return (
            isinstance(changed, ast.Name)
            and all(self.program.owner(site) is scope for site in sites)
            and bool(sites)
        )

    def _is_global_for(self, name: str, module: Module, anchor: ast.stmt) -> bool:
        """Whether a name is a global that is bound once, and that the object's building code relies on."""
        bindings = module.index.lookup(name, anchor)
        if module is not self.module or bindings != module.index.lookup(name, self.run.call):
            return False
        if len(bindings) != 1 or bindings[0].scope is not module.tree:
            return False
        cls = module.enclosing(anchor, ast.ClassDef)
        methods = [each for each in (cls.body if cls else []) if not is_inside(self.run.call, each)]
        building = self.program.run_by(methods)
        is_used = any(isinstance(each, ast.Name) and each.id == name for each in building)
        return (is_used or position(bindings[0].node) < position(anchor)) and self._is_settled(
            (name,), 1, anchor
        )

    # Variables of one scope

    def in_a_scope(self, paths: list[Path]) -> Home | None:
        module, call = self.module, self.run.call
        bindings = {path[0]: module.index.lookup(path[0], call) for path in paths}
        scope = self._innermost_scope(list(bindings.values()))
        if scope is None:
            return None
        targets = {name: self._reaching(some) for name, some in bindings.items() if some[0].scope is scope}
        every = [each for some in targets.values() for each in some]
        if not every or not all(
            isinstance(each, ast.Name) and module.scope_of(each) is scope for each in every
        ):
            return None
        changes = self._changes(union(map(self._values, paths)))
        own_changes = [each for each in changes if self.program.owner(each) is scope]

        def has_all(statement: ast.stmt) -> bool:
            missing = set(targets) - surely_bound([statement])
            return all(is_bound_before(module, name, statement) for name in missing) and all(
                end_position(each) <= end_position(statement) for each in own_changes
            )

        anchor = _anchor(module, targets, has_all, self._reaches_run)
        if anchor is None or (owner_of(module, call) is scope and end_position(anchor) > position(call)):
            return None
        is_settled = all(self._is_settled(path, 1, anchor) for path in paths)
        return Home(module, anchor, module.tree) if is_settled else None

    def _innermost_scope(self, names: list[list[Binding]]) -> ast.AST | None:
        """The nearest function or module that binds one of the names, if the others are bound just once."""
        if not names or not all(names):
            return None
        scopes = {bindings[0].scope for bindings in names}
        scope = next(each for each in self.module.ancestors(self.run.call) if each in scopes)
        are_others_steady = all(len(bindings) == 1 for bindings in names if bindings[0].scope is not scope)
        return scope if isinstance(scope, ast.Module | ast.FunctionDef) and are_others_steady else None

    def _reaching(self, bindings: list[Binding]) -> list[ast.AST]:
        """What is assigned after the run does not reach it, unless a loop comes round again."""
        call = self.run.call
        if owner_of(self.module, call) is not bindings[0].scope:
            return [each.node for each in bindings]
        loops = [each for each in self.module.ancestors(call) if isinstance(each, LOOPS)]
        limit = end_position(loops[-1]) if loops else position(call)
        return [each.node for each in bindings if position(each.node) < limit]


def _anchor(
    module: Module,
    targets: Mapping[str, Sequence[ast.AST]],
    has_all: Callable[[ast.stmt], bool],
    reaches_run: Callable[[ast.stmt], bool],
) -> ast.stmt | None:
    """The first statement after which all targets are assigned, and which no path to the run goes round."""
    statement = module.statement_of(max((each for some in targets.values() for each in some), key=position))
    while True:
        block = module.block_of(statement)
        outermost: ast.AST = statement
        while isinstance(parent := module.parent(outermost), ast.With):
            outermost = parent
        assert isinstance(outermost, ast.stmt)
        reach = module.block_of(outermost)
        is_unconditional = isinstance(parent, ast.Module | ast.FunctionDef)
        # In a branch it will do if something that the run needs is assigned nowhere else.
        start, end = position(reach[0]), end_position(reach[-1])
        is_needed = any(all(start <= position(each) < end for each in some) for some in targets.values())
        # In a loop, a later turn could assign one of them again and skip the rest.
        turns = [each for each in module.ancestors(statement) if isinstance(each, LOOPS)]
        is_safe = (is_unconditional or is_needed) and all(map(reaches_run, turns))
        first = bisect.bisect_left(block, position(statement), key=position)
        for candidate in itertools.islice(block, first, None) if is_safe else ():
            if _exits(candidate) or reaches_run(candidate):
                return None
            if has_all(candidate) and not is_elif(module, candidate):
                return candidate
        outer = module.parent(statement)
        if outer is None or isinstance(outer, ast.Module | ast.FunctionDef | ast.ClassDef):
            return None
        statement = module.statement_of(outer)


def _exits(statement: ast.stmt) -> bool:
    return any(isinstance(each, ast.Return | ast.Break | ast.Continue) for each in ast.walk(statement))


def _is_on_self(method: ast.AST, call: ast.Call) -> bool:
    receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
    is_super = isinstance(receiver, ast.Call) and getattr(receiver.func, "id", "") == "super"
    return receiver is not None and (is_super or is_self(method, receiver))
