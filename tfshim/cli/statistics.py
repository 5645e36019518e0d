"""`check --statistics`: how ready a project is, by program, by rule and by file."""

from collections.abc import Callable, Iterator, Sequence

from codemods.engine import Level
from codemods.engine.catalogue import entries
from codemods.engine.findings import Reported
from codemods.engine.outcome import Outcome
from tfshim.cli import programs
from tfshim.cli.formats import totals
from tfshim.cli.terminal import label, paint


def tables(outcome: Outcome) -> Iterator[str]:
    names = {entry.code: entry.name for entry in entries()}
    yield from programs.table(outcome.programs, outcome.ray, whole=True)
    if outcome.findings:
        yield from _table(
            "rule", outcome.findings, lambda finding: f"{finding.code} {names.get(finding.code, '')}"
        )
        yield from _table("file", outcome.findings, lambda finding: label(finding.path))
    needy = {
        finding.path for finding in outcome.findings if finding.level.leaves_work
    } | outcome.refused.keys()
    yield f"{max(outcome.files - len(needy), 0)} of {outcome.files} files need no work by hand."
    yield totals(outcome)


def _table(title: str, findings: Sequence[Reported], key: Callable[[Reported], str]) -> Iterator[str]:
    rows: dict[str, list[int]] = {}
    for finding in findings:
        column = 1 if finding.level.leaves_work else 0 if finding.level is Level.FIX else 2
        rows.setdefault(key(finding), [0, 0, 0])[column] += 1
    yield paint(f"fixable  by hand  notes  {title}", "bold")
    for name, (fixable, by_hand, notes) in sorted(
        rows.items(), key=lambda row: (-row[1][1], -row[1][0], row[0])
    ):
        yield f"{fixable:7}  {by_hand:7}  {notes:5}  {name}"
    yield ""
