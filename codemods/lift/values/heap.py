"""The cells that values flow into: variables, attributes, results, and the items of containers."""

import ast
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable

from codemods.lift.values.kinds import DATA, NOTHING, Box, Instance, Kind, Value, Values

_ANY, _ALL, _KEYS = object(), object(), object()
# What `setattr` stored under a name that we cannot know, and what `getattr` may find under such a name.
ANY_ATTRIBUTE, EVERY_ATTRIBUTE = object(), object()


class Heap:
    """Cells only grow, so an analysis is complete once no code is `stale`."""

    def __init__(self) -> None:
        # The statement that is being analysed, and those that read a cell which has grown since.
        self.reader: ast.AST | None = None
        self.stale: set[ast.AST] = set()
        self._cells: dict[Hashable, Values] = {}
        self._readers: dict[Hashable, set[ast.AST]] = defaultdict(set)
        # The statements and calls that change a container after it was made.
        self.mutations: dict[Box, set[ast.AST]] = defaultdict(set)

    def read(self, cell: Hashable) -> Values:
        if self.reader:
            self._readers[cell].add(self.reader)
        return self._cells.get(cell, NOTHING)

    def add(self, cell: Hashable, values: Collection[Value]) -> None:
        old = self._cells.get(cell, NOTHING)
        if not old.issuperset(values):
            self._cells[cell] = old.union(values)
            self.stale.update(self._readers.pop(cell, ()))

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
        pending = boxes(values)
        if not pending:
            return values
        found = set(values)
        while pending:
            fresh = self.read((pending.pop(), _ALL)) - found
            found |= fresh
            pending += boxes(fresh)
        return frozenset(found)


def union(sets: Iterable[Values]) -> Values:
    return NOTHING.union(*sets)


def boxes(values: Values) -> list[Box]:
    return [value for value in values if type(value) is Box]


def _has_instance(values: Values) -> bool:
    return any(isinstance(value, Instance) for value in values)
