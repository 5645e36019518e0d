"""Reading a log: its exceptions, each with the line that raised it, also from inside a Ray worker's."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

_COLOUR = re.compile(r"(?:\x1b|\\x1b|\^\[)\[[\d;]*m")
# What Ray puts before each line of a worker, and what pytest puts before an exception.
_PREFIX = re.compile(r"^(?:\s*\([\w.]* ?pid=\d+[^)]*\) ?|E {3})+", re.MULTILINE)
_FRAME = re.compile(r'File "(?P<path>[^"]+)", line \d+|^(?:File )?(?P<notebook>\S+\.py)(?::\d+,)? in ')
_EXCEPTION = re.compile(r"(?<![\w\"'`])(?:\w+\.)*\w*(?:Error|Exception|NotFound|DeprecatedEnv)(?:\(\w+\))?: ")
_SECTION = re.compile(r"\s*(Traceback|During handling|The above exception|File \"|\d{4}-\d\d-\d\d )")
_INSTALLED = ("site-packages", "dist-packages")
# Messages go on for pages where they print a tensor or a config.
_MOST_LINES = 12
_MOST_CHARACTERS = 2000


@dataclass(frozen=True)
class Failure:
    # From the exception's name on, with single spaces for all white space.
    message: str
    # The files of its traceback, outermost first, and the code that is shown for them.
    paths: tuple[str, ...] = ()
    code: tuple[str, ...] = ()

    @property
    def installed_package(self) -> str | None:
        """The package in which it was raised, if that is an installed one."""
        parts = PurePosixPath(self.paths[-1].replace("\\", "/")).parts if self.paths else ()
        inside = [after for before, after in zip(parts, parts[1:], strict=False) if before in _INSTALLED]
        return inside[-1].removesuffix(".py") if inside else None


def plain(log: str) -> str:
    """Without colours and workers' prefixes, and with the line breaks of a traceback that was quoted."""
    log = _COLOUR.sub("", log.replace("\r\n", "\n"))
    return _PREFIX.sub("", log.replace("\\n", "\n").replace("\\'", "'").replace('\\"', '"'))


def failures(log: str) -> list[Failure]:
    """In the order of the log, in which a cause comes before the errors that it led to."""
    lines = [line[:_MOST_CHARACTERS] for line in plain(log).split("\n")]
    found: dict[str, Failure] = {}
    paths: list[str] = []
    code: list[str] = []
    for number, line in enumerate(lines):
        frame = _FRAME.search(line)
        if exception := _EXCEPTION.search(line):
            message = _message(line[exception.start() :], lines[number + 1 : number + _MOST_LINES])
            found.setdefault(message, Failure(message, tuple(paths), tuple(code)))
            paths, code = [], []
        if frame:
            paths.append(frame["path"] or frame["notebook"])
        elif paths and line.strip(" ^~"):
            code.append(line.strip())
    return list(found.values())


def _message(first: str, following: list[str]) -> str:
    lines = [first]
    for line in following:
        if _SECTION.match(line) or _EXCEPTION.search(line):
            break
        lines.append(line)
    return " ".join(" ".join(lines).split())[:_MOST_CHARACTERS]
