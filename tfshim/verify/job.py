"""What the command asks of the probe, and what the probe answers. Both travel as JSON."""

import json
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

VERSION = 1

SAME = "same"
DIFFERS = "differs"
NOT_COMPARED = "not compared"
#: The function of the rows on an algorithm's settings.
ALGORITHM = "(algorithm)"
#: The outputs of rows on how a model is built.
LISTED, NO_RETRACE = "listed and trained", "no retrace"


class Job(NamedTuple):
    """One run of the probe."""

    recording: bool  # The original is recorded, and the migrated code replayed.
    project: str  # The user's own folder.
    root: str  # The copy of the project that runs.
    other_root: str
    folder: str  # Where the recording and the outcome are kept.
    script: Optional[str]
    arguments: List[str]
    model: Optional[Dict[str, Any]]  # For an RLlib model: how to build it, or {} to find it in the script.
    steps: int
    rtol: float
    atol: float
    timeout: float
    patience: float  # A loop that shows nothing new for so many seconds is taken to be endless.

    @property
    def outcome_path(self) -> Path:
        return Path(self.folder, "recorded.json" if self.recording else "replayed.json")

    @property
    def log_path(self) -> Path:
        return self.outcome_path.with_suffix(".log")


class Row(NamedTuple):
    """One comparison. `old` and `new` say where: a file and a line, or "" if there is no such place."""

    function: str
    output: str
    step: int
    status: str
    largest: Optional[float]
    detail: str
    old: str
    new: str


class Outcome(NamedTuple):
    """How a run of the probe ended."""

    rows: List[Row]
    steps: int  # How many were recorded, or replayed.
    ending: str  # "finished", "stopped", "timeout" or "failed"
    error: str = ""  # What ended the program, or else one of its threads.
    early: bool = False  # The migrated code did not get as far as the original.
    #: Sentences on where the program trains, saves or restores without being compared.
    gaps: Sequence[str] = ()


def save(value: Any, path: Path) -> None:
    """Writes a Job or an Outcome, whole or not at all."""
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps({"version": VERSION, "fields": value._asdict()}), "utf-8")
    partial.replace(path)


def _fields(path: Path) -> Any:
    document = json.loads(path.read_text("utf-8"))
    if document["version"] != VERSION:
        raise ValueError("{} was written by another version of tfshim".format(path))
    return document["fields"]


def load_job(path: Path) -> Job:
    return Job(**_fields(path))


def load_outcome(path: Path) -> Outcome:
    outcome = Outcome(**_fields(path))
    return outcome._replace(rows=[Row(*row) for row in outcome.rows])
