"""What comes of lifting a program: its new text, or the blockers at their places in the files as given."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from codemods.engine import Module
from codemods.engine.findings import Place
from codemods.lift.refusal import Refusal


@dataclass(frozen=True)
class Blocker:
    """Something that keeps a program from being lifted."""

    module: Module
    place: Place
    reason: str


class Blocked(Exception):
    def __init__(self, blockers: Iterable[Blocker]) -> None:
        # A second refusal on one line mostly follows from the first.
        by_line = {(found.module, found.place.lineno): found for found in reversed(list(blockers))}
        self.blockers = sorted(by_line.values(), key=lambda found: (found.module.path, found.place.lineno))
        lines = (f"{found.module.path.name}:{found.place.lineno}: {found.reason}" for found in self.blockers)
        super().__init__("\n".join(lines))


def located(copies: Mapping[Module, Module], refusals: Iterable[Refusal]) -> list[Blocker]:
    """`copies` has, for each module, the text that the refusals are about."""
    return [_located(copies, refusal) for refusal in refusals]


def _located(copies: Mapping[Module, Module], refusal: Refusal) -> Blocker:
    holding = (pair for pair in copies.items() if refusal.node in pair[1].index.parents)
    module, copy = next(holding, next(iter(copies.items())))
    line, column = getattr(refusal.node, "lineno", 1), getattr(refusal.node, "col_offset", 0)
    if module.text != copy.text:
        text, line = copy.lines[line - 1], _line_before_rewriting(module.lines[:], copy.lines[:], line)
        old = module.lines[line - 1]
        column = column if old == text else len(old) - len(old.lstrip())
    return Blocker(module, Place(line, column), refusal.reason)


def _line_before_rewriting(old: list[str], new: list[str], line: int) -> int:
    """The same line, or the one that it was copied from, or else the one in whose place it stands."""
    old, new = [text.strip() for text in old], [text.strip() for text in new]
    changes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    kind, start, _, new_start, _ = next(change for change in changes if change[3] < line <= change[4])
    if kind == "equal":
        return start + line - new_start
    alike = difflib.get_close_matches(new[line - 1], old, n=1, cutoff=0.8)
    copies = [index for index, text in enumerate(old) if text in alike]
    code = (index for index in range(start, len(old)) if old[index] and not old[index].startswith("#"))
    return min(copies, key=lambda index: abs(index - start), default=next(code, len(old) - 1)) + 1


@dataclass(frozen=True)
class Lifted:
    """The new text of each module that changes, and how many functions its runs became."""

    texts: dict[Module, str]
    functions: int
    # What does not work eagerly, and holds no program back.
    left_behind: list[Blocker] = field(default_factory=list)
