"""Chooses how this system keeps the program from changing the user's files."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Iterable, List, NamedTuple, Optional

OVERLAY, LANDLOCK, SEATBELT = "overlay", "landlock", "seatbelt"
_KINDS = {"linux": (OVERLAY, LANDLOCK), "darwin": (SEATBELT,)}
_WRITE = "import sys\ntry: open(sys.argv[1], 'w').close()\nexcept PermissionError: pass"


class Guard(NamedTuple):
    kind: str
    #: What to put before a command.
    prefix: List[str]

    @property
    def takes_writes(self) -> bool:
        """Whether a write to a guarded file seems to work. The other guards make it fail."""
        return self.kind == OVERLAY


def choose(folders: Iterable[Path], scratch: Path) -> Optional[Guard]:
    """The best guard that works here."""
    guards = (attempt(kind, folders, scratch, False) for kind in _KINDS.get(sys.platform, ()))
    return next(filter(None, guards), None)


def attempt(kind: str, folders: Iterable[Path], scratch: Path, offline: bool) -> Optional[Guard]:
    """The guard of this kind, if a trial write under it leaves no trace.

    With `offline`, an overlay also leaves the program only a loopback network of its own.
    """
    bait, writable = scratch / "bait", scratch / "run"
    for folder in (bait, writable):
        folder.mkdir(exist_ok=True)
    every = {bait, *folders}
    outermost = sorted(str(folder) for folder in every if every.isdisjoint(folder.parents))
    if kind == SEATBELT:
        rule = "({} file-write* (subpath {}))"
        rules = [rule.format("deny", json.dumps(folder, ensure_ascii=False)) for folder in outermost]
        rules.append(rule.format("allow", json.dumps(str(writable), ensure_ascii=False)))
        prefix = ["/usr/bin/sandbox-exec", "-p", "(version 1)(allow default)" + "".join(rules)]
    else:
        spec = {"kind": kind, "folders": outermost, "scratch": str(writable), "offline": offline}
        path = scratch / "guard-{}-{}.json".format(kind, offline)
        path.write_text(json.dumps(spec), "utf-8")
        prefix = [sys.executable, "-IBS", str(Path(__file__).with_name("confine.py")), str(path)]
    trace = bait / kind
    try:
        failed = subprocess.call(
            [*prefix, sys.executable, "-IBSc", _WRITE, str(trace)], stderr=subprocess.DEVNULL
        )
    except OSError:
        return None
    return None if failed or trace.exists() else Guard(kind, prefix)
