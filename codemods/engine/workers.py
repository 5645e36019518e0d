"""Running a function on many items, on all cores."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def spread(function: Callable[[Item], Result], items: Sequence[Item], batch: int = 1) -> Iterator[Result]:
    """The results in order, as from `map`. A worker process takes `batch` items at a time."""
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers, done = min(cores, len(items) // batch), 0
    try:
        if workers > 1:
            with ProcessPoolExecutor(workers, initializer=_start_worker) as pool:
                for result in pool.map(function, items, chunksize=batch):
                    yield result
                    done += 1
    except (BrokenExecutor, NotImplementedError, OSError):
        pass  # a worker was killed, or this system gives us none: the rest is done here
    yield from map(function, items[done:])


def _start_worker() -> None:
    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
