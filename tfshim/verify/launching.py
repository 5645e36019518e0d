"""Runs the probe in one of the user's interpreters."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Dict, Optional

from tfshim.patches.registry import OFF_SWITCH
from tfshim.verify import sources
from tfshim.verify.guards import Guard
from tfshim.verify.job import Job, Outcome, load_outcome, save
from tfshim.verify.mirror import unfold
from tfshim.verify.sides import CannotVerify

# The probe ends itself at the job's timeout; this is for one that is stuck where Python cannot.
_GRACE_SECONDS = 30
_FIND_TENSORFLOW = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('tensorflow'))"
_LOCAL_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then takes 127.0.0.1 for its address, on any system.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def check_interpreter(python: str, option: str) -> None:
    """Refuses one without TensorFlow, such as the tool's own, before anything has run."""
    try:
        lacks_tensorflow = subprocess.call([python, "-Bc", _FIND_TENSORFLOW], stderr=subprocess.DEVNULL)
    except OSError as error:
        raise CannotVerify("cannot run {}: {}".format(python, error.strerror)) from None
    if lacks_tensorflow:
        raise CannotVerify(
            "{} has no TensorFlow; name the program's interpreter with {}".format(python, option)
        )


def launch(python: str, job: Job, working_folder: Path, guard: Optional[Guard]) -> Outcome:
    """Runs the job, and ends whatever processes the program leaves behind."""
    job_path, log_path = job.path, job.log_path
    save(job, job_path)
    with contextlib.suppress(FileNotFoundError):
        job.outcome_path.unlink()
    unfold(Path(job.root), working_folder.relative_to(job.root))
    command = [*(guard.prefix if guard else ()), python, "-m", "tfshim.verify.probe", str(job_path)]
    with log_path.open("wb") as log:
        child = subprocess.Popen(
            command,
            cwd=str(working_folder),
            env=_environment(job),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(job.timeout + _GRACE_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL) if hasattr(os, "killpg") else child.kill()
            child.wait()
    if job.outcome_path.exists():
        return load_outcome(job.outcome_path)
    last_words = log_path.read_bytes()[-2000:].decode("utf-8", "replace").strip().splitlines()[-5:]
    return Outcome(
        [], 0, "failed", "\n".join(["the process ended with {}".format(child.returncode), *last_words])
    )


def _environment(job: Job) -> Dict[str, str]:
    # Only tfshim itself is lent: the rest of this interpreter's packages would not suit the other.
    lent = Path(job.folder, "lent")
    if not lent.exists():
        shutil.copytree(
            Path(__file__).parents[1], lent / "tfshim", ignore=shutil.ignore_patterns("__pycache__")
        )
    paths, project = [str(lent)], Path(job.project)
    for entry in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        path = Path(entry).resolve()
        inside = project in (path, *path.parents)
        paths.append(str(Path(job.root, path.relative_to(project)) if inside else path))
    defaults = {"TF_CPP_MIN_LOG_LEVEL": "2", "MPLBACKEND": "Agg", "PYTHONHASHSEED": "0"}
    imported = sources.imported_modules(Path(job.root), job.script) if job.script else {"tfshim"}
    if not any(name.partition(".")[0] == "tfshim" for name in imported):
        # The probe brings the shim along, which must not mend what the program itself would run into.
        # An original keeps what lets it run on this stack at all.
        defaults[OFF_SWITCH] = "rllib" if job.recording else "all"
    # Ray's sockets lie in its temporary folder, and their paths must be short.
    fixed = {
        **_LOCAL_RAY,
        "RAY_TMPDIR": str(Path(job.folder).parent),
        "PYTHONPATH": os.pathsep.join(paths),
    }
    inherited = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    # TF32 on a GPU rounds to three digits, which would pass for a difference.
    return {**defaults, "NVIDIA_TF32_OVERRIDE": "0", **inherited, **fixed}
