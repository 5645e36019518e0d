"""A baseline: the findings that a team has accepted, known by their code rather than their line number."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from codemods.engine.comments import TODO
from codemods.engine.findings import Reported
from codemods.project import stages
from codemods.project.discovery import CODE_SUFFIXES
from tfshim.cli import UsageError

DEFAULT = "tfshim-baseline.json"
FORMAT = 1
# The file, from the baseline's folder; the rule; the line's text, without white space.
Key = tuple[str, str, str]
# Stands for the rule in the key of a file that does not parse, with the reason for the line's text.
UNREAD = "unread"


@dataclass(frozen=True)
class Baseline:
    folder: Path
    accepted: Counter[Key]

    def new_among(self, findings: Sequence[Reported]) -> list[Reported]:
        left, new = Counter(self.accepted), []
        for finding in findings:
            key = _key(finding, self.folder)
            left[key] -= 1
            if left[key] < 0:
                new.append(finding)
        return new

    def newly_refused(self, refused: Mapping[Path, str]) -> dict[Path, str]:
        return {
            path: why
            for path, why in refused.items()
            if not self.accepted[_refusal_key(path, why, self.folder)]
        }


def _refusal_key(path: Path, why: str, folder: Path) -> Key:
    """The cause alone: not the line that it is on, nor the advice after the colon."""
    return _relative(path, folder), UNREAD, re.sub(r"(cell|line) \d+,? ", "", why.partition(":")[0])


def _key(finding: Reported, folder: Path) -> Key:
    code = finding.source_line.partition(TODO)[0]
    return _relative(finding.path, folder), finding.code, "".join(code.split())


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def is_source(path: Path) -> bool:
    """Whether what follows `--write-baseline` is something to check, and so no place for a baseline."""
    return path.is_dir() or path.suffix.lower() in CODE_SUFFIXES


def read(file: Path) -> Baseline:
    try:
        data = json.loads(file.read_bytes())
        if data["format"] > FORMAT:
            raise UsageError(f"{file} was written by a newer tfshim: upgrade it")
        rows = {(row["file"], row["rule"], row["code"]): int(row["count"]) for row in data["findings"]}
    except FileNotFoundError as error:
        raise UsageError(f"there is no baseline {file}: make it with --write-baseline") from error
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(f"{file} is not a tfshim baseline") from error
    return Baseline(file.resolve().parent, Counter(rows))


def write(
    file: Path, findings: Sequence[Reported], refused: Mapping[Path, str], checked: Collection[Path]
) -> None:
    """Accept the findings and the `refused` files. What the baseline holds for other files stays in it."""
    folder = file.resolve().parent
    names = {_relative(path, folder) for path in checked}
    old = read(file).accepted if file.exists() and file.stat().st_size else Counter()
    accepted = Counter(
        {key: n for key, n in old.items() if key[0] not in names and (folder / key[0]).exists()}
    )
    accepted.update(_key(finding, folder) for finding in findings)
    accepted.update(_refusal_key(path, why, folder) for path, why in refused.items())
    rows = [
        {"file": key[0], "rule": key[1], "code": key[2], "count": n} for key, n in sorted(accepted.items())
    ]
    try:
        stages.replace(
            file.resolve(), (json.dumps({"format": FORMAT, "findings": rows}, indent=1) + "\n").encode()
        )
    except OSError as error:
        raise UsageError(f"{file} cannot be written: {error.strerror}") from error
