"""Sorting the files of a large tree before they are parsed.

Most files have nothing to do with our libraries, and need not be held as syntax trees. These tests may
only err on the side of a closer look, so they save time and memory and decide no outcome.
"""

import re
from pathlib import Path

from codemods.analysis.imports import Imported, listed, statements
from codemods.analysis.module import Module
from codemods.analysis.project import Project
from codemods.analysis.scopes import Index
from codemods.project.documents import decode, parsed
from codemods.refused import Refused

_TENSORFLOW = ("tensorflow", "keras", "try_import_tf")
_RAY = re.compile(r"ray(?<!\wray)\b")
# What RLlib may load by name. An environment need import nothing.
_ENVIRONMENTS = ("gym", "MultiAgentEnv", "def step(")
_TUNE = ("tune.run", "run_experiments", "Tuner")
# What concerns one file alone: NumPy's aliases, and pins.
_LOCAL = ("numpy", "np.", "setuptools", "distutils")


def may_be_unrelated(path: Path, data: bytes) -> bool:
    if path.suffix != ".py":
        return False
    text = data.decode("latin-1")
    return not _names_a_library(text) and not any(map(text.__contains__, _LOCAL))


def imports_of(file: tuple[Path, bytes]) -> list[Imported] | None:
    """All that must be known of such a file, or None if it is one to refuse."""
    try:
        return listed(statements(Index(parsed(decode(*file).text)).tree))
    except Refused:
        return None


def concerned(project: Project, candidates: set[Path]) -> list[Module]:
    """The modules to run the rules on: all but the candidates that share no process with our libraries."""
    modules = [module for module in project.imports if module not in project.unparsed]
    if not candidates:
        return modules
    beside = set(project.beside(*(module for module in modules if _names_a_library(module.original))))
    return [module for module in modules if module in beside or module.path not in candidates]


def inseparable_groups(project: Project) -> tuple[list[Module], list[list[Module]]]:
    """The modules that must be rewritten in one process, and the groups that can each take another.

    RLlib finds models, environments and configs by name, so all that may be RLlib's stays together.
    """
    has_ray = any(_names_ray(module.original) for module in project.imports)
    together, apart = [], []
    for group in project.connected():
        has_tensorflow = any(module.mentions(_TENSORFLOW) for module in group)
        if has_ray and (not has_tensorflow or any(_may_be_rllibs(module.original) for module in group)):
            together += group
        else:
            apart.append(group)
    return together, apart


def _names_ray(text: str) -> bool:
    return "tfshim" in text or "register_env" in text or _RAY.search(text) is not None


def _may_be_rllibs(text: str) -> bool:
    return _names_ray(text) or any(map(text.__contains__, (*_ENVIRONMENTS, *_TUNE)))


def _names_a_library(text: str) -> bool:
    """Whether it makes a whole program ours."""
    return any(map(text.__contains__, _TENSORFLOW)) or _may_be_rllibs(text)
