"""The last outcome of `check` for each set of paths, which holds until a byte that it rests on changes.

Rules read each other's modules, so an entry is for all files of a run. Entries lie in the user's cache
folder, never in the project: one that comes with a clone is not read, wherever it lies.
"""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.util
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from codemods.analysis.options import Options
from codemods.engine.findings import Level, Reported
from codemods.engine.ledger import INTERNAL_ERROR
from codemods.engine.loading import Inputs, fingerprint
from codemods.engine.outcome import Outcome
from codemods.engine.signatures import ChangedSignature
from codemods.engine.verdicts import Status, Verdict
from codemods.project import pins, surroundings

_KEPT_FOR_SECONDS = 30 * 24 * 3600
# Our own code, and the libraries whose behaviour shows in an outcome.
_OURS = ("codemods", "tfshim.tables")
_LIBRARIES = ("libcst", "yaml")


def remembered(inputs: Inputs, options: Options, compute: Callable[[], Outcome]) -> Outcome:
    """What `compute` gives for these inputs. A cache that cannot be read or written is no error."""
    folder = _folder()
    if folder is None or folder.resolve().is_relative_to(
        surroundings.project_root(inputs.root) or inputs.root
    ):
        return compute()
    place = repr((inputs.root, len(inputs.files), next(iter(inputs.files), None), options))
    entry, key = folder / f"{_digest([place])}.json", _key(inputs, options)
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        stored = json.loads(entry.read_bytes())
        if stored.pop("key") == key and all(
            _now_at(path) == seen for path, seen in stored["looked_for"].items()
        ):
            return _outcome(stored)
    outcome = compute()
    # A rule may have failed for want of memory, and a list of requirements been saved during the run.
    if all(f.code != INTERNAL_ERROR for f in outcome.findings) and _key(inputs, options) == key:
        with contextlib.suppress(OSError):
            _store(entry, {"key": key, **vars(outcome)})
    return outcome


def _folder() -> Path | None:
    if given := os.environ.get("TFSHIM_CACHE_DIR"):
        return Path(given, "tfshim")
    base = os.environ.get("XDG_CACHE_HOME", "")
    base = base if os.path.isabs(base) else os.path.expanduser(os.path.join("~", ".cache"))
    return Path(base, "tfshim") if os.path.isabs(base) else None


def _key(inputs: Inputs, options: Options) -> str:
    return _digest(_all_that_counts(inputs, options))


def _all_that_counts(inputs: Inputs, options: Options) -> Iterator[str | bytes]:
    yield repr((sys.version, options, inputs.root, inputs.frozen, inputs.users is None))
    yield _version_of_the_tool()
    for path, data in inputs.files.items():
        yield from (str(path), data)
    for path, user in (inputs.users or {}).items():
        yield from (str(path), user.reason, user.data)
    for path, text in pins.read_from_disk(inputs.root, inputs.files).items():
        yield from (str(path), text)


@functools.cache
def _version_of_the_tool() -> str:
    return _digest(_the_tool())


def _the_tool() -> Iterator[str | bytes]:
    for name in (*_OURS, *_LIBRARIES):
        spec = importlib.util.find_spec(name)
        origin = spec.origin if spec and spec.origin else os.devnull
        if name in _LIBRARIES:
            yield repr((origin, os.stat(origin).st_ctime_ns))
            continue
        for folder, inner, names in os.walk(os.path.dirname(origin)):
            inner[:] = sorted(set(inner) - {"__pycache__"})
            for file in sorted(names):
                with open(os.path.join(folder, file), "rb") as source:
                    yield from (file, source.read())


def _digest(parts: Iterable[str | bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="backslashreplace")
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return digest.hexdigest()


def _now_at(path: str) -> str | None:
    return fingerprint(surroundings.read(Path(path))) if os.path.isfile(path) else None


def _store(entry: Path, fields: dict[str, Any]) -> None:
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    (entry.parent / ".gitignore").write_text("*\n")
    fields["refused"] = list(fields["refused"].items())
    with tempfile.NamedTemporaryFile("w", dir=entry.parent, suffix=".json", delete=False) as file:
        file.write(json.dumps(fields, default=_plain))
    os.replace(file.name, entry)
    for other in entry.parent.glob("*.json"):
        if other.stat().st_mtime < time.time() - _KEPT_FOR_SECONDS:
            other.unlink()


def _plain(value: object) -> object:
    if isinstance(value, Level | Status):
        return value.value
    if isinstance(value, set):
        return sorted(value)
    return vars(value) if dataclasses.is_dataclass(value) else str(value)


def _outcome(stored: dict[str, Any]) -> Outcome:
    converted = {
        "findings": list(map(_finding, stored["findings"])),
        "refused": {Path(path): why for path, why in stored["refused"]},
        "programs": list(map(_verdict, stored["programs"])),
        "signatures": [
            ChangedSignature(**{**row, "path": Path(row["path"])}) for row in stored["signatures"]
        ],
        "imported": set(stored["imported"]),
        "in_graph_mode": list(map(Path, stored["in_graph_mode"])),
    }
    return Outcome(**{**stored, **converted})


def _finding(stored: dict[str, Any]) -> Reported:
    cell = stored["cell"] and tuple(stored["cell"])
    return Reported(**{**stored, "path": Path(stored["path"]), "level": Level(stored["level"]), "cell": cell})


def _verdict(stored: dict[str, Any]) -> Verdict:
    converted = {
        "path": Path(stored["path"]),
        "status": Status(stored["status"]),
        "findings": list(map(_finding, stored["findings"])),
        "unparsed": list(map(Path, stored["unparsed"])),
        "unwritten": list(map(Path, stored["unwritten"])),
    }
    return Verdict(**{**stored, **converted})
