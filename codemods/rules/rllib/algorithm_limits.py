"""What to say of an algorithm that the target cannot train."""

from tfshim.tables.rllib_keys import NEWEST_TARGET


def why_blocked(algorithm: str, target: str) -> str:
    newest = NEWEST_TARGET[algorithm]
    return f"Ray {target} cannot train {algorithm}; the newest target that can is --ray {newest}"
