"""Finds what in the recording a step of the migrated code, its inputs and its outputs stand for."""

import re
from collections import defaultdict
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from tfshim.verify.probe.sites import Lines, Site
from tfshim.verify.probe.steps import Step
from tfshim.verify.tape import Entry, Tape


class Sites:
    """Binds each line of the migrated code that takes steps to a line of the original, on its first step."""

    def __init__(self, recorded: Sequence[Entry], lines: Lines, tape: Tape) -> None:
        self.waiting: Dict[Site, List[Entry]] = defaultdict(list)
        for entry in recorded:
            self.waiting[Site.from_json(entry["site"])].append(entry)
        self.bound: Dict[Site, Optional[Site]] = {}
        self._lines = lines
        self._tape = tape
        self._furthest = -1

    def is_spent(self, site: Site) -> bool:
        """Whether this line has nothing more to be compared with."""
        old = self.bound.get(site)
        return site in self.bound and (old is None or not self.waiting[old])

    def take(self, site: Site, step: Step) -> Optional[Entry]:
        """The original's next step at the line that `site` came from."""
        if site not in self.bound:
            self.bound[site] = self._best(site, step)
        old = self.bound[site]
        if old is None or not self.waiting[old]:
            return None
        entry = self.waiting[old].pop(0)
        self._furthest = max(self._furthest, entry["number"])
        return entry

    def give_back(self, entry: Entry) -> None:
        """The step was not taken after all."""
        self.waiting[Site.from_json(entry["site"])].insert(0, entry)

    def _best(self, site: Site, step: Step) -> Optional[Site]:
        scores = {}
        for old, entries in self.waiting.items():
            likeness = self._lines.likeness(old, site) if entries else None
            if likeness is None:
                continue
            feeds = [self._tape.get(feed["value"]) for feed in entries[0]["feeds"]]
            if bool(feeds) != bool(step.feeds) and likeness < 1.5:
                continue
            alike = sum(any(_is_like(value, feed) for feed in feeds) for _, value in step.feeds)
            fit = (alike + 1) / (max(len(feeds), len(step.feeds)) + 1)
            # One line of the original may have become several, each for other fetches.
            is_free = old not in self.bound.values()
            scores[old] = (is_free, round(likeness + fit, 6), self._turn(entries[0]))
        return max(scores, key=scores.__getitem__) if scores else None

    def _turn(self, entry: Entry) -> Tuple[bool, bool, int]:
        """Among lines that read alike, the next one that cannot have become a plain statement ranks first."""
        is_plain = bool(entry["outputs"]) and all(output["is_variable"] for _, output in entry["outputs"])
        return entry["number"] > self._furthest, not is_plain, -entry["number"]


class Inputs(NamedTuple):
    """What to feed a step so that it sees what the original saw."""

    values: List[np.ndarray]
    replaced: bool  # The program itself had come with other values.
    certain: bool


def inputs_for(step: Step, entry: Entry, tape: Tape) -> Inputs:
    """Keeps each value that the original fed too, so that arguments in the wrong order show.

    The others come from an environment or a clock, or follow from a random step that was not replayed.
    """
    values = [value for _, value in step.feeds]
    old = {index: tape.get(feed["value"]) for index, feed in enumerate(entry["feeds"])}
    called = [{_plain(name) for name in feed["names"]} for feed in entry["feeds"]]
    unknown = []
    for position, value in enumerate(values):
        equal = [index for index in old if _is_like(value, old[index]) and np.array_equal(value, old[index])]
        named = [index for index in equal if _plain(_name(step, position)) in called[index]]
        if equal:
            del old[(named or equal)[0]]
        else:
            unknown.append(position)
    replaced, certain = False, True
    for position in sorted(
        unknown, key=lambda p: not any(_plain(_name(step, p)) in names for names in called)
    ):
        fitting = [index for index in old if _is_like(values[position], old[index])]
        named = [index for index in fitting if _plain(_name(step, position)) in called[index]]
        if fitting:  # Otherwise the original used a default, or did not need it.
            certain = certain and len(named or fitting) == 1
            values[position], replaced = old.pop((named or fitting)[0]), True
    return Inputs(values, replaced, certain)


def _name(step: Step, position: int) -> str:
    key = step.feeds[position][0]
    return key if isinstance(key, str) else str(key.op.name.rpartition("/")[2])


def _plain(name: str) -> str:
    return re.sub(r"^(tf|ph)_|_(ph|placeholder|pl)$", "", name.lower().strip("_"))


def _is_like(first: np.ndarray, second: np.ndarray) -> bool:
    return (
        first.dtype.kind == second.dtype.kind
        and first.ndim == second.ndim
        and first.shape[1:] == second.shape[1:]
    )


def pair_outputs(old: Dict[str, np.ndarray], new: Dict[str, np.ndarray]) -> List[Tuple[str, str]]:
    """Pairs paths. The migrated function may leave out an update's value, or what nobody used."""
    if len(old) == len(new):
        return [(path, path) for path in old] if set(old) == set(new) else list(zip(old, new))
    if all(path in old and old[path].shape == new[path].shape for path in new):
        return [(path, path) for path in new]
    pairs = []
    for path, value in new.items():
        alike = [other for other in old if old[other].shape == value.shape]
        peers = [other for other in new if new[other].shape == value.shape]
        if len(alike) == len(peers):
            pairs.append((alike[peers.index(path)], path))
    return pairs
