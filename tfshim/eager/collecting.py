"""Whether the library's collections have a reader."""

from tfshim.eager import store
from tfshim.eager.store.state import is_entered


def in_store() -> bool:
    """Whether a store's building code is running. Other code runs at every step, so nothing may pile up."""
    return store.is_tracing() or is_entered()
