"""The engine's front door: files' bytes in, new bytes and findings out. Nothing is written here."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from codemods.analysis.options import Options
from codemods.analysis.project import Project
from codemods.analysis.scopes import Index
from codemods.analysis.source import DataFile
from codemods.edit.imports import Imported
from codemods.engine import bystanders, comments, pipeline
from codemods.engine.findings import Level, Reported
from codemods.engine.ledger import Ledger
from codemods.engine.rules import Phase, all_rules
from codemods.project import pins, requirements
from codemods.project.changes import Change
from codemods.project.documents import DATA_SUFFIXES, Document, decode, parsed
from codemods.project.notebooks import Notebook, read_notebook
from codemods.refused import Refused

Documents = dict[Path, Document | Notebook]


@dataclass
class Outcome:
    files: int = 0
    changes: list[Change] = field(default_factory=list)
    findings: list[Reported] = field(default_factory=list)
    refused: dict[Path, str] = field(default_factory=dict)
    # The top-level packages that the resulting code imports.
    imported: set[str] = field(default_factory=set)
    in_graph_mode: list[Path] = field(default_factory=list)


def migrate(
    files: Mapping[Path, bytes],
    options: Options,
    root: Path | None = None,
    read_neighbours: bool = False,
    progress: pipeline.Progress = lambda _share: None,
    skimmed: Mapping[Path, list[Imported]] | None = None,
    rewrite: pipeline.Rewrite = pipeline.rewrite,
) -> Outcome:
    """Migrate files, given by absolute path.

    With `read_neighbours`, modules that they import and the project's requirements are read from disk.
    `skimmed` has the imports of files that are known to parse, and may be bystanders.
    """
    root = root or Path(os.path.commonpath([path.parent for path in files] or [Path("/")]))
    outcome = Outcome(files=len(files))

    def run(options: Options, in_graph_mode: set[Path]) -> tuple[Ledger, Documents]:
        project = Project(root, options, _read_module if read_neighbours else None)
        documents = _load(project, files, skimmed or {}, outcome.refused)
        project.pins = pins.read(project, from_disk=read_neighbours)
        ledger, modules = Ledger(project), bystanders.concerned(project, set(skimmed or ()))
        seeds = [each for each in modules if each.path in in_graph_mode]
        pipeline.run(ledger, modules, progress, seeds, rewrite)
        return ledger, documents

    in_graph_mode = set()
    if options.select or options.ignore:
        # Rules that are switched off still decide what is safe, so first see what all of them would do.
        trial, _ = run(dataclasses.replace(options, select=(), ignore=()), set())
        in_graph_mode = {
            module.path
            for module in trial.project.modules
            if module.graph_mode or not all(map(options.wants, trial.lifted.get(module, ())))
        }
    _collect(*run(_with_prerequisites(options), in_graph_mode), outcome)
    return outcome


def without_first_steps(findings: list[Reported]) -> list[Reported]:
    """One finding for one problem: normalising a line is not news if a later rule takes it further."""
    first_steps = {rule.code for rule in all_rules() if rule.phase is Phase.NORMALISE}
    taken_further = {
        (each.path, each.line)
        for each in findings
        if each.code not in first_steps and each.level is not Level.NOTE
    }
    return [
        each
        for each in findings
        if not (
            each.code in first_steps and each.level is Level.FIX and (each.path, each.line) in taken_further
        )
    ]


def _with_prerequisites(options: Options) -> Options:
    """The lifters read only what has been normalised."""
    if options.select and any(rule.phase.lifts and options.wants(rule.code) for rule in all_rules()):
        needed = tuple(rule.code for rule in all_rules() if rule.phase is Phase.NORMALISE)
        return dataclasses.replace(options, select=options.select + needed)
    return options


def _load(
    project: Project,
    files: Mapping[Path, bytes],
    skimmed: Mapping[Path, list[Imported]],
    refused: dict[Path, str],
) -> Documents:
    documents: Documents = {}
    for path, data in files.items():
        try:
            document: Document | Notebook = decode(path, data)
            if isinstance(document, Document) and path.suffix.lower() == ".ipynb":
                document = read_notebook(document)
            if path.suffix.lower() in DATA_SUFFIXES or (
                requirements.may_list_them(path) and path.suffix.lower() != ".py"
            ):
                project.data_files.append(DataFile(project, path, document.text))
            elif path in skimmed:
                project.add(path, document.text).imported = skimmed[path]
            else:
                index = Index(parsed(document.text))
                module = project.add(path, document.text)
                module.tree, module.index = index.tree, index
            documents[path] = document
        except Refused as why:
            refused[path] = str(why)
    return documents


def _read_module(path: Path) -> str | None:
    try:
        text = decode(path, path.read_bytes()).text
        Index(parsed(text))
    except (OSError, Refused):
        return None
    return text


def _collect(ledger: Ledger, documents: Documents, outcome: Outcome) -> None:
    for module in ledger.project.modules:
        if module.writable:
            outcome.imported |= module.packages
            outcome.in_graph_mode += [module.path] * (module.graph_mode and "tensorflow" in module.packages)
    for source in [*ledger.project.modules, *ledger.project.data_files]:
        if not source.writable:
            continue
        text, origins = comments.with_todos(source, ledger.findings[source])
        document = documents[source.path]
        try:
            if source in ledger.refused:
                raise Refused(ledger.refused[source])
            if text != source.original:
                after = document.encode(text, origins)
                outcome.changes.append(Change(source.path, document.data, after, source.original, text))
        except Refused as why:
            outcome.refused[source.path] = str(why)
            continue
        findings = ledger.findings[source]
        outcome.findings += [dataclasses.replace(each, cell=document.cell_of(each.line)) for each in findings]
    outcome.findings.sort(key=lambda each: (each.path, each.line, each.column, each.code))
