"""Migrating the separate projects of a large tree at the same time, one on each core."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from codemods.engine import migration, partition
from codemods.engine.migration import Outcome
from codemods.engine.options import Options
from codemods.engine.partition import Files
from codemods.engine.pipeline import Progress
from codemods.engine.rules import all_rules


def migrate_tree(files: Files, options: Options, root: Path, progress: Progress) -> Outcome:
    """The outcome is the same on any number of cores."""
    projects = partition.separate_projects(files, root)
    if len(projects) == 1:
        return migration.migrate(files, options, root, read_neighbours=True, progress=progress)
    whole = Outcome()
    for outcome in _outcomes(projects, options, root):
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


def _outcomes(projects: list[Files], options: Options, root: Path) -> Iterator[Outcome]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    all_rules()
    gc.freeze()  # so that no collection between two projects looks at what is loaded by now
    done = 0
    try:
        if cores > 1:
            with ProcessPoolExecutor(min(cores, len(projects)), initializer=_start_worker) as pool:
                for future in [pool.submit(_migrate, files, options, root) for files in projects]:
                    yield future.result()
                    done += 1
    except (BrokenExecutor, NotImplementedError, OSError):
        pass  # a worker was killed, or this system gives us none: the rest is done here
    for files in projects[done:]:
        yield _migrate(files, options, root)


def _migrate(files: Files, options: Options, root: Path) -> Outcome:
    gc.collect()  # the trees of the project before
    return migration.migrate(files, options, root, read_neighbours=True)


def _start_worker() -> None:
    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
