"""Where in the user's code a step was taken, and which line of the original that was."""

import difflib
import functools
import linecache
import os
import re
import sys
import threading
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

_RUNS_SESSION = re.compile(
    r"[^#]*(sess\w*(\(\))?\.run|\.eval|(model|net|actor|critic)\w*\.fit|\.train_on_batch)\(", re.IGNORECASE
)
_INITIALIZES = re.compile(r"run\(tf\.[\w.]*(variables_initializer|initialize_all_variables)\(\)\)")
# Words that every run has, and that migrating takes away.
_SESSION_WORDS = {"sess", "session", "run", "feed", "dict", "self", "op"}
# A bracket in a long string would otherwise join the rest of the file.
_LONGEST_STATEMENT = 40


class Frame(NamedTuple):
    file: str  # From the root of the project.
    function: str
    line: int


class Site(NamedTuple):
    """The user's part of the stack, innermost first, and the thread, numbered in order of starting."""

    thread: int
    frames: Tuple[Frame, ...]

    def __str__(self) -> str:
        return "{0.file}:{0.line}".format(self.frames[0]) if self.frames else ""

    @classmethod
    def from_json(cls, value: Any) -> "Site":
        return cls(value[0], tuple(Frame(*frame) for frame in value[1]))


class Stacks:
    """Reads the stack of a program whose own files are under `root`."""

    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, "")
        self._files: Dict[str, Optional[str]] = {}
        self.threads = 0

    def number_threads(self) -> None:
        """Numbers the threads that the user's code starts, which is done in the same order on both sides."""
        start = threading.Thread.start

        def numbered(thread: Any) -> None:
            if self.is_users(sys._getframe(1)) or self.site().frames and "concurrent" in _caller_module():
                self.threads += 1
                thread.tfshim_number = self.threads
            start(thread)

        threading.Thread.start = numbered  # type: ignore[method-assign, assignment]

    def relative(self, filename: str) -> Optional[str]:
        if filename not in self._files:
            path = os.path.abspath(filename)
            inside = path.startswith(self._root) and not filename.startswith("<")
            self._files[filename] = path[len(self._root) :].replace(os.sep, "/") if inside else None
        return self._files[filename]

    def is_users(self, frame: Any) -> bool:
        return self.relative(frame.f_code.co_filename) is not None

    def walk(self) -> Tuple[List[Any], List[Any]]:
        """The library frames inside the user's innermost one, and the user's frames."""
        inside, users = [], []  # type: List[Any], List[Any]
        frame: Any = sys._getframe(1)
        while frame is not None:
            if self.is_users(frame):
                users.append(frame)
            elif not users:
                inside.append(frame)
            frame = frame.f_back
        return inside, users

    def site(self) -> Site:
        # Python 3.12 runs comprehensions in the frame around them.
        frames = [
            frame for frame in self.walk()[1] if not frame.f_code.co_name.endswith(("comp>", "genexpr>"))
        ]
        places = (
            Frame(str(self.relative(f.f_code.co_filename)), f.f_code.co_name, f.f_lineno) for f in frames
        )
        return Site(getattr(threading.current_thread(), "tfshim_number", 0), tuple(places))


def _caller_module() -> str:
    return str(sys._getframe(2).f_globals.get("__name__"))


class Lines:
    """Relates the lines of the migrated files to those of the originals, by their text alone."""

    def __init__(self, old_root: str, new_root: str) -> None:
        self._roots = (old_root, new_root)
        self._hunks = functools.lru_cache(maxsize=None)(self._find_hunks)

    def likeness(self, old: Site, new: Site) -> Optional[float]:
        """How well two sites agree, or None if `new` cannot have come from `old`."""
        if old.thread != new.thread or not old.frames:
            return None
        # The migrated code may go through helpers of its own, or one that ran a session may be gone.
        ways = [(0, added) for added in range(len(new.frames))]
        ways += [(gone, 0) for gone in range(1, len(old.frames))]
        for gone, added in ways:
            before, after = old.frames[gone:], new.frames[added:]
            if [frame[:2] for frame in before] == [frame[:2] for frame in after]:
                scores = [self._likeness(*pair) for pair in zip(before, after)]
                if min(scores) < 0 or (gone and not self._is_gone(old.frames[gone - 1])):
                    return None
                return sum(scores) / len(scores)
        return None

    def _is_gone(self, frame: Frame) -> bool:
        """Whether the migration has replaced or removed this line of the original."""
        hunks = self._hunks(frame.file)
        return any(tag == "replace" and start < frame.line <= end for tag, start, end, _, _ in hunks)

    def _likeness(self, old: Frame, new: Frame) -> float:
        old_lines, new_lines = self._statement(0, old), self._statement(1, new)
        words = self._words(0, old.file, old_lines), self._words(1, new.file, new_lines)
        common = len(words[0] & words[1])
        shared = common / max(1, len(words[0] | words[1]))
        for tag, old_start, old_end, new_start, new_end in self._hunks(old.file):
            if (
                tag == "equal"
                and old_start < old.line <= old_end
                and new.line - new_start == old.line - old_start
            ):
                return 2 + shared
            hunk = range(old_start + 1, old_end + 1), range(new_start + 1, new_end + 1)
            if tag == "replace" and set(hunk[0]) & set(old_lines) and set(hunk[1]) & set(new_lines):
                # Fetches move into the function, so words that only the old line has say nothing.
                return 1 + common / max(1, len(words[1]))
        return shared if shared >= 0.5 else -1

    def _text(self, side: int, file: str) -> List[str]:
        return [line.strip() for line in linecache.getlines(str(Path(self._roots[side], file)))]

    def _find_hunks(self, file: str) -> List[Tuple[str, int, int, int, int]]:
        """The equal stretches, and the replaced ones between them. Blank lines alone anchor nothing."""
        old, new = self._text(0, file), self._text(1, file)
        hunks, old_end, new_end = [], 0, 0
        for old_start, new_start, size in difflib.SequenceMatcher(
            None, old, new, False
        ).get_matching_blocks():
            if size == 0 or any(old[old_start : old_start + size]):
                hunks.append(("replace", old_end, old_start, new_end, new_start))
                old_end, new_end = old_start + size, new_start + size
                hunks.append(("equal", old_start, old_end, new_start, new_end))
        return hunks

    def _statement(self, side: int, frame: Frame) -> range:
        return statement_around(self._text(side, frame.file), frame.line)

    def _words(self, side: int, file: str, lines: range) -> Set[str]:
        text = " ".join(self._text(side, file)[lines.start - 1 : lines.stop - 1])
        return set(re.findall(r"[a-z]+", text.lower())) - _SESSION_WORDS


def statement_around(lines: Sequence[str], wanted: int) -> range:
    """The lines that brackets join to the wanted one. Python versions blame different lines of a call."""
    start, depth = 1, 0
    for number, line in enumerate(lines, 1):
        code = re.sub(r"""(["']).*?\1|#.*""", "", line).rstrip()
        depth = max(0, depth + len(re.findall(r"[(\[{]", code)) - len(re.findall(r"[)\]}]", code)))
        if (depth == 0 and not code.endswith("\\")) or number - start > _LONGEST_STATEMENT:
            if number >= wanted:
                return range(start, number + 1)
            start, depth = number + 1, 0
    return range(wanted, wanted + 1)


def run_statements(sources: Dict[str, str]) -> List[Tuple[str, range]]:
    """Each statement that looks as if it takes a step in a session, with its file."""
    found = []
    for file, text in sources.items():
        lines = text.split("\n")
        runs = [
            number
            for number, line in enumerate(lines, 1)
            if _RUNS_SESSION.match(line) and not _INITIALIZES.search(line)
        ]
        found += [(file, statement_around(lines, number)) for number in runs]
    return found
