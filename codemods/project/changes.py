"""What a run does to one file."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Change:
    path: Path
    before: bytes
    after: bytes
    # As text, for a diff. For a notebook that is its code.
    old_text: str
    new_text: str
    # True for a file that is not there yet.
    is_new: bool = False
