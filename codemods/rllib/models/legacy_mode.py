"""How the program ran before it was migrated. Graph mode was RLlib's default."""

import re

from codemods.engine import Project

_EAGER = re.compile(
    r"""(framework["']?\]?\s*[:=(]|default\s*=)\s*["']?tf[2e]\b|["']eager["']\]?\s*[:=]\s*True|enable_eager_execution"""
)
_TRACED = re.compile(r"""eager_tracing["']?\]?\s*[:=]\s*[Tt]rue""")


def _says(project: Project, pattern: re.Pattern[str]) -> bool:
    if pattern not in project.cache:
        sources = [*project.modules, *project.data_files]
        project.cache[pattern] = any(pattern.search(source.original) for source in sources)
    return bool(project.cache[pattern])


def ran_eagerly(project: Project) -> bool:
    return _says(project, _EAGER)


def ran_untraced(project: Project) -> bool:
    """Whether the Python in a model ran again for every batch. In a graph or a trace it runs once."""
    return ran_eagerly(project) and not _says(project, _TRACED)
