"""Only `weights_by_name` still reads this."""

import re


class Clue:
    """A pattern that is tried only on a text that has one of its `words`, which are far quicker to find."""

    def __init__(self, words: str, pattern: str) -> None:
        self._words = words.split()
        self._pattern = re.compile(pattern, re.MULTILINE)

    def search(self, text: str) -> bool:
        return any(map(text.__contains__, self._words)) and self._pattern.search(text) is not None
