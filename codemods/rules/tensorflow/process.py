"""What the user's text of a whole program shows."""

import re

from codemods.analysis.memo import once_per_run
from codemods.engine import Module, Project


class Clue:
    """A pattern that is tried only on a text that has one of its `words`, which are far quicker to find."""

    def __init__(self, words: str, pattern: str) -> None:
        self._words = words.split()
        self._pattern = re.compile(pattern, re.MULTILINE)

    def search(self, text: str) -> bool:
        return any(map(text.__contains__, self._words)) and self._pattern.search(text) is not None


def program_has(module: Module, pattern: re.Pattern[str] | Clue) -> bool:
    """Whether the user's text of any file in the module's process matches."""
    return module in _beside_a_match(module.project, pattern)


@once_per_run
def _beside_a_match(project: Project, pattern: re.Pattern[str] | Clue) -> set[Module]:
    return set(project.beside(*(each for each in project.imports if pattern.search(each.original))))
