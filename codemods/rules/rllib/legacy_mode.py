"""How the program ran before it was migrated. Graph mode was RLlib's default."""

import re

from codemods.analysis.memo import once_per_run
from codemods.engine import Module, Project
from codemods.rules.tensorflow.process import Clue, program_has

_EAGER = Clue(
    "tf2 tfe eager",
    r"""(framework["']?\]?\s*[:=(]|default\s*=)\s*["']?tf[2e]\b|["']eager["']\]?\s*[:=]\s*True|enable_eager_execution""",
)
_TRACED = re.compile(r"""eager_tracing["']?\]?\s*[:=]\s*[Tt]rue""")
_TARGET_NETWORK = re.compile(r"DQN|SAC|APPO|APEX|Apex|DDPG|TD3|SimpleQ")
_CONFIGURES = Clue(
    "ray.init tune.run run_experiments Tuner Trainer( Config( Worker( Policy( .train(",
    r"ray\.init|tune\.run|run_experiments|Tuner\b|(Trainer|Config|Worker|Policy)\(|\.train\(",
)
_READS_SETTINGS = re.compile(r"yaml|json\.load")


def ran_eagerly(module: Module) -> bool:
    return _says(module, _EAGER)


def ran_untraced(module: Module) -> bool:
    """Whether the Python in a model ran again for every batch. In a graph or a trace it runs once."""
    return ran_eagerly(module) and not _says(module, _TRACED)


def is_migrated(module: Module) -> bool:
    """Whether an earlier stage made this file eager: it then shows no trace of what graph mode did."""
    return "tfshim.tf2" in module.original


def has_target_network(module: Module) -> bool:
    """Whether it may use an algorithm that builds two models in a policy, and calls them several times."""
    return _says(module, _TARGET_NETWORK)


@once_per_run
def _says(module: Module, pattern: re.Pattern[str] | Clue) -> bool:
    """Whether the scripts that load a module say so. If none of them sets up training, any script may."""
    project = module.project
    if not program_has(module, _CONFIGURES):
        return _in_any_module(project, pattern) or _in_any_data_file(project, pattern)
    reads_files = program_has(module, _READS_SETTINGS)
    return program_has(module, pattern) or (reads_files and _in_any_data_file(project, pattern))


@once_per_run
def _in_any_module(project: Project, pattern: re.Pattern[str] | Clue) -> bool:
    return any(pattern.search(each.original) for each in project.modules)


@once_per_run
def _in_any_data_file(project: Project, pattern: re.Pattern[str] | Clue) -> bool:
    return any(pattern.search(each.original) for each in project.data_files)
