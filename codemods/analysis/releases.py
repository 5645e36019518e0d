"""Ranges of a package's releases, and the pins that ask for them."""

from dataclasses import dataclass
from pathlib import Path

Version = tuple[int, ...]
NEVER: Version = (99, 0, 0)


def padded(release: Version) -> Version:
    """A version with exactly three parts, so that `2.0` and `2.0.0` compare as equal."""
    return (*release, 0, 0, 0)[:3]


@dataclass(frozen=True)
class Releases:
    """The releases from `low` up to, but without, `high`."""

    low: Version = (0, 0, 0)
    high: Version = NEVER

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", padded(self.low))
        object.__setattr__(self, "high", padded(self.high))

    def __and__(self, other: "Releases") -> "Releases":
        return Releases(max(self.low, other.low), min(self.high, other.high))

    def __bool__(self) -> bool:
        return self.low < self.high

    def __contains__(self, release: Version) -> bool:
        return self.low <= padded(release) < self.high

    def all_before(self, release: Version) -> bool:
        return self.high <= padded(release)

    def all_since(self, release: Version) -> bool:
        return self.low >= padded(release)


@dataclass(frozen=True)
class Pin:
    package: str
    releases: Releases
    # The folder, or the one notebook, whose code it is for.
    scope: Path
    # True for a list in a folder without code, such as docs/. The lists above the code come first.
    is_aside: bool = False
