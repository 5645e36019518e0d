"""A file's text while it is being rewritten, and where each of its lines came from."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from codemods.analysis.bare_code import code_in, without_yaml_comments
from codemods.analysis.lines import Lines

if TYPE_CHECKING:
    from codemods.analysis.project import Project


class Source:
    """`text` always ends its lines with a line feed; the file's own line ends come back on writing."""

    def __init__(self, project: Project, path: Path, text: str, writable: bool = True) -> None:
        self.project = project
        self.path = path
        self.folder = str(path.parent)
        self.original = self.text = text
        # False for a module that was only read because one of the user's paths imports it.
        self.writable = writable
        self.original_lines = self.lines
        # For each line, the original line that it was; negative for a new line that stands near it.
        self.origins = list(range(1, len(self.lines) + 1))
        self.graph_mode = False
        self.untraced = False

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.path}>"

    def update(self, text: str, origins: list[int]) -> None:
        """Take new text, and forget all that was worked out from the old."""
        self.text, self.origins = text, origins
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.text)

    @cached_property
    def line_starts(self) -> Sequence[int]:
        return self.lines.starts

    def original_line(self, line: int) -> int:
        """The line of the user's file that a line of the current text came from."""
        return abs(self.origins[min(line, len(self.origins)) - 1])

    @cached_property
    def code(self) -> str:
        """The text without comments and docstrings, spaced as a formatter would around dots and calls."""
        return code_in(self.text)

    def mentions(self, needles: tuple[str, ...]) -> bool:
        """Whether the code holds one of these. It is a quick way to skip a file, and decides nothing."""
        known = self._mentioned
        if (answer := known.get(needles)) is None:
            answer = known[needles] = self.search(needles)
        return answer

    def search(self, needles: tuple[str, ...]) -> bool:
        """`mentions`, for what is asked only once."""
        return any(map(self.code.__contains__, needles)) or not needles

    @cached_property
    def _mentioned(self) -> dict[tuple[str, ...], bool]:
        return {}


class DataFile(Source):
    """A YAML or JSON file, or one that lists requirements. It is edited with `edits.replace_span`."""

    @cached_property
    def code(self) -> str:
        return (
            without_yaml_comments(self.text) if self.path.suffix.lower() in (".yaml", ".yml") else self.text
        )
