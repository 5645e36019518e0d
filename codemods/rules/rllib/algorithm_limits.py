"""What to say of an algorithm that the target cannot train."""

from tfshim.tables.rllib_keys import NEWEST_TARGET


def why_blocked(algorithm: str, target: str) -> str:
    newest = NEWEST_TARGET[algorithm]
    if target == "2.8":  # It still has most of these, but the tables do not describe their configs.
        return f"{algorithm} cannot be migrated to Ray 2.8; the newest target for it is --ray {newest}"
    return f"Ray {target} cannot train {algorithm}; the newest target that can is --ray {newest}"
