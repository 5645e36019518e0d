"""What Tune optimises when it is not told."""

import ast
import re
from collections.abc import Iterator

from codemods.analysis import classes
from codemods.analysis.syntax import callee, has_stars, items, method_name
from codemods.analysis.versions.ray import source_ray
from codemods.engine import Finding, Module, Phase, edits, rule, version
from codemods.rules.rllib.programs import is_in_rllib_program
from codemods.rules.rllib.tune.calls import tunes_own_code
from tfshim.tables.rllib_tune import metric_path

_EXAMPLE = """
import ray.rllib
from ray.tune.schedulers import PopulationBasedTraining

scheduler = PopulationBasedTraining(reward_attr="episode_reward_mean", hyperparam_mutations={"lr": [1, 2]})
"""
_NEEDS_AN_OBJECTIVE = re.compile(
    r"ray\.tune\.(schedulers|suggest|search)\.(\w+\.)*"
    r"((ASHA|AsyncHyperBand|HyperBand)Scheduler|HyperBandForBOHB|MedianStoppingRule|PopulationBasedTraining"
    r"|(HyperOpt|BayesOpt|SkOpt|Nevergrad)Search)"
)
# The defaults that Ray 1.0 dropped or changed.
_METRIC = "episode_reward_mean"
_BEST = {"mode": "max", "scope": "all"}
_FIND_THE_BEST = ("get_best_trial", "get_best_config", "get_best_logdir")


@rule("RL437", Phase.MODERNISE, on=ast.Call, needles=("tune", "get_best_"), example=_EXAMPLE)
def default_objective(module: Module, call: ast.Call) -> Iterator[Finding]:
    """Before Ray 1.0 schedulers and searchers maximised `episode_reward_mean` unless told otherwise.

    They now need `metric` and `mode`, which also stand for `reward_attr`. An analysis needs `mode` too, and
    now compares each trial's last result, where it compared the best.
    """
    if method_name(call) not in _FIND_THE_BEST and not _NEEDS_AN_OBJECTIVE.fullmatch(callee(module, call)):
        return
    if has_stars(call) or not is_in_rllib_program(module):
        return
    given, is_early = items(call), source_ray(module) < (1, 0)
    rename: dict[str | int, str] = {}
    if method_name(call) in _FIND_THE_BEST and is_early and not classes.defines(module, method_name(call)):
        missing = list(_BEST.items())[max(len(call.args) - 1, 0) :]
    elif not _NEEDS_AN_OBJECTIVE.fullmatch(callee(module, call)) or len(call.args) > 1:
        return
    elif "reward_attr" in given and "metric" not in given:
        rename, missing = {"reward_attr": "metric"}, [("mode", "max")]
    else:
        target = version(module.project.options.ray)
        metric = _METRIC if tunes_own_code(module) else metric_path(_METRIC, target)
        missing = [("metric", metric), ("mode", "max")] if is_early else []
    put: dict[str | int, edits.Code] = {key: f'"{text}"' for key, text in missing if key not in given}
    if put or rename:
        message = "Tune has to be told what is best"
        yield Finding(call, message, [edits.edit_call(call, rename=rename, put=put)])
