"""Gives each member of a dict, list or named tuple a name of its own, so that a run can need just one."""

import ast
from collections.abc import Hashable, Iterator, Mapping

from codemods.analysis.containers import initial_entries, record_fields
from codemods.analysis.syntax import walk
from codemods.engine import Module
from codemods.lift.draft import Draft
from codemods.lift.nodes import LOOPS, own_word, position, unused_name
from codemods.lift.separate.steps import Steps
from codemods.lift.values.kinds import Box, Kind, boxes


def split_records(steps: Steps, drafts: Mapping[Module, Draft]) -> bool:
    """`ops["train"]` becomes `ops_train`. Gives whether there was such a container."""
    program, flow = steps.program, steps.flow
    wanted: dict[Box, None] = {}
    for _, pick in program.nodes(ast.Subscript, ast.Attribute):
        assert isinstance(pick, ast.Subscript | ast.Attribute)
        for box in boxes(flow.of(pick.value)):
            is_field = isinstance(pick, ast.Attribute) and steps.staging.is_in_graph(pick)
            if is_field or Kind.EFFECT in flow.deep(pick.value):
                wanted[box] = None
    return any(_Record(steps, box).split(drafts) for box in wanted)


class _Record:
    """A container that is written out, and that the program only assigns and picks from by constant keys."""

    def __init__(self, steps: Steps, box: Box) -> None:
        self.steps = steps
        self.program = steps.program
        self.box = box
        self.members = _members(box)
        self.picks: dict[ast.Subscript | ast.Attribute, Hashable] = {}
        # The statement that makes it, and those that give it another name.
        self.assignments: list[ast.Assign] = []

    def split(self, drafts: Mapping[Module, Draft]) -> bool:
        """Gives whether that was possible."""
        if self.members is None or not all(map(self._note, self._holders())):
            return False
        stores = [pick for pick in self.picks if isinstance(pick.ctx, ast.Store)]
        keys = list(dict.fromkeys([*self.members, *map(self.picks.get, stores)]))
        copies = [statement for statement in self.assignments if statement.value is not self.box.site]
        if len(copies) == len(self.assignments) or not set(self.picks.values()) <= set(keys):
            return False
        if not all(self._is_before(store, copy) for store in stores for copy in copies):
            return False
        suffixes = self._suffixes(keys)
        named = {} if copies or stores else self._named_members(self.members)
        for pick, key in self.picks.items():
            name = named.get(key) or ast.unparse(pick.value) + suffixes[key]
            drafts[self.program.module_of(pick)].replace(pick, name)
        for statement in self.assignments:
            draft, holder = drafts[self.program.module_of(statement)], ast.unparse(statement.targets[0])
            if statement in copies:
                values = {key: ast.unparse(statement.value) + suffixes[key] for key in keys}
            else:
                values = {
                    key: _alone(draft, value) for key, value in self.members.items() if key not in named
                }
            draft.before[statement] += [[f"{holder}{suffixes[key]} = {text}"] for key, text in values.items()]
            draft.deleted.add(statement)
        return True

    def _holders(self) -> Iterator[ast.AST]:
        """All that may evaluate to the container."""
        flow = self.program.flow
        stored = (target for _, statement in self.program.nodes(ast.Assign) for target in statement.targets)
        given = (node for node in (*flow.homes, *stored) if self.box in flow.of(node))
        return iter(dict.fromkeys(given))

    def _note(self, node: ast.AST) -> bool:
        """Whether this use can do without the container."""
        parent = self.program.module_of(node).parent(node)
        if self.program.flow.of(node) != {self.box} or not (node is self.box.site or _is_dotted(node)):
            return False
        match parent:
            case ast.Subscript(owner, ast.Constant(key), ast.Load() | ast.Store()) | ast.Attribute(
                owner, key, ast.Load()
            ) if owner is node and node is not self.box.site:
                self.picks[parent] = key
                return isinstance(parent, ast.Subscript) or not self.box.is_dict
            case ast.Assign([target], value) if _is_dotted(target) and (
                value is self.box.site or _is_dotted(value)
            ):
                self.assignments += [parent] if node is value else []
                return not isinstance(self.program.module_of(node).parent(parent), ast.ClassDef)
        return False

    def _named_members(self, members: dict[Hashable, ast.expr]) -> dict[Hashable, str]:
        """Those that already have a name, which means the same wherever they are picked."""
        module = self.box.origin.module
        is_local = all(self.program.owner(pick) is self.program.owner(self.box.site) for pick in self.picks)
        return {
            key: value.id
            for key, value in members.items()
            if is_local and isinstance(value, ast.Name) and not self.steps.definitions.stores_of(value)
            if all(module.index.lookup(value.id, pick) == module.bindings(value) for pick in self.picks)
        }

    def _is_before(self, store: ast.expr, copy: ast.stmt) -> bool:
        """Whether a member has its last value whenever the container gets another name."""
        module, owner = self.program.module_of(store), self.program.owner(store)
        around = module.enclosing(store, ast.If, ast.Try, *LOOPS, ast.FunctionDef) or module.tree
        return around is owner is self.program.owner(copy) and position(store) < position(copy)

    def _suffixes(self, keys: list[Hashable]) -> dict[Hashable, str]:
        holders = [own_word(statement.targets[0]) for statement in self.assignments]
        words = {own_word(node) for node in self.program.flow.homes}
        taken = {word.removeprefix(holder) for word in words for holder in holders if word.startswith(holder)}
        found: dict[Hashable, str] = {}
        for key in keys:
            found[key] = unused_name([f"_{key}", "_member"], taken, found.values())
        return found


def _members(box: Box) -> dict[Hashable, ast.expr] | None:
    """By index, by key or by field, in the order in which they are evaluated."""
    module, site = box.origin
    if box.level or site is not box.site or initial_entries(box.origin) is None:
        return None
    match site:
        case ast.List(items) | ast.Tuple(items) if not any(isinstance(item, ast.Starred) for item in items):
            return dict(enumerate(items))
        case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
            return dict(zip(map(ast.literal_eval, filter(None, keys)), values, strict=True))
        case ast.Call(_, given, named) if all(keyword.arg for keyword in named):
            fields = record_fields(module, site) or []
            if len(given) <= len(fields) and not any(isinstance(value, ast.Starred) for value in given):
                return {**dict(zip(fields, given, strict=False)), **{k.arg: k.value for k in named}}
    return None


def _alone(draft: Draft, value: ast.expr) -> str:
    text = draft.render(value, {})
    return f"({text})" if "\n" in text and not isinstance(value, ast.Call) else text


def _is_dotted(node: ast.AST) -> bool:
    return all(isinstance(part, ast.Name | ast.Attribute) for part in walk(node))
