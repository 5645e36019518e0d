"""What each process of an RLlib program observes, as numbered entries under topics.

Every run writes journals. A later run also follows the original's: it takes weights, actions and transitions
from them. The command compares the journals afterwards.
"""

import base64
import contextlib
import itertools
import json
import threading
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Dict, List, Mapping, Optional, Tuple

import numpy as np

from tfshim.verify.job import Job
from tfshim.verify.tape import Entry, Tape, is_numeric

#: The kind of the entries, then what tells this series from others of its kind.
Topic = Tuple[str, ...]
Entries = Dict[Topic, List[Entry]]

FAILURE = ("failure",)
_LARGEST_INLINE_BYTES = 1024
_DEEPEST = 12


def encode(value: Any, tape: Tape, depth: int = 0) -> Any:
    """JSON that any Python and NumPy can read. Of an object that is not plain data, only that fact stays."""
    if hasattr(value, "numpy") and hasattr(value, "dtype"):
        value = value.numpy()
    if is_numeric(value):
        if value.nbytes > _LARGEST_INLINE_BYTES:
            return {"file": tape.put(value)}
        return {"array": [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if depth < _DEEPEST and isinstance(value, Mapping):
        return {"dict": [[encode(key, tape), encode(item, tape, depth + 1)] for key, item in value.items()]}
    if depth < _DEEPEST and (isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0):
        items = [encode(item, tape, depth + 1) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    return "(an object)"


def decode(value: Any, tape: Tape) -> Any:
    if isinstance(value, list):
        return [decode(item, tape) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "file":
        return tape.get(content)
    if kind == "array":
        return np.frombuffer(base64.b64decode(content[2]), content[0]).reshape(content[1]).copy()[()]
    if kind == "dict":
        return {decode(key, tape): decode(item, tape) for key, item in content}
    return tuple(decode(content, tape))


def read(path: Path) -> Entries:
    """The entries, still encoded. A line that the end of the process cut short is left out."""
    entries: Entries = defaultdict(list)
    for line in (path.read_text("utf-8") if path.exists() else "").split("\n")[:-1]:
        topic, entry = json.loads(line)
        entries[tuple(topic)].append(entry)
    return entries


class Journal:
    """The journal of one algorithm, worker or policy. `name` gets a number, in order of making."""

    def __init__(self, job: Job, name: str) -> None:
        self._tape = Tape(job.folder)
        self._lock = threading.Lock()
        self._counts: Dict[Topic, int] = Counter()
        for number in itertools.count(1):
            self.name = "{} {}".format(name, number)
            self._path = Path(job.folder, job.run, self.name + ".jsonl")
            with contextlib.suppress(FileExistsError):
                self._path.touch(exist_ok=False)
                break
        self.follows = bool(job.follows)
        self._original = read(Path(job.folder, job.follows, self.name + ".jsonl")) if self.follows else {}

    def count(self, topic: Topic) -> int:
        return self._counts[topic]

    def original(self, topic: Topic, number: Optional[int] = None) -> Optional[Entry]:
        """The original's entry that corresponds to the next one here, or that with this number."""
        entries = self._original.get(topic, [])
        number = self._counts[topic] if number is None else number
        return dict(decode(entries[number], self._tape)) if number < len(entries) else None

    def note(self, topic: Topic, entry: Entry) -> None:
        line = json.dumps([topic, encode(entry, self._tape)])
        with self._lock, self._path.open("a", encoding="utf-8") as stream:
            self._counts[topic] += 1
            stream.write(line + "\n")
