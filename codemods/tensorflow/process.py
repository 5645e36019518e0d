"""The files that run in one process with a file."""

import re
from typing import cast

from codemods.engine import Module


class Clue:
    """A pattern that is tried only on a text that has one of its `words`, which are far quicker to find."""

    def __init__(self, words: str, pattern: str) -> None:
        self._words = words.split()
        self._pattern = re.compile(pattern, re.MULTILINE)

    def search(self, text: str) -> bool:
        return any(word in text for word in self._words) and self._pattern.search(text) is not None


def relatives(module: Module) -> list[Module]:
    """The files that can be in one process with this one: what loads it, and all that those load."""
    project = module.project
    key = relatives, module
    if key not in project.cache:
        users = project.loading(module)
        project.cache[key] = list({loaded: None for user in users for loaded in project.loaded_with(user)})
    return cast(list[Module], project.cache[key])


def program_has(module: Module, pattern: re.Pattern[str] | Clue) -> bool:
    """Whether the user's text of any file in the module's process matches."""
    if pattern not in module.project.cache:
        module.project.cache[pattern] = {}
    matches = cast(dict[Module, bool], module.project.cache[pattern])
    for each in relatives(module):
        if each not in matches:
            matches[each] = bool(pattern.search(each.original))
        if matches[each]:
            return True
    return False
