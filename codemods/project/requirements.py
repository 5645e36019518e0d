"""The versions that a project pins in requirements files, setup.py, pyproject.toml and environment.yml."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_NAMES = re.compile(
    r"(.*[-_.])?(requirements|constraints).*\.(txt|in)|setup\.(py|cfg)|pyproject\.toml|(environment|conda).*\.ya?ml"
)
_CLAUSE = r"(?:===?|[<>!~]=|[<>=^~])[ \t]*\d[\w.*+]*"
_NAME = r"(?<![\w./-])(?P<name>[A-Za-z][\w.-]*)(?:\[[\w, -]*\])?"
_PIN = re.compile(rf"{_NAME}[ \t(]*(?P<versions>{_CLAUSE}(?:[ \t]*,[ \t]*{_CLAUSE})*)")
# Poetry's `name = "^1.2"` and `name = {version = "1.2", ...}`.
_TABLE_PIN = re.compile(
    rf"""^[ \t]*{_NAME}[ \t]*=[ \t]*(?:\{{.*?version[ \t]*=[ \t]*)?["'](?P<versions>[<>=!~^\d][^"']*)["']"""
)


@dataclass(frozen=True)
class Pin:
    name: str
    # In pip's notation, whatever the file's was.
    specifier: str
    line: int
    column: int


def lists_them(path: Path) -> bool:
    return bool(_NAMES.fullmatch(path.name.lower())) or (
        path.parent.name == "requirements" and path.suffix == ".txt"
    )


def nearby(folder: Path) -> dict[Path, str]:
    """The text of the requirement files of the nearest folder that has some, up to the repository's top."""
    for each in (folder, *folder.parents)[:4]:
        try:
            files = [path for path in each.iterdir() if lists_them(path) and path.is_file()]
            if files or (each / ".git").exists():
                return {path: path.read_text(errors="replace") for path in files}
        except OSError:
            break
    return {}


def pins(path: Path, text: str) -> Iterator[Pin]:
    section = ""
    for number, line in enumerate(text.split("\n"), 1):
        line = re.split(r"(?:^|\s)#", line)[0]
        section = line if line.startswith("[") else section
        table = _TABLE_PIN.match(line) if path.suffix == ".toml" and "dependencies" in section else None
        for match in [table] if table else _PIN.finditer(line):
            if path.suffix == ".py" and line[: match.start()].rstrip()[-1:] not in ("'", '"'):
                continue
            clauses = [_clause("".join(each.split())) for each in match["versions"].split(",")]
            name = re.sub(r"[_.]", "-", match["name"].lower())
            yield Pin(name, ",".join(clauses), number, match.start("name"))


def _clause(text: str) -> str:
    if text[:1].isdigit():
        return "==" + text
    if re.match(r"=\d", text):  # conda's "this, or a release of it"
        return "=" + text.rstrip(".*") + ".*"
    if re.match(r"[\^~]\d", text):
        fixed = text[1:].split(".")[: 2 if text[0] == "~" or text[1] == "0" else 1]
        return f">={text[1:]},=={'.'.join(fixed)}.*"
    return text
