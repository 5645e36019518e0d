"""How the program ran before it was migrated. Graph mode was RLlib's default."""

import re

from codemods.engine import Module
from codemods.engine.source import Source
from codemods.rllib.memo import once_per_run

_EAGER = re.compile(
    r"""(framework["']?\]?\s*[:=(]|default\s*=)\s*["']?tf[2e]\b|["']eager["']\]?\s*[:=]\s*True|enable_eager_execution"""
)
_TRACED = re.compile(r"""eager_tracing["']?\]?\s*[:=]\s*[Tt]rue""")
_TARGET_NETWORK = re.compile(r"DQN|SAC|APPO|APEX|Apex|DDPG|TD3|SimpleQ")
_CONFIGURES = re.compile(
    r"ray\.init|tune\.run|run_experiments|Tuner\b|(Trainer|Config|Worker|Policy)\(|\.train\("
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
def _says(module: Module, pattern: re.Pattern[str]) -> bool:
    return any(_has(source, pattern) for source in _program(module))


@once_per_run
def _has(source: Source, pattern: re.Pattern[str]) -> bool:
    return pattern.search(source.original) is not None


@once_per_run
def _program(module: Module) -> list[Source]:
    """The files of the scripts that load a module. If none sets up training, any script may name it."""
    project, users = module.project, [module]
    for user in users:
        users += [each for each in project.importers[user] if each not in users]
    loaded: list[Source] = list(dict.fromkeys(each for user in users for each in project.loaded_with(user)))
    if not any(_has(each, _CONFIGURES) for each in loaded):
        return [*project.modules, *project.data_files]
    return [*loaded, *(project.data_files if any(_has(each, _READS_SETTINGS) for each in loaded) else ())]
