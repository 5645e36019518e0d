"""`python -m tfshim.verify.probe JOB`: runs one side, and leaves its outcome beside the recording."""

import os
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from tfshim.verify.job import Job, Outcome, load_job, save
from tfshim.verify.probe import program


class _Run:
    """Ends the process from any thread, once, since the program may never end by itself."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.observer: Any = None
        self._ending = threading.Lock()

    def end(self, ending: str, error: str = "") -> None:
        self._ending.acquire()
        try:
            rows, steps = [], 0
            if self.observer is not None:
                self.observer.pause()
                rows, steps = self.observer.conclude(ending), self.observer.steps
            save(Outcome(rows, steps, ending, error), self.job.outcome_path)
        except Exception:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    def start(self) -> None:
        job, sources = self.job, program.sources(self.job)
        sys.path.insert(0, job.root)
        program.prepare(job, "\n".join(sources.values()))
        # These import TensorFlow, which had to wait until now.
        from tfshim.verify.probe import models, recorder, replayer

        of_script = recorder.Recorder if job.recording else replayer.Replayer
        self.observer = (of_script if job.model is None else models.ModelObserver)(
            job, lambda: self.end("stopped")
        )
        self.observer.install(sources)
        program.seed()
        self.observer.run()


def _failure(root: str) -> str:
    """The exception that is being handled, with the last line of the user's that it passed."""
    kind, error, trace = sys.exc_info()
    frames = [frame for frame in traceback.extract_tb(trace) if frame.filename.startswith(root)]
    place = "{}:{}: ".format(os.path.relpath(frames[-1].filename, root), frames[-1].lineno) if frames else ""
    return "{}{}: {}".format(place, getattr(kind, "__name__", ""), str(error).strip()[:1000])


def main() -> None:
    run = _Run(load_job(Path(sys.argv[1])))
    watchdog = threading.Timer(run.job.timeout, run.end, ["timeout"])
    watchdog.daemon = True
    watchdog.start()
    try:
        run.start()
    except Exception:
        traceback.print_exc()
        run.end("failed", _failure(run.job.root))
    run.end("finished")


if __name__ == "__main__":
    main()
