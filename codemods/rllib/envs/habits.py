"""Smaller habits of gym that gymnasium dropped."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rllib import values
from codemods.rllib.envs import kinds
from codemods.rllib.envs.kinds import Kind
from codemods.rllib.source import uses_rllib
from codemods.rllib.values import Ref, last_name
from tfshim.tables.rllib_keys import RENAMED_ENVS

_RAY_2 = ("2.9", "2.61")
_EXAMPLE = """
import gym
import ray.rllib

env = gym.make("Pendulum-v0")
env.seed(1)
env.render(mode="human")
"""
_RANDOM_EXAMPLE = """
import gym
import ray.rllib


class Dice(gym.Env):
    def roll(self):
        return self.np_random.randint(6)
"""
_REGISTER_EXAMPLE = """
import gym
import ray.rllib

gym.register(id="Dice-v0", entry_point="dice:Dice")
"""
_GENERATOR_METHODS = {
    "randint": "integers",
    "rand": "random",
    "randn": "standard_normal",
    "random_sample": "random",
}


@rule("GY103", Phase.MODERNISE, on=ast.Constant, needles=tuple(RENAMED_ENVS), example=_EXAMPLE)
def environment_id(module: Module, node: ast.Constant) -> Iterator[Finding]:
    """A registered environment is gone, and its next version has the same dynamics.

    CartPole-v0 stays: v1 runs for 500 steps, not 200.
    """
    new = RENAMED_ENVS.get(values.text_of(node) or "")
    if new and uses_rllib(module):
        yield Finding(
            node, f"{node.value!r} is now {new!r}", [edits.replace(node, values.quoted(module, new, node))]
        )


def _is_gyms_own(ref: Ref, method: str) -> bool:
    """Whether a call reaches gym's method, and none that the project defines."""
    if not kinds.speaks_gym(ref.module) or kinds.kind_of(ref) is not Kind.SINGLE:
        return False
    made = [last_name(getattr(each.node, "func", None)) == "make" for each in values.origins(ref)]
    # The project's own environments now pass a seed from `reset` to their `seed` method.
    if all(made) and (method == "seed" or not kinds.registering(ref.module.project)):
        return True
    return not any(f"def {method}(" in each.text for each in ref.module.project.loaded_with(ref.module))


@rule("GY105", Phase.MODERNISE, on=ast.Call, needles=(".seed(", ".render("), targets=_RAY_2, example=_EXAMPLE)
def seed_and_render(module: Module, call: ast.Call) -> Iterator[Finding]:
    """gymnasium has no `env.seed()`, and the render mode is chosen when an environment is made.

    `reset(seed=...)` seeds it. Without `gym.make(..., render_mode=...)`, `render()` silently draws nothing.
    """
    if (env := kinds.env_call(call, "seed")) and _is_gyms_own(Ref(module, env), "seed"):
        changes = [edits.edit_call(call, func=[env, ".reset"], rename={0: "seed"})]
        if isinstance(statement := module.parent(call), ast.Expr) and _is_own_class(Ref(module, env)):
            changes = [edits.delete(statement)]  # gym.Env.seed() did nothing.
        yield Finding(call, "an environment is seeded by reset(seed=...)", changes)
    elif (env := kinds.env_call(call, "render")) and _is_gyms_own(Ref(module, env), "render"):
        yield from _render(module, call, env)


def _is_own_class(ref: Ref) -> bool:
    for module, node in values.origins(ref):
        own = module.definition(getattr(node, "func", node))
        cls = module.enclosing(node, ast.ClassDef) if last_name(node) == "self" else own and own.node
        if not isinstance(cls, ast.ClassDef) or kinds.is_wrapper(own.module if own else module, cls):
            return False
    return True


def _render(module: Module, call: ast.Call, env: ast.expr) -> Iterator[Finding]:
    made = [each.node for each in values.origins(Ref(module, env)) if each.module is module]
    makers = [each for each in made if isinstance(each, ast.Call) and last_name(each.func) == "make"]
    mode = values.argument(call, 0, "mode")
    if mode is None and all("render_mode" in values.items(each) for each in makers) and makers:
        return
    if mode is None or values.text_of(mode) == "human" or not makers or not values.text_of(mode):
        # In "human" mode every step is drawn, which the program may not want while it trains.
        yield Finding(call, "give gym.make a render_mode, and render() no argument")
        return
    changes = [edits.edit_call(each, put={"render_mode": module.source(mode)}) for each in makers]
    yield Finding(
        call, "the render mode goes to gym.make", [*changes, edits.edit_call(call, drop=[0, "mode"])]
    )


@rule("GY106", Phase.MODERNISE, on=ast.Call, needles=("np_random",), targets=_RAY_2, example=_RANDOM_EXAMPLE)
def random_generator(module: Module, call: ast.Call) -> Iterator[Finding]:
    """An environment's `np_random` is a NumPy `Generator`, where it was a `RandomState`.

    The distributions are the same; the numbers that a seed gives are not.
    """
    method = call.func
    if not isinstance(method, ast.Attribute) or last_name(method.value) != "np_random":
        return
    new = _GENERATOR_METHODS.get(method.attr)
    if new and kinds.speaks_gym(module) and "RandomState" not in module.text:
        changes = [edits.replace(method, method.value, f".{new}")]
        if method.attr in ("rand", "randn") and len(call.args) > 1:
            shape = [piece for each in call.args for piece in (", ", each)][1:]
            changes = [edits.replace(call, method.value, f".{new}((", *shape, "))")]
        yield Finding(call, f"a Generator has {new}, not {method.attr}", changes)


@rule(
    "GY111", Phase.MODERNISE, on=ast.Call, needles=("entry_point",), targets=_RAY_2, example=_REGISTER_EXAMPLE
)
def registration(module: Module, call: ast.Call) -> Iterator[Finding]:
    """gymnasium puts two checking wrappers around a registered environment, where gym gave it as it was.

    They hide a `MultiAgentEnv` from RLlib, and reject some environments that it runs well.
    """
    if last_name(call.func) != "register" or not (module.resolve(call.func) or "").startswith("gym"):
        return
    given = values.items(call)
    if "entry_point" in given and "disable_env_checker" not in given and kinds.speaks_gym(module):
        put: dict[str | int, str] = {"disable_env_checker": "True"}
        put.update({} if "order_enforce" in given else {"order_enforce": "False"})
        yield Finding(call, "gymnasium would wrap this environment", [edits.edit_call(call, put=put)])
