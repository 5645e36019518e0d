"""The engine's front door: files' bytes in, new bytes and findings out. Nothing is written here."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path

from codemods.analysis import programs
from codemods.analysis.module import Module
from codemods.analysis.options import Options
from codemods.analysis.source import Source
from codemods.engine import comments, fixing, pipeline
from codemods.engine.findings import Level, Reported
from codemods.engine.ledger import NOT_REWRITTEN, Ledger, Role
from codemods.engine.loading import CANNOT_BE_REWRITTEN, Inputs, Loaded, load
from codemods.engine.outcome import Outcome
from codemods.engine.rules import Phase, all_rules
from codemods.engine.signatures import changed_signatures
from codemods.engine.verdicts import verdicts
from codemods.project import triage, vendored
from codemods.project.changes import Change
from codemods.project.documents import Document
from codemods.project.needs import needs_of
from codemods.project.notebooks import Notebook
from codemods.refused import Refused

__all__ = ["Change", "Outcome", "migrate", "run", "without_first_steps"]


def migrate(
    files: Mapping[Path, bytes], options: Options, root: Path | None = None, read_neighbours: bool = False
) -> Outcome:
    """Migrate files, given by absolute path.

    With `read_neighbours`, modules that they import and the project's requirements are read from disk.
    """
    root = root or Path(os.path.commonpath([path.parent for path in files] or [Path("/")]))
    return run(Inputs(files, root, users={} if read_neighbours else None), options)


def run(
    inputs: Inputs,
    options: Options,
    progress: pipeline.Progress = lambda _share: None,
    rewrite: pipeline.Rewrite = pipeline.rewrite,
) -> Outcome:
    def attempt(options: Options, in_graph_mode: set[Path]) -> tuple[Loaded, list[Module]]:
        loaded = load(inputs, options)
        modules = triage.concerned(loaded.ledger.project, set(inputs.skimmed))
        seeds = [module for module in modules if module.path in in_graph_mode]
        pipeline.run(loaded.ledger, modules, progress, seeds, rewrite)
        return loaded, modules

    in_graph_mode: set[Path] = set()
    if options.select or options.ignore:
        # Rules that are switched off still decide what is safe, so first see what all of them would do.
        trial, _ = attempt(dataclasses.replace(options, select=(), ignore=()), set())
        in_graph_mode = _kept_in_graph_mode(trial.ledger, options)
    loaded, modules = attempt(_with_prerequisites(options), in_graph_mode)
    outcome = _collect(loaded, modules)
    outcome.files = len(inputs.files)
    spoilt = {
        module.path: outcome.refused[module.path]
        for module in modules
        if module.writable and module.path in outcome.refused
    }
    if spoilt:
        # The other files must not count on a change that cannot be made.
        frozen = {**inputs.frozen, **dict.fromkeys(spoilt, CANNOT_BE_REWRITTEN)}
        outcome = run(dataclasses.replace(inputs, frozen=frozen), options, progress, rewrite)
        outcome.refused |= spoilt
    return outcome


def without_first_steps(findings: list[Reported]) -> list[Reported]:
    """One finding for one problem: normalising a line is not news if a later rule takes it further."""
    taken_further = {
        (finding.path, finding.line)
        for finding in findings
        if not finding.normalises and finding.level is not Level.NOTE
    }

    def is_a_first_step(finding: Reported) -> bool:
        is_normalising = finding.normalises and finding.level is Level.FIX
        return is_normalising and (finding.path, finding.line) in taken_further

    return [finding for finding in findings if not is_a_first_step(finding)]


def _kept_in_graph_mode(trial: Ledger, options: Options) -> set[Path]:
    return {
        module.path
        for module in trial.project.modules
        if trial.roles.get(module) is Role.TIED
        or not all(options.wants(rule.code) for rule in trial.lifts_of(module))
    }


def _with_prerequisites(options: Options) -> Options:
    """The lifters read only what has been normalised."""
    if options.select and any(rule.phase.lifts and options.wants(rule.code) for rule in all_rules()):
        needed = tuple(rule.code for rule in all_rules() if rule.phase is Phase.NORMALISE)
        return dataclasses.replace(options, select=options.select + needed)
    return options


def _collect(loaded: Loaded, modules: list[Module]) -> Outcome:
    ledger, project = loaded.ledger, loaded.ledger.project
    outcome = Outcome(refused=dict(loaded.refused), looked_for=project.looked_for)
    reported: dict[Module, list[Reported]] = {m: [] for m in project.unparsed if m.path in loaded.refused}
    for source in [*project.modules, *project.data_files]:
        if (document := loaded.documents.get(source.path)) is None:
            continue
        try:
            outcome.changes += _changes(ledger, source, document)
        except Refused as why:
            outcome.refused[source.path] = str(why)
            continue
        findings = [_as_typed(finding, document) for finding in ledger.findings[source]]
        outcome.findings += findings
        if isinstance(source, Module):
            reported[source] = findings
            _note_the_result(ledger, source, outcome)
    if outcome.changes:
        outcome.needs = {str(need): need.reason for need in needs_of(project) if need.is_listed}
    outcome.findings.sort(key=lambda finding: (finding.path, finding.line, finding.column, finding.code))
    outcome.programs = sorted(verdicts(ledger, modules, reported), key=lambda verdict: verdict.path)
    return outcome


def _changes(ledger: Ledger, source: Source, document: Document | Notebook) -> list[Change]:
    if source in ledger.refused:
        raise Refused(ledger.refused[source])
    if ledger.project.options.findings_only:
        if source.text != source.original and isinstance(document, Notebook):
            document.encode(source.text, source.origins)  # it may refuse
        return []
    if isinstance(source, Module) and source.text != source.original:
        fixing.tidy_imports(source)
    text, origins = comments.with_todos(source, ledger.findings[source])
    if stale := _stale_marks(ledger, source):
        text, origins = comments.without_marks(text, origins, stale)
    if text == source.original:
        return []
    if source.original != document.text:
        text = vendored.as_vendored(text)
    return [Change(source.path, document.data, document.encode(text, origins), document.text, text)]


def _stale_marks(ledger: Ledger, source: Source) -> list[str]:
    """The codes of the marks about obstacles that this run has seen to be gone."""
    if comments.TODO not in source.original or not isinstance(source, Module):
        return []
    codes = {NOT_REWRITTEN}
    if ledger.lifts_of(source) and not source.graph_mode:
        codes.update(rule.code for rule in all_rules() if rule.lifts)
    codes -= {finding.code for finding in ledger.findings[source] if finding.level.leaves_work}
    return [code for code in codes if source.project.options.wants(code) and comments.is_marked(source, code)]


def _as_typed(finding: Reported, document: Document | Notebook) -> Reported:
    if not isinstance(document, Notebook):
        return finding
    line = document.as_typed(finding.source_line)
    if not finding.source_line.startswith(line):
        finding = dataclasses.replace(finding, column=1, width=len(line))
    return dataclasses.replace(finding, cell=document.cell_of(finding.line), source_line=line)


def _note_the_result(ledger: Ledger, module: Module, outcome: Outcome) -> None:
    outcome.imported |= module.packages
    if ledger.roles.get(module) in (Role.TIED, Role.LOADED):
        if programs.imports_tensorflow(module):
            outcome.in_graph_mode.append(module.path)
    elif ledger.lifts_of(module):
        outcome.signatures += changed_signatures(module)
