"""The environment ids that a target no longer registers."""

import ast
import re
from collections.abc import Iterator
from codemods.analysis import flow
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import text_of
from codemods.analysis.values import has_string
from codemods.engine import Finding, Level, Module, Phase, edits, rule, version
from codemods.rules.gym import kinds
from codemods.rules.rllib.common import RAY_2_TARGETS
from codemods.rules.rllib.library_imports import is_unused
from codemods.rules.rllib.programs import beside_rllib, uses_rllib
from codemods.rules.rllib.rewrites import rename_attribute, replace_string
from codemods.rules.rllib.syntax import argument, callee
from tfshim.tables.rllib_keys import RAY_1, RAY_2, RAY_LATEST, RENAMED_ENVS

_NEWER = "its newer version behaves differently"
_NO_SUCCESSOR = "copy its class from gym into the project"
# The ids, the first target whose stack cannot make them, and what to do.
_GONE = (
    (r"Blackjack-v0|Taxi-v2|BipedalWalker(Hardcore)?-v2", RAY_1, _NEWER),
    (r"(Copy|RepeatCopy|DuplicatedInput|Reverse|ReversedAddition3?)-v0", RAY_1, _NO_SUCCESSOR),
    (r"(GuessingGame|HotterColder|KellyCoinflip(Generalized)?|NChain|Roulette)-v0", RAY_1, _NO_SUCCESSOR),
    (r"CarRacing-v0", RAY_2, _NEWER),
    (r"(CubeCrash\w*|MemorizeDigits)-v0|(Striker|Thrower)-v2", RAY_2, _NO_SUCCESSOR),
    (
        r"(Fetch(PickAndPlace|Push|Reach|Slide)|Hand(Manipulate|Reach))\w*-v[01]",
        RAY_2,
        "gymnasium-robotics has its successor",
    ),
    (r"CarRacing-v2|CliffWalking-v0|LunarLander(Continuous)?-v2", RAY_LATEST, "choose its newer version"),
    (
        r"(Ant|HalfCheetah|Hopper|Humanoid(Standup)?|Inverted(Double)?Pendulum|Pusher|Reacher|Swimmer|Walker2d)"
        r"-v[23]",
        RAY_LATEST,
        "its newer version runs on another MuJoCo",
    ),
)


def why_gone(name: str, target: str) -> str | None:
    """A finding's message, if the target's stack cannot make this environment of gym."""
    for ids, since, advice in _GONE if name[-3:-1] == "-v" else ():
        if version(target) >= since and re.fullmatch(ids, name):
            return f"Ray {target}'s stack has no {name}: {advice}"
    return None
