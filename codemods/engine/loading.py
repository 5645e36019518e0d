"""From the bytes of files to a project, with the code around them that the run does not rewrite."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from codemods.analysis.imports import Imported
from codemods.analysis.module import Module
from codemods.analysis.options import Options
from codemods.analysis.project import Project
from codemods.analysis.scopes import Index
from codemods.analysis.source import DataFile
from codemods.engine import comments
from codemods.engine.ledger import NOT_REWRITTEN, Ledger
from codemods.project import outlines, pins, requirements, surroundings, vendored
from codemods.project.documents import DATA_SUFFIXES, Document, decode, parsed
from codemods.project.notebooks import Notebook, read_notebook
from codemods.project.surroundings import OUTSIDE_THE_PATHS, Unwritten
from codemods.refused import Refused

CANNOT_BE_REWRITTEN = "cannot be rewritten"
_DOES_NOT_PARSE = "does not parse"


@dataclass(frozen=True)
class Inputs:
    files: Mapping[Path, bytes]
    root: Path
    # Other files that may load those. None if nothing but `files` is to be read.
    users: Mapping[Path, Unwritten] | None = None
    # The imports of files that are known to parse, and may be unrelated.
    skimmed: Mapping[Path, list[Imported]] = field(default_factory=dict)
    # Those of `files` that must stay as they are, each with the reason.
    frozen: Mapping[Path, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Loaded:
    ledger: Ledger
    documents: dict[Path, Document | Notebook]
    refused: dict[Path, str]


def load(inputs: Inputs, options: Options) -> Loaded:
    project = Project(inputs.root, options, None if inputs.users is None else _read_module)
    loaded = Loaded(Ledger(project), {}, {})
    if inputs.users:
        project.top = Path(os.path.commonpath([inputs.root, *inputs.users]))
    for path, data in inputs.files.items():
        if path in inputs.frozen:
            _add_unwritten(project, path, Unwritten(data, inputs.frozen[path]))
            continue
        try:
            loaded.documents[path] = _add(project, path, data, inputs.skimmed.get(path))
        except Refused as why:
            loaded.refused[path] = str(why)
            _add_outline(project, path, data)
    given = list(project.modules)
    for path, user in (inputs.users or {}).items():
        _add_unwritten(project, path, user)
    if inputs.users:
        project.keep_only(project.beside(*given))
    project.pins = pins.read(project, from_disk=inputs.users is not None)
    if options.findings_only and not any(comments.is_marked(module, NOT_REWRITTEN) for module in given):
        _assume_the_rest_is_migrated_too(loaded.ledger, given)
    return loaded


def fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_data(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in DATA_SUFFIXES or (requirements.may_list_them(path) and suffix != ".py")


def _document(path: Path, data: bytes) -> Document | Notebook:
    document = decode(path, data)
    return read_notebook(document) if path.suffix.lower() == ".ipynb" else document


def _add(project: Project, path: Path, data: bytes, imported: list[Imported] | None) -> Document | Notebook:
    document = _document(path, data)
    if _is_data(path):
        project.data_files.append(DataFile(project, path, document.text))
    elif imported is not None:
        project.add(path, vendored.as_installed(document.text)).imported = imported
    else:
        _add_parsed(project, path, document.text, writable=True)
    return document


def _add_parsed(project: Project, path: Path, text: str, writable: bool) -> Module:
    text = vendored.as_installed(text)
    index = Index(parsed(text))
    module = project.add(path, text, writable)
    module.tree, module.index = index.tree, index
    return module


def _add_unwritten(project: Project, path: Path, file: Unwritten) -> Module | None:
    if _is_data(path):
        return None
    try:
        module = _add_parsed(project, path, _document(path, file.data).text, writable=False)
    except Refused:
        return _add_outline(project, path, file.data)
    project.unwritten[module] = file.reason
    return module


def _add_outline(project: Project, path: Path, data: bytes) -> Module | None:
    if _is_data(path):
        return None
    module = project.add(path, outlines.loading_statements(path, data), writable=False)
    project.unwritten[module] = _DOES_NOT_PARSE
    project.unparsed.add(module)
    return module


def _read_module(project: Project, path: Path) -> Module | None:
    data = surroundings.read(path)
    project.looked_for[str(path)] = fingerprint(data)
    return _add_unwritten(project, path, Unwritten(data, OUTSIDE_THE_PATHS))


def _assume_the_rest_is_migrated_too(ledger: Ledger, given: list[Module]) -> None:
    """A check of some files, as by a commit hook, must find in them what a check of all files does."""
    project = ledger.project
    loaded = set(project.loaded_with(*given))
    for module, reason in list(project.unwritten.items()):
        if reason == OUTSIDE_THE_PATHS:
            ledger.checked_apart.add(module)
            if module not in loaded:
                module.writable = True
                del project.unwritten[module]
