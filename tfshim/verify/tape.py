"""The recording: a list of JSON entries, and the arrays that they name by content."""

import hashlib
import json
import os
import threading
from pathlib import Path
from typing import Any, Dict, List

import numpy as np

Entry = Dict[str, Any]


class Tape:
    """Lives for one `verify`, in its temporary folder. An array that does not change is stored once."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._entries = self._folder / "tape.jsonl"

    def path(self, name: str) -> str:
        """Where to keep a file of one's own."""
        return str(self._folder / name)

    def put(self, value: Any) -> str:
        array = np.asarray(value, order="C")
        digest = hashlib.sha256(repr((array.dtype.str, array.shape)).encode() + array.tobytes()).hexdigest()
        path = self._folder / (digest[:24] + ".npy")
        if not path.exists():
            partial = path.with_name("{}.{}.{}.npy".format(path.stem, os.getpid(), threading.get_ident()))
            np.save(str(partial), array, allow_pickle=False)
            partial.replace(path)  # Workers that have the same weights write the same file.
        return path.stem

    def get(self, key: str) -> np.ndarray:
        return np.asarray(np.load(str(self._folder / (key + ".npy")), allow_pickle=False))

    def append(self, entry: Entry) -> None:
        with self._entries.open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(entry) + "\n")

    def entries(self) -> List[Entry]:
        text = self._entries.read_text("utf-8") if self._entries.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]


def changed(earlier: List[Any], later: List[Any]) -> List[int]:
    """The variables that differ between two recorded moments."""
    known = dict(earlier)
    return [key for key, value in later if known.get(key) != value]


def is_numeric(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufc"
