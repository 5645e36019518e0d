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
from codemods.engine.outcome import Outcome
from codemods.engine.verdicts import Verdict
from tfshim.cli import programs, version
from tfshim.cli.markdown import as_markdown
from tfshim.cli.table import printable
from tfshim.cli.terminal import count, paint, shown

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
    colour = "red" if finding.level.leaves_work else "yellow" if finding.level is Level.FIX else "cyan"
    place = paint(f"{programs.place(finding)}:{finding.column}:", "bold")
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
    failing = [finding for finding in outcome.findings if finding.level is not Level.NOTE]
    unread = f" {count(len(outcome.refused), 'file')} could not be checked." if outcome.refused else ""
    if not failing:
        return f"No findings in {count(outcome.files, 'file')}.{unread}"
    fixed = sum(finding.level is Level.FIX for finding in failing)
    return (
        f"{count(len(failing), 'finding')} in {count(len({finding.path for finding in failing}), 'file')}: "
        f"`tfshim migrate` fixes {fixed} and leaves {len(failing) - fixed}. "
        f"`tfshim explain RULE` says more.{unread}"
    )


def as_text(outcome: Outcome) -> Iterator[str]:
    for finding in outcome.findings:
        yield from (headline(finding), *_excerpt(finding), "")
    if outcome.programs and any(finding.level is not Level.NOTE for finding in outcome.findings):
        yield "After `tfshim migrate`:"
        yield from programs.table(outcome.programs, outcome.ray)
    yield totals(outcome)


def as_json(outcome: Outcome) -> Iterator[str]:
    changes = [
        {"path": shown(change.path), "before": change.before, "after": change.after}
        for change in outcome.signatures
    ]
    report = {
        "format": JSON_FORMAT,
        "files": outcome.files,
        "ray": outcome.ray,
        "programs": [_program_fields(program) for program in outcome.programs],
        "signatures": changes,
        "findings": [_finding_fields(finding) for finding in outcome.findings],
        "refused": [{"path": shown(path), "reason": why} for path, why in sorted(outcome.refused.items())],
    }
    yield json.dumps(report, indent=1)


def _finding_fields(finding: Reported) -> dict[str, object]:
    return {
        "path": shown(finding.path),
        "cell": finding.cell and finding.cell[0],
        "line": finding.cell[1] if finding.cell else finding.line,
        "column": finding.column,
        "rule": finding.code,
        "level": finding.level.value,
        "fixable": finding.level is Level.FIX,
        "message": finding.message,
    }


def _program_fields(program: Verdict) -> dict[str, object]:
    return {
        "path": shown(program.path),
        "verdict": program.status.value,
        "eager": program.is_eager,
        "rewritten": program.is_rewritten,
        "newest_ray": program.newest_ray,
        "findings": [_finding_fields(finding) for finding in program.findings],
        "unparsed": [shown(path) for path in program.unparsed],
        "unwritten": [shown(path) for path in program.unwritten],
    }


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
    used = {finding.code for finding in outcome.findings}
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
            "ruleId": finding.code,
            "level": _severity(finding.level, "note"),
            "message": _sarif_text(_message(finding)),
            "locations": [_location(finding.path, finding)],
        }
        for finding in outcome.findings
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
    for finding in outcome.findings:
        place = {} if finding.cell else {"line": finding.line, "col": finding.column}
        kind = _severity(finding.level, "notice")
        yield _command(
            kind, _message(finding), file=shown(finding.path), **place, title=f"tfshim {finding.code}"
        )
    for path, why in sorted(outcome.refused.items()):
        yield _command("error", f"Not checked: {why}", file=shown(path), title="tfshim")


FORMATS: dict[str, Callable[[Outcome], Iterator[str]]] = {
    "text": as_text,
    "json": as_json,
    "markdown": lambda outcome: as_markdown(outcome, totals(outcome)),
    "sarif": as_sarif,
    "github": as_github,
}
