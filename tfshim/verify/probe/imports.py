"""What every process of the program needs before its first import. This loads no library."""

import importlib.machinery
import os
from typing import Any, Callable

from tfshim.patches.tools import wrap
from tfshim.verify.job import Job

#: The environment variable that tells a child process the job's file.
JOB_VARIABLE = "TFSHIM_VERIFY_JOB"


def reach_child_processes() -> None:
    """Makes each Python that this process starts from now on install the probe's hooks."""
    startup = os.path.join(os.path.dirname(__file__), "rllib", "startup")
    paths = os.environ["PYTHONPATH"].split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([startup, *paths]))


def load_from_the_copy(job: Job) -> None:
    """An editable install or an absolute path leads to the project itself, which has only the new code."""
    project = os.path.join(job.project, "")

    def redirected(original: Callable[..., None], loader: Any, fullname: str, path: Any) -> None:
        real = os.path.realpath(path)
        copy = os.path.join(job.root, real[len(project) :])
        original(loader, fullname, copy if real.startswith(project) and os.path.isfile(copy) else path)

    wrap(importlib.machinery.SourceFileLoader, "__init__", redirected)
