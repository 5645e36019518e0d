"""The outcome as Markdown, for a pull request or a job summary. The user's text stays in code spans."""

import re
from collections.abc import Iterable, Iterator, Sequence

from codemods.engine.outcome import Outcome
from tfshim.cli import programs
from tfshim.cli.table import printable
from tfshim.cli.terminal import count, label

# GitHub takes 65,536 characters in a comment.
_MOST_ROWS = 100
_LONGEST_MESSAGE = 300


def as_markdown(outcome: Outcome, totals: str) -> Iterator[str]:
    yield from ("## tfshim", "", totals, "")
    if outcome.programs:
        yield from (programs.tally(outcome.programs), "")
        rows = programs.rows(outcome.programs, outcome.ray)
        if len(rows) > _MOST_ROWS:
            rows.reverse()  # so that the ready ones are cut
        yield from _table(programs.HEADINGS, [(_code(p), v, ray, _code(held)) for p, v, ray, held in rows])
    if groups := programs.folded(finding for finding in outcome.findings if finding.level.leaves_work):
        yield from ("### Left to do", "")
        left = [
            (first.code, _code(programs.place(first)), str(1 + len(more)), _code(first.message))
            for first, *more in groups
        ]
        yield from _table(("Rule", "First at", "Times", "Why"), left)
    if outcome.signatures:
        yield from ("### Changed signatures", "")
        changed = [
            (_code(label(change.path)), _code(change.before), _code(change.after or "") or "removed")
            for change in outcome.signatures
        ]
        yield from _table(("File", "Before", "After"), changed)
    if outcome.refused:
        yield from ("### Left untouched", "")
        refused = [(_code(label(path)), _code(why)) for path, why in sorted(outcome.refused.items())]
        yield from _table(("File", "Why"), refused)


def _table(headings: Sequence[str], rows: Sequence[Iterable[str]]) -> Iterator[str]:
    for row in (headings, ["---"] * len(headings), *rows[:_MOST_ROWS]):
        yield f"| {' | '.join(row)} |"
    if len(rows) > _MOST_ROWS:
        yield from ("", f"And {count(len(rows) - _MOST_ROWS, 'more row')}.")
    yield ""


def _code(text: str) -> str:
    """A code span that nothing in the text can end, nor the cell that it is in."""
    text = printable(text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "...")
    text = re.sub(r"(\\*)\|", lambda bar: bar[1] * 2 + "\\|", text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if len(fence) > 1 else ""
    return text and f"{fence}{padding}{text}{padding}{fence}"
