"""The cells that values flow into: variables, attributes, results, and the items of containers."""

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from codemods.graph.store.values import DATA, NOTHING, Box, Class, Instance, Kind, Value, Values

_ANY, _ALL, _KEYS = object(), object(), object()
# What `setattr` stored under a name that we cannot know, and what `getattr` may find under such a name.
ANY_ATTRIBUTE, EVERY_ATTRIBUTE = object(), object()


class Heap:
    """Cells only grow, so an analysis is complete once a whole pass has left `has_grown` false."""

    def __init__(self) -> None:
        self.has_grown = False
        self._cells: dict[Hashable, Values] = {}
        # The statements and calls that change a container after it was made.
        self.mutations: dict[Box, set[ast.AST]] = defaultdict(set)

    def read(self, cell: Hashable) -> Values:
        return self._cells.get(cell, NOTHING)

    def add(self, cell: Hashable, values: Iterable[Value]) -> None:
        old = self.read(cell)
        if not old.issuperset(values):
            self._cells[cell] = old.union(values)
            self.has_grown = True

    def put(self, box: Box, values: Values, key: Hashable = _ANY) -> Values:
        """Add items to a container, under a constant key or index if that is known."""
        self.add((box, key), values)
        self.add((box, _ALL), values)
        return frozenset([box])

    def put_keys(self, box: Box, values: Values) -> None:
        self.add((box, _KEYS), values)

    def items(self, values: Values, key: Hashable = None) -> Values:
        """What indexing these containers gives."""
        if key is None:
            return union(self.read((box, _ALL)) for box in boxes(values))
        return union(self.read((box, key)) | self.read((box, _ANY)) for box in boxes(values))

    def keys(self, values: Values) -> Values:
        return union(self.read((box, _KEYS)) for box in boxes(values))

    def iterated(self, values: Values) -> Values:
        """What a loop over these values yields."""
        found = union(self.read((box, _KEYS if box.is_dict else _ALL)) for box in boxes(values))
        return found | (values & {Kind.DATA, Kind.TENSOR}) | (DATA if _has_instance(values) else NOTHING)

    def deep(self, values: Values) -> Values:
        """The values, and all that their containers hold at any depth."""
        found, pending = set(values), list(boxes(values))
        while pending:
            fresh = self.read((pending.pop(), _ALL)) - found
            found |= fresh
            pending += boxes(fresh)
        return frozenset(found)


def union(sets: Iterable[Values]) -> Values:
    return NOTHING.union(*sets)


def boxes(values: Values) -> Iterator[Box]:
    return (value for value in values if isinstance(value, Box))


def _has_instance(values: Values) -> bool:
    return any(isinstance(value, Instance) for value in values)


def lineage(cls: Class) -> list[Class]:
    """The class and those of the project that it inherits from, nearest first."""
    found = [cls]
    for each in found:
        for base in each.node.bases:
            own = each.module.definition(base)
            if own and isinstance(own.node, ast.ClassDef) and Class(own.module, own.node) not in found:
                found.append(Class(own.module, own.node))
    return found
