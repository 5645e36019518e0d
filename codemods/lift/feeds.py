"""Which tensors a run feeds, and under which names the function that it becomes takes them."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from codemods.lift.definitions import Unit
from codemods.lift.steps import Origin, Steps, is_path
from codemods.lift.store.feeds import zipped
from codemods.lift.store.heap import boxes
from codemods.lift.store.syntax import LOOPS, blocks_of, is_inside, position, unused_name, words_of
from codemods.lift.store.values import Box, Kind, Refusal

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


class Feeds:
    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.program = steps.program
        self.flow = steps.flow
        self.definitions = steps.definitions
        # The keys of dicts that stay, and the lists of keys that are zipped to values, with their new names.
        self.keys: dict[ast.expr, str] = {}
        self.key_lists: dict[ast.expr, str] = {}
        self._boxes: set[Box] = set()
        self._fed_with: set[ast.AST] = set()

    def of_a_run(self, call: ast.Call, feed: ast.expr | None) -> Feed:
        if feed is None:
            return Feed()
        self._fed_with.add(feed)
        if isinstance(feed, ast.Dict) and all(feed.keys):
            fed = self.named([key for key in feed.keys if key])
            for argument, value in zip(fed, feed.values, strict=True):
                argument.value = value
            return Feed(fed)
        found = sorted(boxes(self.flow.of(feed)), key=lambda box: position(box.site))
        if not found or Kind.DATA in self.flow.of(feed):
            raise Refusal(feed, f"this feed cannot be followed back to the dict that it is: {_SPELL_IT_OUT}")
        versions = [list(self._entries(box, call, set())) for box in found]
        texts = [sorted({ast.unparse(key) for key, _ in entries}) for entries in versions]
        if any(other != texts[0] for other in texts):
            raise Refusal(feed, "the dicts that reach this run have different keys: give each a run of its own")
        fed = self.named(list({ast.unparse(key): key for key, _ in versions[0]}.values()))
        names = {argument.text: argument.name for argument in fed}
        for entries in versions:
            self._rename(entries, names)
        return Feed(fed, feed)

    def _rename(self, entries: list[tuple[ast.expr, ast.expr | None]], names: dict[str, str]) -> None:
        listed: dict[ast.expr, list[str]] = {}
        for key, within in entries:
            name = names[ast.unparse(key)]
            if within:
                listed.setdefault(within, []).append(name)
            elif self.keys.setdefault(key, name) != name:
                raise Refusal(key, f"this key would need another name in each run: {_SPELL_IT_OUT}")
        for within, members in listed.items():
            self.key_lists[within] = "[" + ", ".join(f'"{name}"' for name in members) + "]"

    def named(self, keys: list[ast.expr]) -> list[Fed]:
        """A key is named by its last word, or by more of them where two keys end alike."""
        words = [words_of(key) or ["value"] for key in keys]
        last_words = [own[-1] for own in words]
        taken = {"self", "jit_compile", *self._static_globals}
        found = []
        for key, own in zip(keys, words, strict=True):
            wishes = ["_".join(own[-count:]) for count in range(1, len(own) + 1)]
            is_ambiguous = len(wishes) > 1 and last_words.count(wishes[0]) > 1
            name = unused_name([*wishes[is_ambiguous:], f"{wishes[0]}_value"], taken)
            taken.add(name)
            found.append(Fed(key, self._origins(key), name))
        return found

    @cached_property
    def _static_globals(self) -> set[str]:
        """The names that the code of a step may need for something else."""
        reads = (read for step in self.steps.moving for read in self.steps.static_reads(step))
        names = {node.id for read in reads for node in ast.walk(read) if isinstance(node, ast.Name)}
        return names | {"tape", "zip", "list", "tf", "store"}

    def _origins(self, key: ast.expr) -> frozenset[Origin]:
        values = self.flow.deep(key)
        if Kind.KERAS_TENSOR in values and not self.steps.staging.is_in_graph(key):
            return frozenset()
        if Kind.VARIABLE in values:
            raise Refusal(key, "a variable is fed here: assign it, or pass the value through a placeholder")
        found = self.steps.origins(self.unit_of(key), key) if is_path(key) else set()
        if not found:
            raise Refusal(key, f"which tensor `{ast.unparse(key)}` is cannot be told from the source: {_SPELL_IT_OUT}")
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
        found = self.steps.definitions_of(self.unit_of(listed), listed) if is_path(listed) else []
        value = found[0][1].value if len(found) == 1 else None
        return self.members(value) if value else None

    def _entries(self, box: Box, run: ast.Call, seen: set[Box]) -> Iterator[tuple[ast.expr, ast.expr | None]]:
        """Each key that a dict has at a run, with the list of keys that it stands in, if it is zipped."""
        if box in seen:
            return
        seen.add(box)
        self._boxes.add(box)
        known: set[str] = set()
        for node in (box.site, *sorted(self.flow.heap.mutations[box], key=position)):
            entries = list(self._entries_at(node, run, seen))
            is_new = any(ast.unparse(key) not in known for key, _ in entries)
            if node is box.site or not is_new or self._is_always_before(node, box.site, run):
                known.update(ast.unparse(key) for key, _ in entries)
                yield from entries

    def _is_always_before(self, change: ast.AST, made: ast.AST, run: ast.Call) -> bool:
        """Whether a key has been added whenever the run happens. It is an error if that depends."""
        module = self.program.module_of(change)
        statement = module.statement_of(change)
        scope = self.definitions.scope_of(change)
        is_beside_the_run = scope is self.definitions.scope_of(run)
        partner = run if is_beside_the_run else made
        around = [outer for outer in module.ancestors(statement) if isinstance(outer, (ast.If, *LOOPS))]
        around = [outer for outer in around if not zipped(outer)]
        blocks = [block for outer in around for block in blocks_of(outer) if any(is_inside(change, s) for s in block)]
        is_certain = self.definitions.scope_of(partner) is scope and all(
            any(is_inside(partner, inner) for inner in block) for block in blocks
        )
        if is_beside_the_run and position(change) > position(run):
            if all(is_inside(made, outer) for outer in around if isinstance(outer, LOOPS)):
                return False
        elif is_certain:
            return True
        raise Refusal(change, "this key is in the feed at some runs and not at others: feed it at all of them")

    def _entries_at(
        self, node: ast.AST, run: ast.Call, seen: set[Box]
    ) -> Iterator[tuple[ast.expr, ast.expr | None]]:
        module = self.program.module_of(node)
        loop = module.parent(module.statement_of(node)) if isinstance(node, ast.Subscript) else None
        if pair := zipped(loop) if loop and zipped(loop) else zipped(node):
            members = self.members(pair[0])
            if members is None:
                raise Refusal(pair[0], f"the placeholders in this list are only known at run time: {_SPELL_IT_OUT}")
            yield from ((member, pair[0]) for member in members)
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                yield from [(key, None)] if key else self._copied(value, run, seen)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            yield node.slice, None
        elif isinstance(node, ast.Call) and words_of(node)[-1:] in (["dict"], ["update"]) and not node.keywords:
            for other in node.args:
                yield from self._copied(other, run, seen)
        else:
            raise Refusal(node, f"the keys of this feed are only known at run time: {_SPELL_IT_OUT}")

    def _copied(self, other: ast.expr, run: ast.Call, seen: set[Box]) -> Iterator[tuple[ast.expr, ast.expr | None]]:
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
                raise Refusal(node, "this dict has tensors as keys, but no run is fed with it: key it by names")

    def _has_tensor_keys(self, box: Box) -> bool:
        return bool(self.flow.heap.keys(frozenset([box])) & {Kind.SPEC, Kind.TENSOR})

    def _check_use(self, node: ast.expr, parent: ast.AST | None) -> None:
        if isinstance(parent, ast.Subscript) and parent.value is node and parent.slice not in self.keys:
            text = ast.unparse(parent.slice)
            known = {name for key, name in self.keys.items() if ast.unparse(key) == text}
            if len(known) == 1:
                self.keys[parent.slice] = known.pop()
            elif self.steps.staging.is_in_graph(parent.slice) and isinstance(parent.ctx, ast.Load):
                raise Refusal(parent, "this reads a feed by a key that has no name: keep the value in a variable")
        is_method = isinstance(parent, ast.Attribute) and parent.attr not in ("update", "copy", "values")
        is_searched = isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.In | ast.NotIn)
        is_iterated = isinstance(parent, ast.For | ast.comprehension) and parent.iter is node
        if is_method or is_searched or is_iterated:
            raise Refusal(node, "this looks at the keys of a feed, which become names: keep them in a list")
