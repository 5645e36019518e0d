"""What the hooks of one process share: the job, the way to stop, and how a failure is noted."""

import contextlib
import os
import pickle
import random
import sys
import time
import traceback
from pathlib import Path
from typing import Any, Callable, Iterator, List, Optional, Tuple

import numpy as np

from tfshim.patches.tools import release
from tfshim.verify.job import Job, load_job
from tfshim.verify.journal import FAILURE, Journal
from tfshim.verify.probe import imports, program
from tfshim.verify.probe.sites import Stacks

job: Job = load_job(Path(os.environ[imports.JOB_VARIABLE]))
stacks = Stacks(job.root)
#: What to do while the program and its Ray still run.
before_the_end: List[Callable[[], None]] = []
_idle_since: List[float] = []


def ray_version() -> Tuple[int, ...]:
    return release(sys.modules["ray"].__version__)


def path(name: str) -> Path:
    """A file that the processes of this run share."""
    return Path(job.folder, job.run, name)


def share(name: str, value: Any) -> None:
    partial = path("{}.{}.partial".format(name, os.getpid()))
    partial.write_bytes(pickle.dumps(value))
    partial.replace(path(name))


def shared(name: str) -> Any:
    """What a process of this run has shared, or None."""
    return pickle.loads(path(name).read_bytes()) if path(name).exists() else None


def wind_up() -> None:
    for action in before_the_end:
        action()


def stop() -> None:
    """Asks the driver to end the run, and waits for that."""
    wind_up()
    share("stop", True)
    time.sleep(job.timeout)


def note_progress(is_new: bool) -> None:
    """Stops a program that has only repeated itself for too long."""
    if is_new:
        _idle_since.clear()
    elif not _idle_since:
        _idle_since.append(time.monotonic())
    elif time.monotonic() - _idle_since[0] > job.patience:
        stop()


def note_failure(journal: Journal, doing: str, problem: Optional[str] = None) -> None:
    """Without a `problem`, it is the exception that is being handled."""
    if problem is None:
        traceback.print_exc()
    journal.note(FAILURE, {"doing": doing, "error": problem or program.failure(job.root)})


@contextlib.contextmanager
def attempt(journal: Journal, doing: str) -> Iterator[None]:
    """For what the probe asks of the program. Whatever that raises is a finding, and the run goes on."""
    try:
        yield
    except Exception:
        note_failure(journal, doing)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Gives the user's code the same draws on both sides, however many RLlib has made before."""
    states = random.getstate(), np.random.get_state()
    program.reseed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
