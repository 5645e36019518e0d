"""Work that an earlier run left for a person, in code that no longer shows which API it was written for."""

from collections.abc import Iterable, Iterator

from codemods.engine import Finding


def still_due(findings: Iterable[Finding], is_first_run: bool) -> Iterator[Finding]:
    """All findings at first. Later only those for a person: an edit must not be made twice."""
    return (each for each in findings if is_first_run or each.severity.leaves_work)
