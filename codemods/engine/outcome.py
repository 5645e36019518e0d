"""All that a run has to say, as plain data."""

from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from codemods.analysis.options import TARGETS
from codemods.engine.findings import Reported
from codemods.engine.signatures import ChangedSignature
from codemods.engine.verdicts import Verdict
from codemods.project.changes import Change


@dataclass
class Outcome:
    files: int = 0
    # The target.
    ray: str = TARGETS[-1]
    changes: list[Change] = field(default_factory=list)
    findings: list[Reported] = field(default_factory=list)
    refused: dict[Path, str] = field(default_factory=dict)
    programs: list[Verdict] = field(default_factory=list)
    signatures: list[ChangedSignature] = field(default_factory=list)
    # The top-level packages that the resulting code imports.
    imported: set[str] = field(default_factory=set)
    # What to install for it, in pip's notation, each with the reason if its name does not tell.
    needs: dict[str, str] = field(default_factory=dict)
    in_graph_mode: list[Path] = field(default_factory=list)
    # Besides the files of the run, the outcome rests on what is, or is not, at these paths.
    looked_for: dict[str, str | None] = field(default_factory=dict, compare=False)

    def add(self, other: "Outcome") -> None:
        """Take in the outcome for a separate project."""
        by_path = attrgetter("path")
        self.files += other.files
        self.changes = sorted(self.changes + other.changes, key=by_path)
        self.findings = sorted(self.findings + other.findings, key=by_path)
        self.refused |= other.refused
        self.programs = sorted(self.programs + other.programs, key=by_path)
        self.signatures = sorted(self.signatures + other.signatures, key=by_path)
        self.imported |= other.imported
        self.needs |= other.needs
        self.in_graph_mode = sorted(self.in_graph_mode + other.in_graph_mode)
        self.looked_for |= other.looked_for
