"""How the program ran before it was migrated. Graph mode was RLlib's default."""

import re

from codemods.engine import Module, Project

_EAGER = re.compile(
    r"""(framework["']?\]?\s*[:=(]|default\s*=)\s*["']?tf[2e]\b|["']eager["']\]?\s*[:=]\s*True|enable_eager_execution"""
)
_TRACED = re.compile(r"""eager_tracing["']?\]?\s*[:=]\s*[Tt]rue""")
_TARGET_NETWORK = re.compile(r"DQN|SAC|APPO|APEX|Apex|DDPG|TD3|SimpleQ")


def _says(project: Project, pattern: re.Pattern[str]) -> bool:
    if pattern not in project.cache:
        sources = [*project.modules, *project.data_files]
        project.cache[pattern] = any(pattern.search(source.original) for source in sources)
    return bool(project.cache[pattern])


def ran_eagerly(project: Project) -> bool:
    return _says(project, _EAGER)


def is_migrated(module: Module) -> bool:
    """Whether an earlier stage made this file eager: it then shows no trace of what graph mode did."""
    return "tfshim.tf2" in module.original


def has_target_network(project: Project) -> bool:
    """Whether it may use an algorithm that builds two models in a policy, and calls them several times."""
    return _says(project, _TARGET_NETWORK)


def ran_untraced(project: Project) -> bool:
    """Whether the Python in a model ran again for every batch. In a graph or a trace it runs once."""
    return ran_eagerly(project) and not _says(project, _TRACED)
