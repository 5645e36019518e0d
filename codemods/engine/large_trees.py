"""Using all cores, and less memory, on a large tree. The outcome is the same on any number of cores."""

import functools
import gc
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Any

from codemods.analysis.options import Options
from codemods.engine import bystanders, migration, partition, pipeline, side_by_side, workers
from codemods.engine.migration import Outcome
from codemods.engine.partition import Files
from codemods.engine.pipeline import Progress
from codemods.engine.rules import all_rules

# A smaller tree takes seconds, and is one project: its folders then are evidence for each other's versions.
LARGE = 500


def migrate(files: Files, options: Options, root: Path, progress: Progress) -> Outcome:
    if len(files) < LARGE:
        return migration.migrate(files, options, root, read_neighbours=True, progress=progress)
    all_rules()
    gc.freeze()  # so that no collection between two projects looks at what is loaded by now
    projects = partition.separate_projects(files, root)
    if len(projects) == 1:
        return _project(
            files, options, root, functools.partial(workers.spread, batch=100), side_by_side.rewrite, progress
        )
    whole = Outcome()
    for outcome in workers.spread(functools.partial(_project, options=options, root=root), projects):
        whole.files += outcome.files
        whole.changes += outcome.changes
        whole.findings += outcome.findings
        whole.refused |= outcome.refused
        whole.imported |= outcome.imported
        whole.in_graph_mode += outcome.in_graph_mode
        progress(whole.files / len(files))
    whole.changes.sort(key=attrgetter("path"))
    whole.findings.sort(key=attrgetter("path"))
    whole.in_graph_mode.sort()
    return whole


def _project(
    files: Files,
    options: Options,
    root: Path,
    spread: Callable[..., Iterable[Any]] = map,
    rewrite: pipeline.Rewrite = pipeline.rewrite,
    progress: Progress = lambda _share: None,
) -> Outcome:
    gc.collect()  # the trees of the project before
    plain = [file for file in files.items() if bystanders.may_stand_by(*file)]
    skimmed = {}
    for (path, _), imports in zip(plain, spread(bystanders.imports_of, plain), strict=True):
        progress(0)
        if imports is not None:
            skimmed[path] = imports
    return migration.migrate(
        files, options, root, read_neighbours=True, progress=progress, skimmed=skimmed, rewrite=rewrite
    )
