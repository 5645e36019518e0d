"""Edits that the rules would make to their own output. They are never made, but shown to a person.

Rules infer versions and modes from idioms that they then rewrite, so a second run knows less than the first
and may decide otherwise. Nothing says which of the two is right. The first run therefore reads its own
result, and marks it with the rules that would change it. While the mark stands, they leave the file alone.
"""

import re

from codemods.analysis.memo import once_per_run
from codemods.analysis.source import Source
from codemods.engine.comments import TODO
from codemods.engine.findings import Level, Reported
from codemods.engine.rules import Phase, all_rules

UNSETTLED = "IN003"
_MARK = re.compile(rf"{re.escape(TODO)} {UNSETTLED} ((\w+(?:, \w+)*) would .*)")


@once_per_run
def held_rules(source: Source) -> set[str]:
    """The codes of the rules whose edits a mark holds back."""
    return {code for mark in _MARK.finditer(source.original) for code in mark[2].split(", ")}


def standing_marks(source: Source) -> list[Reported]:
    lines = enumerate(source.original_lines, 1) if held_rules(source) else ()
    marks = ((number, _MARK.search(line)) for number, line in lines)
    return [_reported(source, number, mark[1]) for number, mark in marks if mark]


def taken_back(source: Source, findings: list[Reported]) -> list[Reported]:
    """Undo the edits of a file, and give its findings with one that tells of those edits."""
    fixes = sorted((f for f in findings if f.level is Level.FIX), key=lambda fix: (fix.normalises, fix.line))
    if source.text == source.original or not fixes:
        return findings
    source.update(source.original, list(range(1, source.original.count("\n") + 2)))
    telling = next((fix for fix in fixes if fix.code not in _of_the_last_phase()), fixes[0])
    codes = ", ".join(sorted({fix.code for fix in fixes}))
    message = (
        f"{codes} would change this result again ({telling.message}): "
        "to see how, delete this comment and run `tfshim migrate --diff`"
    )
    return [*(f for f in findings if f.level is not Level.FIX), _reported(source, telling.line, message)]


def _of_the_last_phase() -> set[str]:
    return {rule.code for rule in all_rules() if rule.phase is Phase.SHIM}


def _reported(source: Source, line: int, message: str) -> Reported:
    text = source.original_lines[line - 1]
    return Reported(source.path, line, 1, max(len(text), 1), UNSETTLED, Level.MANUAL, message, text)
