"""Code that reaches into gym's own environments, spaces and logger."""

import ast
from collections.abc import Iterator

from codemods.analysis import flow
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import argument, attribute_writes, callee, is_stored
from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.gym import kinds
from codemods.rules.rllib.common import RAY_2_TARGETS
from codemods.rules.rllib.programs import beside_rllib, is_in_rllib_program
from codemods.rules.rllib.rewrites import declare

_INNER_EXAMPLE = """
import gym
import ray.rllib

print(gym.make("CartPole-v0").env.gravity)
"""
_VIEWER_EXAMPLE = _INNER_EXAMPLE.replace("env.gravity", "unwrapped.viewer.window")
_CARTPOLE_EXAMPLE = """
import ray.rllib
from gym.envs.classic_control import CartPoleEnv


class Forgiving(CartPoleEnv):
    def stand_up(self):
        self.steps_beyond_done = None
"""
_LOGGER_EXAMPLE = """
import gym
import ray.rllib

gym.logger.set_level(40)
"""
_SPACE_EXAMPLE = """
import gym
import ray.rllib


class Small(gym.spaces.Discrete):
    def __init__(self, n):
        self.n = n
        gym.Space.__init__(self, (), "uint8")
"""
_SET_LEVEL = [
    f"{package}.logger.{name}" for package in ("gym", "gymnasium") for name in ("set_level", "setLevel")
]


@rule(
    "GY115",
    Phase.MODERNISE,
    on=ast.Attribute,
    needles=("make(",),
    targets=RAY_2_TARGETS,
    example=_INNER_EXAMPLE,
)
def inner_environment(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """`gym.make(...).env` was the environment itself, without its time limit. It is now one more wrapper."""
    if node.attr != "env" or is_stored(node) or not kinds.speaks_gym(module):
        return
    if _is_gyms_own(Ref(module, node.value)):
        yield Finding(node, "gymnasium has more wrappers", [edits.rename(node, "unwrapped")])


@rule(
    "GY116",
    Phase.MODERNISE,
    on=ast.Attribute,
    needles=("steps_beyond_done",),
    targets=RAY_2_TARGETS,
    example=_CARTPOLE_EXAMPLE,
)
def steps_beyond_done(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """CartPole's `steps_beyond_done` is now `steps_beyond_terminated`."""
    owner = module.enclosing(node, ast.ClassDef)
    bases = module.bases(owner) if owner and node.attr == "steps_beyond_done" else []
    if any(
        base.startswith("gym") and base.endswith(".CartPoleEnv") for base in bases
    ) and is_in_rllib_program(module):
        yield Finding(node, "CartPole has renamed it", [edits.rename(node, "steps_beyond_terminated")])


@rule(
    "GY121",
    Phase.MODERNISE,
    on=ast.Attribute,
    needles=(".viewer",),
    targets=RAY_2_TARGETS,
    example=_VIEWER_EXAMPLE,
)
def viewer(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """gym's own tasks drew in a pyglet window, their `viewer`. gymnasium's have none."""
    owner = node.value
    if node.attr != "viewer" or is_stored(node) or not is_in_rllib_program(module):
        return
    while isinstance(owner, ast.Attribute) and owner.attr in ("unwrapped", "env"):
        owner = owner.value
    if _is_gyms_own(Ref(module, owner)):
        yield Finding(node, "gymnasium's environments have no viewer: they draw with pygame")


@rule(
    "GY117",
    Phase.MODERNISE,
    on=ast.Expr,
    needles=("set_level", "setLevel"),
    targets=("2.61",),
    example=_LOGGER_EXAMPLE,
)
def logger_level(module: Module, statement: ast.Expr) -> Iterator[Finding]:
    """gymnasium's logger has no `set_level`: its level is a variable."""
    call = statement.value
    if not isinstance(call, ast.Call) or callee(module, call) not in _SET_LEVEL or _keeps_gym(module):
        return
    if isinstance(call.func, ast.Attribute) and (level := argument(call, 0, "level")):
        change = edits.replace_statement(statement, call.func.value, ".min_level = ", level)
        yield Finding(call, "the logger has no set_level", [change])


@rule(
    "GY118",
    Phase.MODERNISE,
    on=ast.ClassDef,
    needles=("Discrete",),
    targets=RAY_2_TARGETS,
    example=_SPACE_EXAMPLE,
)
def own_discrete_space(module: Module, cls: ast.ClassDef) -> Iterator[Finding]:
    """A `Discrete` space now has a `start`, which a subclass that sets its own `n` may lack."""
    is_discrete = any(base.startswith("gym") and base.endswith(".Discrete") for base in module.bases(cls))
    stored = {attribute.attr for attribute in attribute_writes(cls)} if is_discrete else set()
    has_start = "start" in stored or cls in module.index.bindings.get("start", {})
    if "n" in stored and not has_start and kinds.speaks_gym(module):
        yield Finding(cls, "gymnasium reads a Discrete's start", [declare(cls, "start = 0")])


def _is_gyms_own(environment: Ref) -> bool:
    origins = flow.origins(environment)
    return bool(origins) and all(
        kinds.is_made_by_id(*made) and not kinds.may_be_registered(made) for made in origins
    )


def _keeps_gym(module: Module) -> bool:
    return not is_in_rllib_program(module) and not (beside_rllib(module) and "gymnasium" in module.packages)
