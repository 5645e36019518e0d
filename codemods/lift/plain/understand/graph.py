"""What a TF1 graph kept while it was built: scopes, the names given out, and collections."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from codemods.lift.plain.model import Body, Code, Decline, Symbol
from codemods.lift.plain.understand.values import Value, Variable

GLOBALS, TRAINABLES, UPDATES = "variables", "trainable_variables", "update_ops"
LOSSES, REGULARIZERS, SUMMARIES = "losses", "regularization_losses", "summaries"
KEYS = {
    "GLOBAL_VARIABLES": GLOBALS,
    "VARIABLES": GLOBALS,
    "TRAINABLE_VARIABLES": TRAINABLES,
    "UPDATE_OPS": UPDATES,
    "REGULARIZATION_LOSSES": REGULARIZERS,
    "SUMMARIES": SUMMARIES,
    "LOSSES": LOSSES,
}
# Library calls fill these, and what they add is not followed.
UNFOLLOWED = ("local_variables", "model_variables", "global_step", "train_op")


class Reuse(Enum):
    NO = auto()
    YES = auto()
    AUTO = auto()


@dataclass(frozen=True)
class Scope:
    name: str = ""
    reuse: Reuse = Reuse.NO
    initializer: Value | None = None
    regularizer: Value | None = None

    def child(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


@dataclass(frozen=True)
class Entry:
    """A member of a collection. It has no value if it may or may not be there, as an optimizer's slot."""

    name: str | None
    value: Value | None
    body: Body  # where it was added


@dataclass(frozen=True)
class Saved:
    """A part of a Saver's default list. `renaming` are the arguments that give slots their names."""

    code: Code | None  # None if it cannot be spelled
    renaming: Code = ()


def _field(name: str) -> str:
    return name[: name.find("}") + 1]


@dataclass
class Graph:
    scope: Scope = field(default_factory=Scope)
    name_scope: str = ""
    shared: dict[str, Value] = field(default_factory=dict)  # what get_variable and layers can reuse
    collections: dict[str, list[Entry]] = field(default_factory=dict)
    saved: list[Saved] = field(default_factory=list)
    slot_owners: dict[Symbol, tuple[str, frozenset[Variable]]] = field(default_factory=dict)
    has_keras: bool = False
    _opened: Counter[str] = field(default_factory=Counter)
    _names: Counter[str] = field(default_factory=Counter)

    def unique_name(self, name: str) -> str:
        """The name that an op or name scope gets: `Graph.unique_name`."""
        full = candidate = f"{self.name_scope}/{name}" if self.name_scope else name
        while self._names[candidate.lower()]:
            candidate = f"{full}_{self._names[full.lower()]}"
            self._names[full.lower()] += 1
        self._names[candidate.lower()] += 1
        return candidate

    def take_name(self, full: str) -> None:
        self._names[full.lower()] += 1

    def unique_scope_name(self, default: str) -> str:
        """The name that a variable scope gets from its `default_name`."""
        name, number = default, 0
        while self._opened[self.scope.child(name)]:
            number += 1
            name = f"{default}_{number}"
        return name

    @contextmanager
    def named(self, name: str) -> Iterator[None]:
        outer, self.name_scope = self.name_scope, self.unique_name(name)
        yield
        self.name_scope = outer

    @contextmanager
    def entered(self, scope: Scope, name: str | None) -> Iterator[None]:
        """Open a variable scope by `name`, or with None open again one that was kept in a Python variable."""
        outer, opened = self.scope, self._opened.copy()
        self.scope = scope
        self._opened[scope.name] += 1
        last = name or scope.name.rpartition("/")[2]
        if last:
            with self.named(last):
                yield
        else:
            yield
        if name is None:
            self._opened = opened
        else:
            # This is why automatic names start again, and so match, when a scope is reused.
            self._opened = Counter(
                {n: c for n, c in self._opened.items() if not n.startswith(scope.name + "/")}
            )
        self.scope = outer

    def inner(self, name: str, reuse: Reuse) -> Scope:
        inherited = self.scope.reuse if reuse is Reuse.NO else reuse
        return replace(self.scope, name=self.scope.child(name), reuse=inherited)

    def existing(self, name: str, reuse: Reuse, node: ast.AST) -> Value | None:
        """What is reused under this full name, or None if it has to be made."""
        found = self.shared.get(name)
        if reuse is (Reuse.NO if found else Reuse.YES):
            raise Decline(f"TensorFlow 1 would not {'share' if found else 'find'} {name}", node)
        return found

    def collection(self, key: str, scope: str | None, body: Body, node: ast.AST) -> tuple[list[Value], bool]:
        """The members that are known, and whether others may follow them."""
        if key in UNFOLLOWED or (self.has_keras and key in (GLOBALS, TRAINABLES, REGULARIZERS)):
            raise Decline(f"the members of {key} are not all known", node)
        members: list[Value] = []
        for entry in self.collections.get(key, []):
            if scope is not None and entry.name is None:
                raise Decline("a collection is filtered by the names of tensors", node)
            if (
                scope is not None
                and _field(scope)
                and entry.body is not body
                and not _field(entry.name or "")
            ):
                continue  # `instances` checks each caller's scope against these
            if scope is not None and _field(scope) != _field(entry.name or ""):
                raise Decline("whether a scope filter matches is known only when the program runs", node)
            if scope is None or re.match(scope, entry.name or ""):
                if entry.value is None:
                    return members, True
                members.append(entry.value)
        return members, False
