"""Splitting a large tree into the separate projects that it holds.

Rules read each other's modules, and RLlib loads models by name, so files of one project are never parted.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from codemods.analysis.project import LIBRARIES
from codemods.project import requirements
from codemods.project.documents import DATA_SUFFIXES

Files = Mapping[Path, bytes]

_IMPORT = re.compile(
    rb"""from[\s\\]{1,200}(\.*)(\w[\w.]*)?[\s\\]{1,200}import\b  # from a.b import
    |import[ \t]((?:[\w. \t,]|\\\r?\n)+)                          # import a.b, c
    |["']([\w.]+):[A-Z]                                           # gym's "a.b:Class"
    """,
    re.VERBOSE,
)
_STARTS_TRAINING = (b"ray.rllib.agents", b"ray.rllib.algorithms", b"tune.run", b"run_experiments", b"Tuner")
_OF_OUR_FIELD = re.compile(rb"tensorflow|keras|\bray\b|\bgym")


@dataclass
class _Part:
    files: dict[Path, bytes]
    # The top-level names by which its code can be imported, and those that it needs from elsewhere.
    offers: set[str]
    wants: set[str]


def separate_projects(files: Files, root: Path) -> list[Files]:
    """The files in groups that can be migrated apart, the largest first. In doubt that is one group."""
    if not all(path.is_relative_to(root) for path in files):
        return [files]
    folders: dict[Path, dict[Path, bytes]] = defaultdict(dict)
    for path, data in files.items():
        folders[root if path.parent == root else root / path.relative_to(root).parts[0]][path] = data
    is_package = root / "__init__.py" in files
    if is_package or len(folders) == 1 or not all(_stands_alone(*item, root) for item in folders.items()):
        return [files]
    parts: list[_Part] = []
    names = {folder.name for folder in folders}
    for folder, own in folders.items():
        part = _part(folder, own, root, names)
        if part.wants & {"..", root.name}:
            return [files]
        for other in [p for p in parts if p.offers & part.wants or p.wants & part.offers]:
            parts.remove(other)
            part = _Part(other.files | part.files, other.offers | part.offers, other.wants | part.wants)
        parts.append(part)
    return sorted((part.files for part in parts), key=len, reverse=True)


def _stands_alone(folder: Path, files: Files, root: Path) -> bool:
    """Whether a folder is a whole project, or has nothing that belongs to another."""
    if folder != root:
        if any(path.parent == folder and requirements.lists_them(path) for path in files):
            return True
        scripts = (data for path, data in files.items() if path.suffix == ".py")
        if any(mark in data for data in scripts for mark in _STARTS_TRAINING):
            return True
    return not any(_OF_OUR_FIELD.search(data) or _may_be_settings(path, root) for path, data in files.items())


def _may_be_settings(path: Path, root: Path) -> bool:
    """YAML and JSON may be for any trainer, but for the hidden files of tools."""
    return path.suffix.lower() in DATA_SUFFIXES and not path.relative_to(root).parts[0].startswith(".")


def _part(folder: Path, files: dict[Path, bytes], root: Path, folder_names: set[str]) -> _Part:
    """Imports are found in the bytes, so one in a comment counts too, which only keeps more together."""
    offers, wants = {folder.name}, set()
    for path, data in files.items():
        inside = path.relative_to(folder).with_suffix("").parts
        for depth, name in enumerate(inside):
            if folder.joinpath(*inside[:depth], "__init__.py") not in files:
                offers.add(name)
        for dots, source, listed, entry_point in _IMPORT.findall(data.replace(b"\\n", b"\n")):
            if len(dots) >= len(inside) + (folder != root):
                wants.add("..")
            named = [] if dots else [source, entry_point, *listed.replace(b",", b" ").split()]
            wants.update(name.partition(b".")[0].decode() for name in named)
    # A name that the folder has itself means its own module, unless it is also that of a folder beside it.
    own = offers - folder_names | {folder.name}
    return _Part(files, offers, wants - own - LIBRARIES - sys.stdlib_module_names)
