"""Pins that the migrated code cannot run on."""

import re
from collections.abc import Iterator

from codemods.analysis.memo import once_per_run
from codemods.analysis.releases import Releases
from codemods.analysis.source import Source
from codemods.engine import DataFile, Finding, Level, Module, Phase, Place, Project, data_rule, rule, version
from codemods.project.requirements import Requirement, may_list_them, read

_NEEDLES = ("tensorflow", "TensorFlow", "ray", "Ray", "gym", "eras", "python")
_TENSORFLOW = ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-macos")
# The oldest and newest release series of each package that RLlib works with, by target.
_WITH_RLLIB = {
    "1.13": {
        "ray": ("1.13", "1.13"),
        "tensorflow": ("1.15", "2.15"),
        "gym": ("0.17", "0.21"),
        "python": ("3.6", "3.10"),
    },
    "2.8": {
        "ray": ("2.8", "2.8"),
        "tensorflow": ("2.9", "2.15"),
        "gymnasium": ("0.28", "0.28"),
        "python": ("3.8", "3.11"),
    },
    "2.9": {
        "ray": ("2.9", "2.9"),
        "tensorflow": ("2.9", "2.15"),
        "gymnasium": ("0.28", "0.28"),
        "python": ("3.8", "3.11"),
    },
    "2.61": {
        "ray": ("2.61", "2.61"),
        "tensorflow": ("2.9", "2.22"),
        "gymnasium": ("1.0", "1.99"),
        "python": ("3.10", "3.13"),
    },
}


@data_rule("PIN101", Phase.FINISH, needles=_NEEDLES, example="tensorflow==1.14.0\nray[rllib]==0.8.5\n")
def pin_too_old(file: DataFile) -> Iterator[Finding]:
    """A pinned version cannot run the migrated code.

    Requirements files, setup.py, setup.cfg, pyproject.toml and environment.yml are read for pins of
    TensorFlow, Keras, Ray, gym and Python. They are never edited: when to upgrade is your decision.
    """
    return _findings(file)


@rule("PIN101", Phase.FINISH, needles=("setuptools", "distutils"))
def _pin_in_setup_py(module: Module, _tree: object) -> Iterator[Finding]:
    return _findings(module)


def _findings(file: Source) -> Iterator[Finding]:
    if not may_list_them(file.path):
        return
    supported = _supported(file.project)
    for pin in read(file.path, file.text):
        span = supported.get("tensorflow" if pin.package in _TENSORFLOW else pin.package)
        if span and not _allows(pin, *span):
            message = (
                f"the migrated code cannot run on {pin.package}{pin.specifier}: it needs {_in_words(*span)}"
            )
            yield Finding(Place(file.text.count("\n", 0, pin.name_span[0]) + 1), message, level=Level.MANUAL)


@once_per_run
def _supported(project: Project) -> dict[str, tuple[str, str]]:
    """What the project's code needs. A package that it does not use may be pinned as it likes."""
    target = project.options.ray
    supported = {"tensorflow": ("1.15" if target == "1.13" else "2.9", "2.99")}
    if target != "1.13":
        supported["keras"] = "2.9", "3.99"
    asks_for_rllib = any(re.search(r"(?i)ray\[[^]]*rllib", each.text) for each in project.data_files)
    if asks_for_rllib or not project.modules or any("ray" in each.packages for each in project.modules):
        supported |= _WITH_RLLIB[target]
    return supported


def _in_words(oldest: str, newest: str) -> str:
    if newest.endswith(".99"):
        return f"{oldest} or newer"
    return oldest if oldest == newest else f"{oldest} to {newest}"


def _allows(pin: Requirement, oldest: str, newest: str) -> bool:
    major, minor = version(newest)
    return bool(pin.releases & Releases(version(oldest), (major, minor + 1)))
