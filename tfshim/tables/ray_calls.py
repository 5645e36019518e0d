"""What each target's Ray and gymnasium accept: arguments of calls, and attributes of RLlib's objects."""

from functools import lru_cache
from pathlib import Path
from typing import Dict, FrozenSet, NamedTuple, Optional, Tuple


class Signature(NamedTuple):
    positions: Optional[int]  # None for any number
    keywords: FrozenSet[str]


@lru_cache(maxsize=None)
def _rows(target: str) -> Dict[str, Tuple[str, str]]:
    """The listing that scripts/list_ray_signatures.py made of the target's stack."""
    text = (Path(__file__).with_name("ray_signatures") / (target + ".txt")).read_text(encoding="utf-8")
    rows = {}
    for line in text.splitlines():
        head, _, names = line.partition(":")
        first, second = head.split()
        rows[head if first in ("members", "names") else first] = second, names
    return rows


def signature(owner: str, name: str, target: str) -> Optional[Signature]:
    """What a function of a package, or a method of a kind of object, takes. None if it is not listed."""
    row = _rows(target).get(owner + "." + name)
    return Signature(None if row[0] == "*" else int(row[0]), frozenset(row[1].split())) if row else None


@lru_cache(maxsize=None)
def members(kind: str, target: str) -> FrozenSet[str]:
    """The attributes of a "trainer", "policy", "worker" or "worker_set"."""
    return frozenset(_rows(target)["members " + kind][1].split())


def core_lacks(dotted: str, target: str) -> bool:
    """Whether this is a name in `ray.util` or `ray.experimental` that the target does not have."""
    parts = dotted.split(".")
    row = _rows(target).get("names " + ".".join(parts[:2])) if len(parts) > 2 and parts[0] == "ray" else None
    return row is not None and parts[2] not in row[1].split()
