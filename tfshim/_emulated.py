"""The Ray that the program has asked RLlib to behave like. Patches and helpers both read it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Optional, Tuple

ray: "Optional[Tuple[int, ...]]" = None


def is_before(*version: int) -> bool:
    """Whether the program has named a Ray, and one older than this."""
    return ray is not None and ray < version


def is_since(*version: int) -> bool:
    """Whether the program has named a Ray, and this or a newer one."""
    return ray is not None and ray >= version
