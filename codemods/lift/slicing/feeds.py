"""Which tensors a run feeds, and under which names the function that it becomes takes them."""

import ast
import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from codemods.analysis.syntax import called_name, receiver, walk
from codemods.edit.edits import Piece
from codemods.lift.nodes import LOOPS, blocks_of, is_inside, position, unused_name, words_of, zipped
from codemods.lift.refusal import Refusal
from codemods.lift.separate.definitions import Unit
from codemods.lift.separate.origins import Origin, is_path
from codemods.lift.separate.steps import Steps
from codemods.lift.values.flow import Flow
from codemods.lift.values.kinds import Box, Kind, boxes

_MOST_VERSIONS = 4
_COPYING = ("dict", "update", "copy")
_SPELL_IT_OUT = "write the feed as a dict with one key for each placeholder"


@dataclass(eq=False)
class Fed:
    """One argument of a function. `key` names its tensor, and `value` is given if the run spells it out."""

    key: ast.expr
    origins: frozenset[Origin]
    name: str = ""
    value: ast.expr | None = None

    @property
    def text(self) -> str:
        return ast.unparse(self.key)


@dataclass
class Feed:
    fed: list[Fed] = field(default_factory=list)
    # In place of the values, a dict that is built elsewhere. It keeps its code, and gets names for keys.
    whole: ast.expr | None = None
    # The sets of keys that it may have.
    versions: list[list[Fed]] = field(default_factory=list)
    # Whether the dict keeps its keys, and the function looks its arguments up in it when it is called.
    is_by_input: bool = False


@dataclass(frozen=True)
class _Entry:
    """A key of a dict that stays. It may be one of a list that is zipped with the values: `within`."""

    key: ast.expr
    within: ast.expr | None = None
    # If the key is a whole list of placeholders, the code that gives each of them its value.
    filler: ast.AST | None = None
    # What decides whether the dict has the key, if that depends.
    condition: Hashable = None


class Feeds:
    def __init__(self, steps: Steps, by_input: bool) -> None:
        """With `by_input`, dicts keep placeholders as their keys. Else the keys become names."""
        self.steps = steps
        self.by_input = by_input
        self.program = steps.program
        self.flow = steps.flow
        self.definitions = steps.definitions
        # The keys of dicts that stay, and the lists of keys that are zipped to values, with their new names.
        self.keys: dict[ast.expr, str] = {}
        self.key_lists: dict[ast.expr, str] = {}
        # The lists of placeholders that are one argument each, and the new code of what fills them.
        self.listed: set[ast.AST] = set()
        self.lists: dict[ast.AST, list[Piece]] = {}
        # For each parameter that is given a tensor, the slice that computes it.
        self.passed: dict[ast.arg, object] = {}
        self._boxes: set[Box] = set()
        self._fed_with: set[ast.AST] = set()

    def of_a_run(self, call: ast.Call, feed: ast.expr | None) -> Feed:
        if feed is None:
            return Feed()
        self._fed_with.add(feed)
        is_written_out = isinstance(feed, ast.Dict) and all(feed.keys)
        if self.by_input and (
            not is_written_out or _picks_keys(feed) and has_inputs_as_keys(self.flow, feed)
        ):
            check_keys_are_inputs(self.flow, feed)
            return Feed(whole=feed, is_by_input=True)
        if is_written_out and isinstance(feed, ast.Dict):
            written = self.named([key for key in feed.keys if key])
            for argument, value in zip(written, feed.values, strict=True):
                argument.value = value
            return Feed(written)
        found = sorted(
            boxes(self.flow.of(feed)), key=lambda box: (position(box.site), box.origin.module.path)
        )
        if not found or Kind.DATA in self.flow.of(feed):
            raise Refusal(feed, f"this feed cannot be followed back to the dict that it is: {_SPELL_IT_OUT}")
        dicts = [list(self._entries(box, call, set())) for box in found]
        keys = {ast.unparse(entry.key): entry.key for entries in dicts for entry in entries}
        fed = {argument.text: argument for argument in self.named(list(keys.values()))}
        for entries in dicts:
            self._rename(entries, {text: argument.name for text, argument in fed.items()})
        versions = dict.fromkeys(version for entries in dicts for version in _versions(entries))
        if len(versions) > _MOST_VERSIONS:
            raise Refusal(feed, "the keys of this feed vary in too many ways: feed all of them at every run")
        return Feed(
            list(fed.values()), feed, [[fed[text] for text in fed if text in version] for version in versions]
        )

    def keys_may_vary(self, call: ast.Call, feed: ast.expr | None) -> bool:
        """Whether a run is given one of several dicts, or one that a branch adds to."""
        found, module = boxes(self.flow.of(feed)) if feed else [], self.program.module_of(call)
        changes = (change for box in found for change in self.flow.changes(box))
        branches = {self.program.module_of(change).enclosing(change, ast.If) for change in changes}
        return len(found) > 1 or bool(branches - {None, *module.ancestors(call)})

    def _rename(self, entries: list[_Entry], names: dict[str, str]) -> None:
        listed: dict[ast.expr, list[str]] = {}
        for entry in entries:
            name = names[ast.unparse(entry.key)]
            if entry.filler:
                self.listed.add(entry.key)
                self.lists[entry.filler] = _filling(entry, f'"{name}"')
            elif entry.within:
                listed.setdefault(entry.within, []).append(name)
            elif self.keys.setdefault(entry.key, name) != name:
                raise Refusal(entry.key, f"this key would need another name in each run: {_SPELL_IT_OUT}")
        for within, members in listed.items():
            self.key_lists[within] = "[" + ", ".join(f'"{name}"' for name in members) + "]"

    def named(self, keys: list[ast.expr]) -> list[Fed]:
        """A key is named by its last word, or by more of them where two keys end alike."""
        words = [words_of(key) or ["value"] for key in keys]
        last_words = [own[-1] for own in words]
        taken = set(self.reserved_names)
        found = []
        for key, own in zip(keys, words, strict=True):
            wishes = ["_".join(own[-count:]) for count in range(1, len(own) + 1)]
            is_ambiguous = len(wishes) > 1 and last_words.count(wishes[0]) > 1
            name = unused_name([*wishes[is_ambiguous:], f"{wishes[0]}_value"], taken)
            taken.add(name)
            found.append(Fed(key, self._origins(key), name))
        return found

    @cached_property
    def reserved_names(self) -> set[str]:
        """The names that the code of a step may need for something else."""
        reads = (read for step in self.steps.moving for read in self.steps.static_reads(step))
        names = {node.id for read in reads for node in walk(read) if isinstance(node, ast.Name)}
        return names | {"self", "jit_compile", "tape", "zip", "list", "tf", "store"}

    def _origins(self, key: ast.expr) -> frozenset[Origin]:
        values = self.flow.deep(key)
        if Kind.KERAS_TENSOR in values and not self.steps.staging.is_in_graph(key):
            return frozenset()
        if Kind.VARIABLE in values:
            raise Refusal(key, "a variable is fed here: assign it, or pass the value through a placeholder")
        found = self.steps.origins.of(self.unit_of(key), key) if is_path(key) else set()
        if not found:
            raise Refusal(
                key, f"which tensor `{ast.unparse(key)}` is cannot be told from the source: {_SPELL_IT_OUT}"
            )
        return frozenset(found)

    def unit_of(self, node: ast.AST) -> Unit:
        return self.definitions.units_of(self.definitions.scope_of(node))[0]

    def members(self, listed: ast.expr) -> list[ast.expr] | None:
        """The elements of a list that is written out, here or where its name is assigned."""
        if isinstance(listed, ast.List | ast.Tuple):
            return None if any(isinstance(part, ast.Starred) for part in listed.elts) else listed.elts
        if isinstance(listed, ast.BinOp) and isinstance(listed.op, ast.Add):
            left, right = self.members(listed.left), self.members(listed.right)
            return None if left is None or right is None else [*left, *right]
        found = self.steps.origins.definitions_of(self.unit_of(listed), listed) if is_path(listed) else []
        value = found[0][1].value if len(found) == 1 else None
        return self.members(value) if value else None

    def _entries(self, box: Box, run: ast.Call, seen: set[Box]) -> Iterator[_Entry]:
        """Each key that a dict may have at a run."""
        if box in seen:
            return
        seen.add(box)
        self._boxes.add(box)
        known: set[str] = set()
        for node in (box.site, *sorted(self.flow.changes(box), key=position)):
            for entry in list(self._entries_at(node, run, seen)):
                is_certain = (
                    node is box.site
                    or ast.unparse(entry.key) in known
                    or self._is_before(entry, node, box.site, run)
                )
                known.update([ast.unparse(entry.key)] if is_certain and not entry.condition else [])
                yield entry if is_certain else replace(entry, condition=self._condition(node))

    def _condition(self, change: ast.AST) -> Hashable:
        """Keys that one block of statements adds come and go together."""
        module = self.program.module_of(change)
        return module.block_of(module.statement_of(change))[0]

    def _is_before(self, entry: _Entry, change: ast.AST, made: ast.AST, run: ast.Call) -> bool:
        """Whether a key has been added whenever the run happens."""
        module = self.program.module_of(change)
        scope = self.definitions.scope_of(change)
        is_beside_the_run = scope is self.definitions.scope_of(run)
        partner = run if is_beside_the_run else made
        around = [outer for outer in module.ancestors(change) if isinstance(outer, (ast.If, *LOOPS))]
        around = (
            around[1:]
            if around and (zipped(around[0]) or entry.filler and isinstance(around[0], LOOPS))
            else around
        )
        blocks = [
            block
            for outer in around
            for block in blocks_of(outer)
            if any(is_inside(change, s) for s in block)
        ]
        is_reached = all(any(is_inside(partner, inner) for inner in block) for block in blocks)
        is_earlier = not is_beside_the_run or position(change) < position(run)
        return self.definitions.scope_of(partner) is scope and is_reached and is_earlier

    def _entries_at(self, node: ast.AST, run: ast.Call, seen: set[Box]) -> Iterator[_Entry]:
        module = self.program.module_of(node)
        loop = module.parent(module.statement_of(node)) if isinstance(node, ast.Subscript) else None
        pairing = loop if loop and zipped(loop) else node
        if pair := zipped(pairing):
            members = self.members(pair[0])
            yield from (
                [_Entry(member, pair[0]) for member in members]
                if members
                else [_Entry(pair[0], filler=pairing)]
            )
        elif isinstance(node, ast.DictComp) and (listed := self._indexed_list(node.key)):
            yield _Entry(listed, filler=node)
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                yield from [_Entry(key)] if key else self._copied(value, run, seen)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            listed = self._indexed_list(node.slice)
            yield _Entry(listed, filler=node) if listed else _Entry(node.slice)
        elif isinstance(node, ast.Call) and called_name(node) in _COPYING and not node.keywords:
            for other in node.args or filter(None, [receiver(node, "copy")]):
                yield from self._copied(other, run, seen)
        else:
            raise Refusal(node, f"the keys of this feed are only known at run time: {_SPELL_IT_OUT}")

    def _indexed_list(self, key: ast.expr) -> ast.expr | None:
        """The list of placeholders from which a key picks by an index that varies."""
        if not isinstance(key, ast.Subscript) or is_path(key) or not is_path(key.value):
            return None
        return None if any(box.is_dict for box in boxes(self.flow.of(key.value))) else key.value

    def _copied(self, other: ast.expr, run: ast.Call, seen: set[Box]) -> Iterator[_Entry]:
        found = boxes(self.flow.of(other))
        if len(found) != 1 or not found[0].is_dict:
            raise Refusal(other, f"the keys of this feed are only known at run time: {_SPELL_IT_OUT}")
        return self._entries(found[0], run, seen)

    def check_other_uses(self) -> None:
        """Nothing else may depend on tensors being keys: they become names, and in TF2 have no hash."""
        for module, node in self.program.nodes(ast.Name, ast.Attribute, ast.Dict, ast.DictComp, ast.Call):
            found = set(boxes(self.flow.of(node)))
            if node in self._fed_with or any(outer in self.steps.settled for outer in module.ancestors(node)):
                continue
            if found & self._boxes:
                self._check_use(node, module.parent(node))
            elif any(box.site is node and self._has_tensor_keys(box) for box in found):
                raise Refusal(
                    node, "this dict has tensors as keys, but no run is fed with it: key it by names"
                )

    def _has_tensor_keys(self, box: Box) -> bool:
        unhashable = {Kind.TENSOR} if self.by_input else {Kind.SPEC, Kind.TENSOR}
        return bool(self.flow.keys(frozenset([box])) & unhashable)

    def _check_use(self, node: ast.expr, parent: ast.AST | None) -> None:
        if isinstance(parent, ast.Subscript) and parent.value is node and isinstance(parent.ctx, ast.Load):
            text = ast.unparse(parent.slice)
            known = {name for key, name in self.keys.items() if ast.unparse(key) == text}
            if len(known) == 1:
                self.keys[parent.slice] = known.pop()
            elif self.steps.staging.is_in_graph(parent.slice) and isinstance(parent.ctx, ast.Load):
                raise Refusal(
                    parent, "this reads a feed by a key that has no name: keep the value in a variable"
                )
        is_method = isinstance(parent, ast.Attribute) and parent.attr not in ("update", "copy", "values")
        is_searched = isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.In | ast.NotIn)
        is_iterated = isinstance(parent, ast.For | ast.comprehension) and parent.iter is node
        if is_method or is_searched or is_iterated:
            raise Refusal(node, "this looks at the keys of a feed, which become names: keep them in a list")


def has_inputs_as_keys(flow: Flow, feed: ast.expr) -> bool:
    """Whether a feed is surely a dict of the project, and feeds nothing but placeholders."""
    values = flow.of(feed)
    keys = flow.within(flow.keys(values))
    literals = [key for box in boxes(values) for key in getattr(box.site, "keys", ())]
    is_named = any(isinstance(key, ast.Constant | ast.JoinedStr) for key in literals)
    others = keys & {Kind.TENSOR, Kind.EFFECT, Kind.VARIABLE, Kind.KERAS_TENSOR}
    return bool(keys & {Kind.SPEC, Kind.OUTPUT}) and not (others or is_named or Kind.DATA in values)


def check_keys_are_inputs(flow: Flow, feed: ast.expr) -> None:
    if not has_inputs_as_keys(flow, feed):
        raise Refusal(
            feed,
            f"the keys of `{ast.unparse(feed)}` are only known at run time, and may be other things than "
            f"placeholders: {_SPELL_IT_OUT}",
        )


def _picks_keys(feed: ast.expr) -> bool:
    return any(isinstance(key, ast.Subscript) for key in getattr(feed, "keys", ()))


def _filling(entry: _Entry, name: str) -> list[Piece]:
    """The values for a list of placeholders go under one key: as a list, or as a dict by index."""
    filler = entry.filler
    pair = zipped(filler) if filler else None
    match filler:
        case ast.For(body=[ast.Assign([ast.Subscript(feed)])]) if pair:
            return [feed, f"[{name}] = list(", pair[1], ")"]
        case _ if pair:
            return [f"{{{name}: list(", pair[1], ")}"]
        case ast.Subscript(feed, ast.Subscript(_, index)):
            return [feed, f".setdefault({name}, {{}})[", index, "]"]
        case ast.DictComp(ast.Subscript(_, index), value, loops):
            clauses = "".join(ast.unparse(loop) for loop in loops)
            return [f"{{{name}: {{", index, ": ", value, clauses, "}}"]
    raise Refusal(entry.key, f"the keys of this feed are only known at run time: {_SPELL_IT_OUT}")


def _versions(entries: list[_Entry]) -> Iterator[frozenset[str]]:
    conditions = list(dict.fromkeys(entry.condition for entry in entries if entry.condition))[:_MOST_VERSIONS]
    for count in range(len(conditions) + 1):
        for met in itertools.combinations(conditions, count):
            yield frozenset(ast.unparse(entry.key) for entry in entries if entry.condition in (None, *met))
