"""Hands each step that the user's own code takes to an observer."""

import os
import re
import sys
import threading
import time
from typing import Any, Callable, List, Optional

import tensorflow as tf

from tfshim.verify.job import Job, Row
from tfshim.verify.probe import program, steps
from tfshim.verify.probe.sites import Site, Stacks
from tfshim.verify.probe.steps import Step
from tfshim.verify.probe.tape import Tape
from tfshim.verify.probe.variables import Variables

# A loop that has shown nothing new for so many steps or seconds is taken to be endless.
_IDLE_STEPS = 2000
_IDLE_SECONDS = 15
# A step may block on a queue that another thread's step fills.
_LOCK_SECONDS = 2
# What may lie between the user's line and its step: `eval`, a monitored session, a lifted function.
_PASSING_THROUGH = re.compile(
    r"/tensorflow(_core)?/python/(framework/|ops/|client/|util/|training/monitored_session)"
    r"|/tfshim/(verify|eager/store)/"
)


class Observer:
    """Sees one step at a time. Subclasses record it, or compare it with the recording."""

    patience = 1

    def __init__(self, job: Job, stop: Callable[[], None]) -> None:
        self.job = job
        self.stop = stop
        self.tape = Tape(job.folder)
        self.stacks = Stacks(job.root)
        self.variables = Variables()
        self.lock = threading.RLock()
        self._inside = threading.local()
        self._process = os.getpid()
        self.steps = 0
        self._idle_steps = 0
        self._idle_since: Optional[float] = None

    def users_step(self, site: Site, make: Callable[[], Step], plain: Callable[[], Any]) -> Any:
        raise NotImplementedError

    def conclude(self, finished: bool) -> List[Row]:
        """Called once, as the process ends. `finished` says that the program came to its own end."""
        raise NotImplementedError

    def library_step(self, make: Callable[[], Step], plain: Callable[[], Any]) -> Any:
        """A run that a library makes: a Saver's, or Keras's."""
        return plain()

    def note_progress(self, progress: bool) -> None:
        self._idle_steps = 0 if progress else self._idle_steps + 1
        if progress or self._idle_since is None:
            self._idle_since = time.monotonic()
        waited = time.monotonic() - self._idle_since
        if self._idle_steps > self.patience * _IDLE_STEPS or waited > self.patience * _IDLE_SECONDS:
            self.stop()

    def observe(self, make: Callable[[], Step], plain: Callable[[], Any]) -> Any:
        if getattr(self._inside, "step", False) or os.getpid() != self._process:
            return plain()
        inside, users = self.stacks.walk()
        files = [frame.f_code.co_filename.replace(os.sep, "/") for frame in inside]
        direct = bool(users) and all(map(_PASSING_THROUGH.search, files))
        locked = self.lock.acquire(timeout=_LOCK_SECONDS)
        self._inside.step = True
        try:
            return (
                self.users_step(self.stacks.site(), make, plain) if direct else self.library_step(make, plain)
            )
        finally:
            self._inside.step = False
            if locked:
                self.lock.release()

    def run(self) -> None:
        program.run(self.job)

    def pause(self) -> None:
        """Keeps other threads from taking steps, and this thread's from being observed."""
        self.lock.acquire(timeout=_LOCK_SECONDS)
        self._inside.step = True

    def install(self, sources: str) -> None:
        """`sources` is the text of the project, which shows what is worth importing."""
        self.stacks.number_threads()
        self.variables.watch_eager()
        self._hook_sessions()
        if not tf.executing_eagerly() and "function(" in sources and "keras" in sources:
            self._hook_keras_functions()
        if "tfshim.eager" in sources or "import eager" in sources:
            from tfshim.eager.tracing import Traced

            self._hook_calls(Traced, steps.of_traced)
        self._hook_calls(type(tf.function(lambda: None)), steps.of_function)

    def _hook_sessions(self) -> None:
        from tensorflow.python.client.session import BaseSession

        original = BaseSession.run

        def run(session: Any, fetches: Any, feed_dict: Any = None, *args: Any, **kwargs: Any) -> Any:
            def with_feeds(feeds: Any) -> Any:
                return original(session, fetches, feeds, *args, **kwargs)

            return self.observe(
                lambda: steps.of_session(with_feeds, session, fetches, feed_dict),
                lambda: with_feeds(feed_dict),
            )

        BaseSession.run = run

    def _hook_keras_functions(self) -> None:
        cls = getattr(sys.modules[tf.keras.backend.get_uid.__module__], "GraphExecutionFunction", None)
        if cls is not None:
            self._hook_calls(
                cls, lambda call, function, args, _: steps.of_keras_function(call, function, args[0])
            )

    def _hook_calls(self, cls: Any, describe: Callable[..., Step]) -> None:
        original = cls.__call__

        def call(*everything: Any, **kwargs: Any) -> Any:
            function, args = everything[0], everything[1:]
            if (
                tf.inside_function()
                if hasattr(tf, "inside_function")
                else tf.get_default_graph().building_function
            ):
                return original(*everything, **kwargs)
            return self.observe(
                lambda: describe(original, function, args, kwargs), lambda: original(*everything, **kwargs)
            )

        cls.__call__ = call
