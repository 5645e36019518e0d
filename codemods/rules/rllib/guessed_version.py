"""Programs whose numbers depend on a Ray version that nothing states."""

import ast
from collections.abc import Iterator

from codemods.analysis.arrays import action_spaces
from codemods.analysis.refs import calls_spelled
from codemods.analysis.releases import padded
from codemods.analysis.syntax import argument, called_name, last_name, number, text_of
from codemods.analysis.versions.clues import Clue, program_has
from codemods.analysis.versions.ray import possible_rays, source_ray
from codemods.engine import Finding, Level, Module, Phase, rule, version
from codemods.rules.rllib.configs.handovers import Handover, handovers
from codemods.rules.rllib.names import is_gone
from codemods.rules.rllib.run_time import dotted
from codemods.rules.rllib.tune.calls import experiment_specs, experiments_of, tune_names
from tfshim.tables import rllib_keys as keys

_SCALES_ACTIONS = (1, 5)
_CURE = "if that is wrong, undo and give --from-ray"
_STATES_IT = Clue(keys="normalize_actions", keywords="normalize_actions")
_CLIPS_VALUES = Clue(keys="vf_clip_param", keywords="vf_clip_param")
_DISCRETE_TASKS = Clue(
    members="CartPoleEnv MultiAgentCartPole MultiCartpole StatelessCartPole TwoStepGame",
    strings="""CartPole-v0 CartPole-v1 Acrobot-v1 MountainCar-v0 LunarLander-v2 FrozenLake-v0 FrozenLake-v1
        Taxi-v2 Taxi-v3 Pong-v0 PongNoFrameskip-v4 PongDeterministic-v4 BreakoutNoFrameskip-v4""",
)
_DISCRETE_SPACES = Clue(members="Discrete MultiDiscrete MultiBinary")

_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

PPOTrainer(env="Pendulum-v0", config={"lr": 0.001})
"""


@rule("RL213", Phase.NORMALISE, needles=("ray",), example=_EXAMPLE)
def guessed_version(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Nothing tells which Ray the program was written for, and its results depend on that.

    Up to Ray 1.4 continuous actions were clipped to their bounds; since 1.5 they are scaled to them. Up to
    1.11 PPO's `vf_clip_param` limited how far a value moves; since 1.12 it caps the squared error. Undo the
    migration and give `--from-ray`, or pin Ray in the requirements. If the guess is right, delete the
    comment. A program with discrete actions that does not set `vf_clip_param` only gets a note.
    """
    possible, guess = possible_rays(module), dotted(source_ray(module))
    scaling_is_open, clipping_is_open = (
        not possible.all_before(change) and not possible.all_since(change)
        for change in (_SCALES_ACTIONS, keys.PPO_CAPS_THE_ERROR)
    )
    if not scaling_is_open and not clipping_is_open:
        return
    target = module.project.options.ray
    found = [handover for handover in handovers(module) if not is_gone(handover.algorithm, target)]
    found += _unseen_experiments(module)
    if not found:
        return
    message = f"nothing tells which Ray this is for, so {guess} is assumed"
    affected = [handover for handover in found if handover.algorithm not in (*keys.SAC, *keys.Q_LEARNING)]
    clipping = [handover for handover in found if handover.algorithm == "PPO" and clipping_is_open]
    if scaling_is_open and affected and not program_has(module, _STATES_IT) and _may_be_continuous(module):
        yield Finding(affected[0].holder, f'{message}, which decides "normalize_actions": {_CURE}')
    elif clipping and program_has(module, _CLIPS_VALUES):
        yield Finding(clipping[0].holder, f'{message}, which decides what "vf_clip_param" does: {_CURE}')
    elif clipping:
        yield Finding(
            clipping[0].holder,
            f"{message}, which decides how PPO clips its value loss (see --from-ray)",
            level=Level.NOTE,
        )
    elif scaling_is_open:
        yield Finding(found[0].holder, f"{message} (see --from-ray)", level=Level.NOTE)


@rule("RL213", Phase.NORMALISE, on=ast.Call, needles=("behave_like",))
def _stated_too_late(module: Module, call: ast.Call) -> Iterator[Finding]:
    given = module.project.options.from_ray
    if given and module.resolve(call.func) == "tfshim.behave_like":
        written = text_of(argument(call, 0, "ray"))
        if written and padded(version(written)) != padded(version(given)):
            message = (
                f"this was migrated as code for Ray {written}, which --from-ray does not change: undo first"
            )
            yield Finding(call, message, level=Level.NOTE)


def _unseen_experiments(module: Module) -> Iterator[Handover]:
    """Those that are read from a file or put together at run time, which may be of any algorithm."""
    for _, call in calls_spelled([module], *sorted(tune_names(module))):
        experiments = experiments_of(module, call)
        if experiments and experiment_specs(module, experiments) is None and not handovers(module):
            yield Handover(module, call, "experiments", experiments, experiments, None)


def _may_be_continuous(module: Module) -> bool:
    is_discrete = program_has(module, _DISCRETE_TASKS) or program_has(module, _DISCRETE_SPACES)
    return not is_discrete or program_has(module, _has_actions_to_scale)


def _has_actions_to_scale(module: Module) -> bool:
    return any(called_name(call) == "Box" and not _is_a_unit_box(call) for call in action_spaces(module))


def _is_a_unit_box(box: ast.Call) -> bool:
    """Between -1 and 1, to scale a float is to clip it."""
    dtype = argument(box, 3, "dtype")
    has_floats = dtype is None or (text_of(dtype) or last_name(dtype)).startswith("float")
    return has_floats and (number(argument(box, 0, "low")), number(argument(box, 1, "high"))) == (-1, 1)
