"""`check --statistics`: how ready a project is, by rule and by file."""

from collections.abc import Callable, Iterator, Sequence

from codemods.engine import Level
from codemods.engine.catalogue import entries
from codemods.engine.findings import Reported
from codemods.engine.migration import Outcome
from tfshim.cli.formats import totals
from tfshim.cli.terminal import label, paint


def tables(outcome: Outcome) -> Iterator[str]:
    names = {entry.code: entry.name for entry in entries()}
    if outcome.findings:
        yield from _table("rule", outcome.findings, lambda each: f"{each.code} {names.get(each.code, '')}")
        yield from _table("file", outcome.findings, lambda each: label(each.path))
    needy = {each.path for each in outcome.findings if each.level.leaves_work} | outcome.refused.keys()
    yield f"{max(outcome.files - len(needy), 0)} of {outcome.files} files need no work by hand."
    yield totals(outcome)


def _table(title: str, findings: Sequence[Reported], key: Callable[[Reported], str]) -> Iterator[str]:
    rows: dict[str, list[int]] = {}
    for each in findings:
        column = 1 if each.level.leaves_work else 0 if each.level is Level.FIX else 2
        rows.setdefault(key(each), [0, 0, 0])[column] += 1
    yield paint(f"fixable  by hand  notes  {title}", "bold")
    for name, (fixable, by_hand, notes) in sorted(
        rows.items(), key=lambda row: (-row[1][1], -row[1][0], row[0])
    ):
        yield f"{fixable:7}  {by_hand:7}  {notes:5}  {name}"
    yield ""
