"""Files that no rule is about. Most of a large code base is such, and need not be held as syntax trees."""

import re
from pathlib import Path

from codemods.analysis.module import Module
from codemods.analysis.project import GIVES_TENSORFLOW, STARTS_TRAINING, Project
from codemods.analysis.scopes import Index
from codemods.edit.imports import Imported, listed, statements
from codemods.project.documents import decode, parsed
from codemods.refused import Refused

# What RLlib may load by name. An environment need import nothing.
_ENVIRONMENTS = ("gym", "MultiAgentEnv", "def step(")
_RAY = re.compile(r"ray(?<!\wray)\b")
# What concerns one file alone: NumPy's aliases, and pins.
_LOCAL = ("numpy", "np.", "setuptools", "distutils")


def may_stand_by(path: Path, data: bytes) -> bool:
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
    modules = list(project.imports)
    if not candidates:
        return modules
    beside = set(project.beside(*(each for each in modules if _names_a_library(each.original))))
    return [each for each in modules if each in beside or each.path not in candidates]


def names_ray(text: str) -> bool:
    return "tfshim" in text or "register_env" in text or _RAY.search(text) is not None


def may_be_rllibs(text: str) -> bool:
    return names_ray(text) or any(map(text.__contains__, (*_ENVIRONMENTS, *STARTS_TRAINING)))


def _names_a_library(text: str) -> bool:
    """Whether it makes a whole program ours."""
    return any(map(text.__contains__, GIVES_TENSORFLOW)) or may_be_rllibs(text)
