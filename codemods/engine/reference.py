"""Prints docs/rules.md: each rule's own documentation, and what it really does to its example."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path

from codemods.engine import TARGETS, Options, migration
from codemods.engine.catalogue import Entry, entries
from codemods.engine.findings import Reported
from codemods.engine.rules import all_rules

_HEAD = """\
# Rules

Generated from the rules by `python -m codemods.engine.reference > docs/rules.md`.
`tfshim explain CODE` prints one entry. Each diff is all that `migrate` does to the rule's example.
"""
# A diff longer than this teaches less than the explanation does, and only its start is shown.
_LONGEST = 40


def example_file(entry: Entry) -> Path:
    """The name under which an example is read."""
    if not any(rule.code == entry.code and rule.reach == "data" and rule.example for rule in all_rules()):
        return Path("/example/example.py")
    return Path("/example/requirements.txt" if "==" in entry.example else "/example/experiment.yaml")


def tried(entry: Entry) -> tuple[str, list[Reported]]:
    """An example after `migrate`, for the newest target on which its rule fires, and the findings."""
    files = {example_file(entry): f"{entry.example}\n".encode()}
    for target in reversed(entry.targets):
        outcome = migration.migrate(files, Options(ray=target, debug=True))
        if any(finding.code == entry.code for finding in outcome.findings):
            break
    return outcome.changes[0].new_text if outcome.changes else entry.example, outcome.findings


def _section(entry: Entry) -> Iterator[str]:
    yield f"## {entry.code} {entry.name}\n\n{entry.explanation}\n"
    if entry.targets != TARGETS:
        yield f"Only for `--ray` {' and '.join(entry.targets)}.\n"
    if entry.example:
        after = re.sub(r"(# TODO\(tfshim\): \w+) .*", r"\1 ...", tried(entry)[0])
        diff = difflib.unified_diff(entry.example.splitlines(), after.splitlines(), n=1, lineterm="")
        lines = [line.rstrip() for line in list(diff)[3:]] or [
            f" {line}" for line in entry.example.splitlines()
        ]
        lines = [" ..." if line.startswith("@@") else line for line in lines]
        yield "\n".join(["```diff", *lines[:_LONGEST], *[" ..."] * (len(lines) > _LONGEST), "```\n"])


def reference() -> str:
    table = ["| Code | Rule |", "|---|---|"]
    table += [f"| [{e.code}](#{e.code.lower()}-{e.name}) | {e.summary} |" for e in entries()]
    return "\n".join([_HEAD, *table, "", *(part for entry in entries() for part in _section(entry))])


if __name__ == "__main__":
    print(reference(), end="")
