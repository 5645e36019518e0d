"""Making the fixes that were found in one file, leaving out any that would break it."""

from collections.abc import Sequence

from codemods.analysis.imports import names_read
from codemods.analysis.module import Module
from codemods.analysis.source import Source
from codemods.edit import imports, reparse
from codemods.edit.edits import Edit
from codemods.edit.reparse import Draft
from codemods.edit.splice import INSERTS, Spliced, splice
from codemods.engine import suppression
from codemods.engine.findings import Finding
from codemods.engine.ledger import Ledger
from codemods.engine.rules import Phase, Rule

Found = tuple[Rule, Finding]


def fix(ledger: Ledger, source: Source, found: Sequence[Found], last_round: bool) -> bool:
    """Make the edits of a file's findings and report them. True if some must be tried again."""
    found = [(rule, finding) for rule, finding in found if ledger.is_wanted(source, rule, finding)]
    if source.project.options.findings_only and all(rule.phase is Phase.SHIM for rule, _ in found):
        for rule, finding in found:  # no rule will read the result
            ledger.report(source, rule.code, finding)
        return False
    fixes, done, draft = _sound(ledger, source, [pair for pair in found if pair[1].edits])
    for number, (rule, finding) in enumerate([*fixes, *(pair for pair in found if not pair[1].edits)]):
        if number not in done.waiting:
            ledger.report(source, rule.code, finding)
        elif last_round:
            ledger.failed(rule, source, finding.node, ValueError("its edit collides with another"))
    if done.text != source.text:
        if isinstance(source, Module) and draft:
            _keep_ignored_lines(ledger, source, fixes, done.text)
            only_adds = all(edit.kind in INSERTS for _, finding in fixes for edit in finding.edits)
            _update(source, done, draft, only_adds)
        else:
            source.update(done.text, done.origins)
    return bool(done.waiting)


def _keep_ignored_lines(ledger: Ledger, module: Module, fixes: list[Found], new_text: str) -> None:
    """A lift reaches far from the line of its finding. If it touches an ignored one, it is taken back."""
    lifts = {rule for rule, _ in fixes if rule.lifts}
    protected = {line for rule in lifts for line in suppression.protected_lines(module, rule)}
    if protected and not protected <= {line.strip() for line in new_text.split("\n")}:
        ledger.need_graph[module] = None


def _sound(ledger: Ledger, source: Source, fixes: list[Found]) -> tuple[list[Found], Spliced, Draft | None]:
    if not fixes:
        return [], Spliced(source.text, source.origins, [], set()), None
    try:
        return fixes, *_tried(source, fixes)
    except Exception as error:
        together = error
    sound = []
    for rule, finding in fixes:
        try:
            _tried(source, [(rule, finding)])
            sound.append((rule, finding))
        except Exception as error:
            ledger.failed(rule, source, finding.node, error)
    if len(sound) == len(fixes):
        ledger.failed(fixes[0][0], source, fixes[0][1].node, together)
        sound = []
    return _sound(ledger, source, sound)


def _tried(source: Source, fixes: Sequence[Found]) -> tuple[Spliced, Draft | None]:
    done = splice(source, [finding.edits for _, finding in fixes])
    return done, reparse.draft(source, done.text, done.kept) if isinstance(source, Module) else None


def _update(module: Module, done: Spliced, draft: Draft, only_adds: bool) -> None:
    """Take the new text, and bring its imports into line with it."""
    read_before, wanted = set() if only_adds else names_read(module), module.wanted_imports
    _take(module, done, draft)
    make(module, imports.following(module, wanted, read_before))


def tidy_imports(module: Module) -> None:
    """Once, when all rules are done: no finding depends on it, so `check` never pays for it."""
    for changes in imports.tidying(module):
        make(module, changes)


def make(module: Module, changes: Sequence[Edit]) -> None:
    """Make edits that belong to no finding."""
    if changes:
        done = splice(module, [changes])
        _take(module, done, reparse.draft(module, done.text, done.kept))


def _take(module: Module, done: Spliced, draft: Draft) -> None:
    index = draft.finished(module.index)
    module.update(done.text, done.origins)
    module.tree, module.index = index.tree, index
