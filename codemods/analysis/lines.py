"""The lines of a text, cut out when they are asked for: a list of them would take three times its room."""

import itertools
import operator
from array import array
from collections.abc import Sequence
from typing import overload


class Lines(Sequence[str]):
    """As `text.split("\\n")`."""

    def __init__(self, text: str) -> None:
        self._text = text
        lengths = itertools.accumulate(map(len, text.split("\n")), initial=0)
        # Where each line starts, and where one after the last would.
        self.starts = array("q", map(operator.add, lengths, itertools.count()))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> list[str]: ...

    def __getitem__(self, index: int | slice) -> str | list[str]:
        chosen = range(len(self.starts) - 1)[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        return self._text[self.starts[chosen] : self.starts[chosen + 1] - 1]
