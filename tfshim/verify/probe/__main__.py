"""`python -m tfshim.verify.probe JOB`: runs one side, and leaves its outcome beside the recording."""

import os
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, Callable, List

from tfshim.patches.tools import wrap
from tfshim.verify.job import Job, Outcome, load_job, save
from tfshim.verify.probe import program


class _Run:
    """Ends the process from any thread, once, since the program may never end by itself."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.observer: Any = None
        self._ending = threading.Lock()
        self._thread_error = ""

    def end(self, ending: str, error: str = "") -> None:
        self._ending.acquire()
        try:
            outcome = Outcome([], 0, ending, error or self._thread_error)
            if self.observer is not None:
                self.observer.pause()
                rows = self.observer.conclude(ending)
                outcome = outcome._replace(
                    rows=rows,
                    steps=self.observer.steps,
                    early=self.observer.is_early(),
                    gaps=self.observer.gaps,
                )
            save(outcome, self.job.outcome_path)
        except Exception:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    def _watch_threads(self) -> None:
        """Notes the first exception that ends a thread in the user's code, since the program goes on."""

        def start(original: Callable[..., None], thread: Any) -> None:
            wrap(thread, "run", watched)
            original(thread)

        def watched(run: Callable[[], None]) -> None:
            try:
                run()
            except Exception:
                if _users_frames(self.job.root):
                    self._thread_error = self._thread_error or _failure(self.job.root)
                raise

        wrap(threading.Thread, "start", start)

    def start(self) -> None:
        job, sources = self.job, program.sources(self.job)
        sys.path.insert(0, job.root)
        program.load_from_the_copy(job)
        self._watch_threads()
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


def _users_frames(root: str) -> List[traceback.FrameSummary]:
    return [frame for frame in traceback.extract_tb(sys.exc_info()[2]) if frame.filename.startswith(root)]


def _failure(root: str) -> str:
    """The exception that is being handled, with the last line of the user's that it passed."""
    kind, error, _ = sys.exc_info()
    frames = _users_frames(root)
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
