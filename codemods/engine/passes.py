"""A whole run: the migration, then the passes that ask questions about its result."""

import dataclasses
import gc

from codemods.analysis.options import TARGETS, Options
from codemods.engine import large_trees
from codemods.engine.findings import Reported
from codemods.engine.loading import CANNOT_BE_REWRITTEN, Inputs
from codemods.engine.outcome import Outcome
from codemods.engine.pipeline import Progress
from codemods.engine.verdicts import with_findings, with_newest_ray


def run(inputs: Inputs, options: Options, progress: Progress = lambda _share: None) -> Outcome:
    def another_pass(inputs: Inputs, options: Options) -> Outcome:
        gc.collect()  # the trees of the pass before
        return large_trees.migrate(inputs, options, lambda share: progress(first + share * (1 - first)))

    first = 1 if options.findings_only else 0.6  # the first pass's share of the time
    outcome = large_trees.migrate(inputs, options, lambda share: progress(share * first))
    outcome.ray = options.ray
    if outcome.changes:
        result = {**inputs.files, **{change.path: change.after for change in outcome.changes}}
        frozen = {**inputs.frozen, **dict.fromkeys(outcome.refused, CANNOT_BE_REWRITTEN)}
        again = another_pass(
            dataclasses.replace(inputs, files=result, frozen=frozen),
            dataclasses.replace(options, marks_only=True),
        )
        _take_the_marks(outcome, again)
    if options.ray != TARGETS[-1] and any(program.uses_ray for program in outcome.programs):
        # Only the rules for the newest target can say how far beyond this one a program could go.
        newest = another_pass(inputs, dataclasses.replace(options, ray=TARGETS[-1], findings_only=True))
        outcome.programs = with_newest_ray(outcome.programs, newest.programs)
        outcome.looked_for |= newest.looked_for
    return outcome


def _take_the_marks(outcome: Outcome, again: Outcome) -> None:
    """Add what a second run would find and mark, so that it has nothing left to write."""
    changes = {change.path: change for change in outcome.changes}
    for change in again.changes:
        first = changes.get(change.path, change)
        changes[change.path] = dataclasses.replace(first, after=change.after, new_text=change.new_text)
    outcome.changes = sorted(changes.values(), key=lambda change: change.path)
    known = {(finding.path, finding.code) for finding in outcome.findings if finding.level.leaves_work}
    new: list[Reported] = [f for f in again.findings if f.level.leaves_work and (f.path, f.code) not in known]
    outcome.findings = sorted(outcome.findings + new, key=lambda finding: (finding.path, finding.line))
    outcome.programs = with_findings(outcome.programs, again.programs, set(new))
