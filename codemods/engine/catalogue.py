"""Every rule code with its documentation, for `explain`, the reports and docs/rules.md."""

import functools
import itertools
import textwrap
from dataclasses import dataclass

from codemods.analysis.options import TARGETS
from codemods.engine.ledger import INTERNAL_ERROR, OUTSIDE_THE_PATHS
from codemods.engine.rules import all_rules


@dataclass(frozen=True)
class Entry:
    code: str
    name: str
    explanation: str
    targets: tuple[str, ...] = TARGETS
    example: str = ""

    @property
    def summary(self) -> str:
        return " ".join(self.explanation.partition("\n\n")[0].split())


_OF_THE_ENGINE = (
    Entry(
        INTERNAL_ERROR,
        "rule-failed",
        "One of tfshim's rules failed on this code.\n\n"
        "Its edits were not made. If it was lifting a graph, the program stays in graph mode.\n"
        "Run again with `TFSHIM_DEBUG=1` for a traceback to report.",
    ),
    Entry(
        OUTSIDE_THE_PATHS,
        "graph-outside-the-paths",
        "The file shares a process with graph code that is not being rewritten.\n\n"
        "The graph switch is process-wide, so the two are lifted together or not at all.\n"
        "Give `migrate` the folder that holds both.",
    ),
)


@functools.cache
def entries() -> tuple[Entry, ...]:
    found = list(_OF_THE_ENGINE)
    for code, group in itertools.groupby(all_rules(), key=lambda rule: rule.code):
        # Several functions may share a code; the first that is documented speaks for them.
        rules = sorted(group, key=lambda rule: (not rule.explanation, not rule.example))
        targets = tuple(each for each in TARGETS if any(each in rule.targets for rule in rules))
        example = textwrap.dedent(rules[0].example).strip("\n")
        found.append(Entry(code, rules[0].name, rules[0].explanation, targets, example))
    return tuple(sorted(found, key=lambda entry: entry.code))
