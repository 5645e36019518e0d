"""Running a function on many items, on all cores."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# In a worker: the function that it runs.
_function: Callable[[Any], Any]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(
    function: Callable[[Item], Result], items: Sequence[Item], batch: int = 1, forked: bool = False
) -> Iterator[Result]:
    """The results in order, as from `map`. A worker process takes `batch` items at a time.

    `forked` is for a function that needs this process's memory. Where there is no fork, it runs here.
    """
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    workers, done = min(cores(), len(items) // batch), 0
    try:
        if workers > 1 and (hasattr(os, "fork") or not forked):
            context = multiprocessing.get_context("fork" if forked else None)
            with ProcessPoolExecutor(workers, context, _start_worker, (function,)) as pool:
                for result in pool.map(_call, items, chunksize=batch):
                    yield result
                    done += 1
    except (BrokenExecutor, NotImplementedError, OSError):
        pass  # a worker was killed, or this system gives us none: the rest is done here
    yield from map(function, items[done:])


def _call(item: object) -> Any:
    return _function(item)


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
