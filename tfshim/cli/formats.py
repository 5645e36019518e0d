"""The formats of `check`. Each turns an outcome into lines."""

import json
import os
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from codemods.engine import Level
from codemods.engine.catalogue import entries
from codemods.engine.findings import Reported
from codemods.engine.migration import Outcome
from tfshim.cli import version
from tfshim.cli.table import printable
from tfshim.cli.terminal import count, label, paint, shown

JSON_FORMAT = 1
_WIDEST = 160
_WAY_OUT = {
    Level.FIX: "`tfshim migrate` fixes this",
    Level.NOTE: "a note: it does not fail the check",
    Level.MANUAL: "`tfshim migrate` leaves this to you",
    Level.UNTRACED: "`tfshim migrate` leaves this program without tracing",
    Level.GRAPH: "`tfshim migrate` leaves this program in graph mode",
    Level.BLOCKED: "`tfshim migrate` cannot make this run on the target",
}


def headline(finding: Reported) -> str:
    line = f"cell {finding.cell[0]}:{finding.cell[1]}" if finding.cell else finding.line
    colour = "red" if finding.level.leaves_work else "yellow" if finding.level is Level.FIX else "cyan"
    place = paint(f"{label(finding.path)}:{line}:{finding.column}:", "bold")
    return f"{place} {paint(finding.code, colour)} {printable(finding.message)}"


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    widths = (0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
    return sum(widths)


def _excerpt(finding: Reported) -> Iterator[str]:
    start = finding.column - 1
    first = max(start - _WIDEST // 2, 0) if len(finding.source_line) > _WIDEST else 0
    line = finding.source_line[first : first + _WIDEST]
    whole, before, marked = (
        printable(part).replace("\t", "    ")
        for part in (line, line[: start - first], line[start - first :][: finding.width])
    )
    number = str(finding.cell[1] if finding.cell else finding.line)
    gutter = " " * len(number)
    yield f"  {paint(number + ' |', 'dim')} {whole}"
    carets = " " * _columns(before) + paint("^" * max(_columns(marked), 1), "red")
    yield f"  {paint(gutter + ' |', 'dim')} {carets}"
    yield f"  {gutter} = {_WAY_OUT[finding.level]}"


def totals(outcome: Outcome) -> str:
    failing = [each for each in outcome.findings if each.level is not Level.NOTE]
    unread = f" {count(len(outcome.refused), 'file')} could not be checked." if outcome.refused else ""
    if not failing:
        return f"No findings in {count(outcome.files, 'file')}.{unread}"
    fixed = sum(each.level is Level.FIX for each in failing)
    return (
        f"{count(len(failing), 'finding')} in {count(len({each.path for each in failing}), 'file')}: "
        f"`tfshim migrate` fixes {fixed} and leaves {len(failing) - fixed}. "
        f"`tfshim explain RULE` says more.{unread}"
    )


def as_text(outcome: Outcome) -> Iterator[str]:
    for finding in outcome.findings:
        yield from (headline(finding), *_excerpt(finding), "")
    yield totals(outcome)


def as_json(outcome: Outcome) -> Iterator[str]:
    findings = [
        {
            "path": shown(each.path),
            "cell": each.cell and each.cell[0],
            "line": each.cell[1] if each.cell else each.line,
            "column": each.column,
            "rule": each.code,
            "level": each.level.value,
            "fixable": each.level is Level.FIX,
            "message": each.message,
        }
        for each in outcome.findings
    ]
    refused = [{"path": shown(path), "reason": why} for path, why in sorted(outcome.refused.items())]
    yield json.dumps(
        {"format": JSON_FORMAT, "files": outcome.files, "findings": findings, "refused": refused}, indent=1
    )


def _message(finding: Reported) -> str:
    cell = f"Cell {finding.cell[0]}, line {finding.cell[1]}: " if finding.cell else ""
    return f"{cell}{finding.message} ({_WAY_OUT[finding.level]})"


def _severity(level: Level, least: str) -> str:
    return "error" if level.leaves_work else "warning" if level is Level.FIX else least


def _location(path: Path, finding: Reported | None = None) -> dict[str, Any]:
    uri = path.as_uri() if os.path.isabs(shown(path)) else quote(os.fsencode(shown(path)))
    place: dict[str, Any] = {"artifactLocation": {"uri": uri}}
    if finding and finding.cell:  # a cell's lines are not the file's
        place["region"] = {"startLine": 1}
    elif finding:
        end = finding.column + finding.width
        place["region"] = {"startLine": finding.line, "startColumn": finding.column, "endColumn": end}
    return {"physicalLocation": place}


def _sarif_text(text: str) -> dict[str, str]:
    # Square brackets would make a link of the user's code.
    return {"text": text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")}


def as_sarif(outcome: Outcome) -> Iterator[str]:
    used = {each.code for each in outcome.findings}
    rules = [
        {
            "id": e.code,
            "name": e.name,
            "shortDescription": {"text": e.summary},
            "help": {"text": e.explanation},
        }
        for e in entries()
        if e.code in used
    ]
    results = [
        {
            "ruleId": each.code,
            "level": _severity(each.level, "note"),
            "message": _sarif_text(_message(each)),
            "locations": [_location(each.path, each)],
        }
        for each in outcome.findings
    ]
    refusals = [
        {"level": "error", "message": _sarif_text(why), "locations": [_location(path)]}
        for path, why in sorted(outcome.refused.items())
    ]
    run = {
        "tool": {"driver": {"name": "tfshim", "version": version(), "rules": rules}},
        "invocations": [{"executionSuccessful": not refusals, "toolExecutionNotifications": refusals}],
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    yield json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1)


def _command(kind: str, message: str, **properties: object) -> str:
    def escaped(text: str, special: str) -> str:
        return printable("".join(f"%{ord(c):02X}" if c in special else c for c in text))

    pairs = ",".join(
        f"{key}={escaped(str(value), '%,:' + chr(10) + chr(13))}" for key, value in properties.items()
    )
    return f"::{kind} {pairs}::" + escaped(message, "%\r\n")


def as_github(outcome: Outcome) -> Iterator[str]:
    for each in outcome.findings:
        place = {} if each.cell else {"line": each.line, "col": each.column}
        kind = _severity(each.level, "notice")
        yield _command(kind, _message(each), file=shown(each.path), **place, title=f"tfshim {each.code}")
    for path, why in sorted(outcome.refused.items()):
        yield _command("error", f"Not checked: {why}", file=shown(path), title="tfshim")


FORMATS: dict[str, Callable[[Outcome], Iterator[str]]] = {
    "text": as_text,
    "json": as_json,
    "sarif": as_sarif,
    "github": as_github,
}
