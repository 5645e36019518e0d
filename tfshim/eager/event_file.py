"""TF1's writers of event files: TensorFlow 2 refuses to make one in eager mode, and has lost the other."""

import itertools
import os
import socket
import threading
import time
from typing import Any, Optional

import tensorflow as tf

from tfshim.eager.arguments import refuse

_FILE_VERSION = "brain.Event:2"
_file_numbers = itertools.count()


class FileWriter:
    """Appends summaries to an event file in `logdir`, for TensorBoard. Safe to share between threads.

    Every event reaches the file at once, so `max_queue` and `flush_secs`, which bound the delay, always hold.
    """

    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: Optional[str] = None,
        session: Any = None,
    ) -> None:
        refuse("FileWriter", graph=graph, graph_def=graph_def, session=session)
        self._logdir = str(logdir)
        self._suffix = filename_suffix or ""
        self._lock = threading.RLock()
        self._records: Any = None
        self.reopen()

    def __enter__(self) -> "FileWriter":
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def get_logdir(self) -> str:
        return self._logdir

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Write a `Summary` proto, or its bytes as `summary.scalar` and `summary.merge` give them."""
        if tf.is_tensor(summary):
            summary = summary.numpy()
        if not isinstance(summary, tf.compat.v1.Summary):
            summary = tf.compat.v1.Summary.FromString(tf.compat.as_bytes(_scalar(summary)))
        self._add(global_step, summary=summary)

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        self._add(global_step, session_log=session_log)

    def add_event(self, event: Any) -> None:
        with self._lock:
            if self._records is None:
                tf.get_logger().warning("An event was dropped: the writer for %s is closed.", self._logdir)
                return
            self._records.write(event.SerializeToString())
            self._records.flush()

    def flush(self) -> None:
        """Nothing is ever pending."""

    def close(self) -> None:
        with self._lock:
            if self._records is not None:
                self._records.close()
                self._records = None

    def reopen(self) -> None:
        """Start a new event file, unless one is open."""
        with self._lock:
            if self._records is not None:
                return
            tf.io.gfile.makedirs(self._logdir)
            path = _file_name(os.path.join(self._logdir, "events")) + self._suffix
            self._records = tf.io.TFRecordWriter(path)
            self._add(None, file_version=_FILE_VERSION)

    def _add(self, step: Any, **content: Any) -> None:
        event = tf.compat.v1.Event(wall_time=time.time(), **content)
        if step is not None:
            event.step = int(step.numpy() if tf.is_tensor(step) else step)
        self.add_event(event)


def _scalar(value: Any) -> Any:
    """The item of a NumPy array with no axes; anything else as it is."""
    return value.item() if hasattr(value, "item") else value


class EventsWriter:
    """TF1's private writer of one event file, whose name starts with `file_prefix`."""

    def __init__(self, file_prefix: Any) -> None:
        self._prefix = os.fsdecode(file_prefix)
        self._path = ""
        self._records: Any = None

    def InitWithSuffix(self, suffix: Any) -> None:
        if self._records is None:
            self._path = _file_name(self._prefix) + os.fsdecode(suffix)
            self._records = tf.io.TFRecordWriter(self._path)
            self.WriteEvent(tf.compat.v1.Event(wall_time=time.time(), file_version=_FILE_VERSION))

    def FileName(self) -> bytes:
        self.InitWithSuffix("")
        return os.fsencode(self._path)

    def WriteEvent(self, event: Any) -> None:
        self.InitWithSuffix("")
        self._records.write(event.SerializeToString())

    def Flush(self) -> None:
        if self._records is not None:
            self._records.flush()

    def Close(self) -> None:
        if self._records is not None:
            self._records.close()
            self._records = None


def _file_name(prefix: str) -> str:
    unique = f"{int(time.time())}.{socket.gethostname()}.{os.getpid()}.{next(_file_numbers)}"
    return f"{prefix}.out.tfevents.{unique}"
