"""What to say of an algorithm that the target cannot train."""

import ast
from collections.abc import Iterator
from codemods.engine import Finding, Level, Module, Phase, rule
from codemods.rules.rllib import names
from codemods.rules.rllib.common import RAY_2_TARGETS
from codemods.rules.rllib.configs.handovers import named_algorithms
from codemods.rules.rllib.library_imports import imported_names
from tfshim.tables.rllib_keys import NEWEST_TARGET



def why_blocked(algorithm: str, target: str) -> str:
    newest = NEWEST_TARGET[algorithm]
    return f"Ray {target} cannot train {algorithm}; the newest target that can is --ray {newest}"
