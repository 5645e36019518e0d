"""Writing to a terminal: colour and progress only on a real one, and never a user's control characters."""

import functools
import os
import sys
import time
from pathlib import Path
from typing import TextIO

from tfshim.cli.table import printable

_COLOURS = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}


def shown(path: Path) -> str:
    """A path as the user would type it."""
    return _seen_from(os.getcwd(), path)


@functools.cache
def _seen_from(here: str, path: Path) -> str:
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()


def label(path: Path) -> str:
    """A path that is safe at the start of a line."""
    text = printable(shown(path))
    return "./" + text if text.lstrip().startswith("::") else text


def paint(text: str, colour: str, stream: TextIO | None = None) -> str:
    wanted = (
        (stream or sys.stdout).isatty()
        and not os.environ.get("NO_COLOR")
        and os.environ.get("TERM") != "dumb"
    )
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if wanted else text


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class ProgressBar:
    """Appears on stderr once a run has taken a second, and leaves no trace."""

    def __init__(self) -> None:
        self._due = time.monotonic() + 1 if sys.stderr.isatty() else float("inf")
        self._share = 0.0

    def __call__(self, share: float) -> None:
        if time.monotonic() >= self._due:
            self._due, self._share = time.monotonic() + 0.1, max(self._share, share, 0.01)
            sys.stderr.write(f"\r[{'#' * int(self._share * 30):30}] {self._share:4.0%}")
            sys.stderr.flush()

    def clear(self) -> None:
        if self._share:
            sys.stderr.write("\r\x1b[K")
