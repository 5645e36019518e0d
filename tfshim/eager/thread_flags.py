"""What a thread is in the middle of. The shim raises these flags, and migrated code may read them."""

import contextlib
import threading
from typing import Iterator


class ThreadFlag(threading.local):
    """True in a thread while that thread is inside `with flag.raised()`."""

    _depth = 0

    def __bool__(self) -> bool:
        return self._depth > 0

    @contextlib.contextmanager
    def raised(self) -> Iterator[None]:
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1


# A policy's gradient step. IMPALA's learner takes them while the main thread may be acting.
learning = ThreadFlag()
