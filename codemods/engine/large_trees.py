"""Using all cores, and less memory, on a large tree. The outcome is the same on any number of cores."""

import dataclasses
import functools
import gc
from collections.abc import Callable, Iterable
from typing import Any

from codemods.analysis.options import Options
from codemods.engine import migration, parallel, pipeline, workers
from codemods.engine.loading import Inputs
from codemods.engine.outcome import Outcome
from codemods.engine.pipeline import Progress
from codemods.engine.rules import all_rules
from codemods.project import partition, triage

# A smaller tree takes seconds, and is one project: its folders then are evidence for each other's versions.
LARGE = 500


def migrate(inputs: Inputs, options: Options, progress: Progress = lambda _share: None) -> Outcome:
    if len(inputs.files) < LARGE:
        return migration.run(inputs, options, progress)
    all_rules()
    gc.freeze()  # so that no collection between two projects looks at what is loaded by now
    projects = partition.separate_projects(inputs.files, inputs.root)
    if len(projects) == 1:
        spread = functools.partial(workers.spread, batch=100)
        return _project(inputs, options, spread, parallel.rewrite, progress)
    whole = Outcome()
    parts = [dataclasses.replace(inputs, files=files) for files in projects]
    for outcome in workers.spread(functools.partial(_project, options=options), parts):
        whole.add(outcome)
        progress(whole.files / len(inputs.files))
    return whole


def _project(
    inputs: Inputs,
    options: Options,
    spread: Callable[..., Iterable[Any]] = map,
    rewrite: pipeline.Rewrite = pipeline.rewrite,
    progress: Progress = lambda _share: None,
) -> Outcome:
    gc.collect()  # the trees of the project before
    plain = [file for file in inputs.files.items() if triage.may_be_unrelated(*file)]
    skimmed = {}
    for (path, _), imports in zip(plain, spread(triage.imports_of, plain), strict=True):
        progress(0)
        if imports is not None:
            skimmed[path] = imports
    return migration.run(dataclasses.replace(inputs, skimmed=skimmed), options, progress, rewrite)
