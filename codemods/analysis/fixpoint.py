"""Recursive questions about code, answered once each, on demand, however deep or circular they are.

    flow = Equations()

    @flow.equation
    def literals(ref: Ref) -> Iterator[Ref]:
        for source in sources(ref):
            yield from literals(source)

An equation yields a set. Where it depends on itself it first sees the empty set, and runs again until
nothing grows. So it must yield from finitely many things, and must not keep a partial answer in a cache.
"""

import functools
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item", bound=Hashable)

# Python's frames for one equation, times the groups that may be asking one another.
_FRAMES_EACH = 80


class Answer(tuple[Item, ...]):
    """What an equation yielded, in that order and without repeats."""

    @functools.cached_property
    def by_key(self) -> dict[Any, list[Any]]:
        """An answer of (key, value) pairs as a table."""
        table: dict[Any, list[Any]] = {}
        pairs: Any = self
        for key, value in pairs:
            table.setdefault(key, []).append(value)
        return table


_EMPTY: Answer[Any] = Answer()


class _Cell:
    """An equation whose answer may still grow."""

    __slots__ = ("answer", "arguments", "function", "has_waited", "is_stale", "readers")

    def __init__(self, function: Callable[..., Iterable[Any]], arguments: tuple[Any, ...]) -> None:
        self.function, self.arguments = function, arguments
        self.answer = _EMPTY
        self.is_stale = self.has_waited = False
        # The cells to run again if this one grows.
        self.readers: dict[_Cell, None] = {}


class _OutOfStack(BaseException):
    """Unwinds to `Solver._solve`, past any handler in an equation."""


class Solver:
    """Holds the answers of one group of equations."""

    def __init__(self) -> None:
        # How many equations may be on Python's stack. Deeper ones are put off, not cut off.
        self._room = sys.getrecursionlimit() // _FRAMES_EACH
        self._known: dict[Hashable, dict[Hashable, Answer[Any] | _Cell]] = defaultdict(dict)
        self._stack: list[_Cell] = []
        self._unsettled: list[_Cell] = []
        # How often an equation has counted on something that may yet change.
        self._guesses = 0
        self._stale: deque[_Cell] = deque()
        self._put_off: deque[_Cell] = deque()

    @property
    def is_busy(self) -> bool:
        return bool(self._stack)

    def has_settled(self) -> bool:
        """For an equation that has a last resort. False at first; it runs again once nothing else grows."""
        cell = self._stack[-1]
        self._guesses += 1
        if not cell.has_waited:
            self._put_off.append(cell)
        return cell.has_waited

    def ask(self, function: Callable[..., Iterable[Any]], arguments: tuple[Any, ...]) -> Answer[Any]:
        known, stack = self._known[function], self._stack
        cell = known.get(arguments)
        if cell is None:
            cell = known[arguments] = _Cell(function, arguments)
            if not stack:
                self._solve(cell)
                return cell.answer
            self._unsettled.append(cell)
            guesses = self._guesses
            self._run(cell)
            if guesses == self._guesses:  # Most are in no cycle, and are final at once.
                known[arguments] = self._unsettled.pop().answer
                return cell.answer
        elif not isinstance(cell, _Cell):
            return cell
        self._guesses += 1
        cell.readers[stack[-1]] = None
        return cell.answer

    def _solve(self, first: _Cell) -> None:
        waiting = [first]
        self._unsettled.append(first)
        try:
            while waiting or self._stale or self._put_off:
                if not waiting and not self._stale:
                    waiting.append(self._put_off.popleft())
                    waiting[0].has_waited = True
                try:
                    self._run(waiting.pop() if waiting else self._stale.popleft())
                except _OutOfStack:
                    waiting += self._stack
                    self._stack.clear()
        except BaseException:
            for state in (self._known, self._stack, self._stale, self._put_off, self._unsettled):
                state.clear()
            raise
        for cell in self._unsettled:
            self._known[cell.function][cell.arguments] = cell.answer
            cell.readers.clear()  # They form cycles, and the collector may be off.
        self._unsettled.clear()

    def _run(self, cell: _Cell) -> None:
        stack = self._stack
        stack.append(cell)
        if len(stack) > self._room:
            raise _OutOfStack
        cell.is_stale = False
        found: Collection[Any] = [*cell.answer, *cell.function(*cell.arguments)]
        stack.pop()
        if len(found) > 1:
            found = dict.fromkeys(found)
        if len(found) > len(cell.answer):
            cell.answer = Answer(found)
            for reader in cell.readers:
                if not reader.is_stale:
                    reader.is_stale = True
                    self._stale.append(reader)


class Equations:
    """Equations that may call each other. What those of another group answer is always complete."""

    def equation(self, function: Callable[Arguments, Iterable[Item]]) -> Callable[Arguments, Answer[Item]]:
        """The first argument is a project, a module or a `Ref`. Answers hold until any module is edited."""

        @functools.wraps(function)
        def solved(*arguments: Any) -> Answer[Item]:
            surveys = getattr(arguments[0], "module", arguments[0]).project.surveys
            solver: Solver = surveys.get(self) or surveys.setdefault(self, Solver())
            return solver.ask(function, arguments)

        return solved  # type: ignore[return-value]
