"""Putting changed spans into a text, while following where each line came from."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from codemods.analysis.source import Source
from codemods.edit import layout

# A span of the old text, and what goes there.
Change = tuple[int, int, str]
_LONG_RUN = 1000


class Kept(NamedTuple):
    """Lines of the old text that are in the new one, `by` lines further down."""

    first: int
    last: int
    by: int

    def holds(self, first: int, last: int) -> bool:
        return self.first <= first and last <= self.last


def applied(source: Source, changes: Sequence[Change]) -> tuple[str, list[int], list[Kept]]:
    """The new text, the origin of each of its lines, and what is kept. The changes are in order and apart."""
    old, hunks = source.text, _whole_lines(source.text, changes)
    limits = [*(start for start, _, _ in hunks[1:]), len(old)]
    parts: list[str] = []
    origins: list[int] = []
    kept = []
    position = line = 0
    for (start, end, written), limit in zip(hunks, limits, strict=False):
        if not written and start < end:
            end = _past_blank_lines(old, start, end, limit)
        first = line + old.count("\n", position, start)
        if line < first:
            kept.append(Kept(line + 1, first, len(origins) - line))
        kept += _kept_inside(old[start:end], written, first, len(origins) + first - line)
        origins += source.origins[line:first] + _origins(old[start:end], written, source.origins, first)
        parts += [old[position:start], written]
        position, line = end, first + old.count("\n", start, end)
    kept.append(Kept(line + 1, len(source.origins), len(origins) - line))
    return "".join([*parts, old[position:]]), origins + source.origins[line:], kept


def _kept_inside(old: str, new: str, old_above: int, new_above: int) -> list[Kept]:
    """The long runs of lines that a hunk leaves as they are, such as a table in a file that is lifted."""
    if old.count("\n") < _LONG_RUN:
        return []
    runs = difflib.SequenceMatcher(None, old.split("\n")[:-1], new.split("\n")[:-1]).get_matching_blocks()
    return [
        Kept(old_above + start + 1, old_above + start + size, new_above + new_start - old_above - start)
        for start, new_start, size in runs
        if size >= _LONG_RUN
    ]


def _whole_lines(old: str, changes: Sequence[Change]) -> list[Change]:
    """Changes that touch one line, and deletions that touch each other, taken together."""

    def is_whole(end: int, written: str) -> bool:
        return old[end - 1 : end] in ("\n", "") and written[-1:] in ("\n", "")

    hunks: list[Change] = []
    for start, end, text in changes:
        first, last, written = hunks[-1] if hunks else (0, 0, "\n")
        on_its_line = not is_whole(last, written) and old.find("\n", last, start) < 0
        if on_its_line or (last == start and not written and not text):
            hunks[-1] = first, end, written + old[last:start] + text
        else:
            first = layout.line_start(old, start)
            hunks.append((first, end, old[first:start] + text))
    whole = []
    for start, end, written in hunks:
        stop = end if is_whole(end, written) else layout.line_end(old, end)
        whole.append((start, stop, written + old[end:stop]))
    return whole


def _past_blank_lines(text: str, start: int, end: int, limit: int) -> int:
    """Where lines are deleted, the blank lines on their two sides should not add up."""
    before = start - 1
    while end < limit and text[end] == "\n" and (start == 0 or (before > 0 and text[before - 1] == "\n")):
        end, before = end + 1, before - 1
    return end


def _origins(old: str, new: str, known: list[int], first: int) -> list[int]:
    """The origins of a hunk's new lines, given that its old lines begin at `known[first]`."""
    before = [line.strip() for line in old.split("\n")[:-1]]
    after = [line.strip() for line in new.split("\n")[:-1]]
    if len(before) == len(after) == 1:
        return [known[first]]
    found = []
    for _, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        for line in range(start, start + new_end - new_start):
            near = known[min(first + min(line, max(start, end - 1)), len(known) - 1)]
            found.append(near if line < end else -abs(near))
    return found
