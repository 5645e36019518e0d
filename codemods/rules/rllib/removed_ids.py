"""The environment ids that a target no longer registers."""

import re

from codemods.engine import version
from tfshim.tables.rllib_keys import RAY_1, RAY_2, RAY_LATEST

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
