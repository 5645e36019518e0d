"""Copies a project to a scratch folder: its code and small files for real, and its bulk as links."""

import os
import shutil
from pathlib import Path
from typing import Dict, NamedTuple, Set

_SKIPPED = {".git", ".hg", ".tfshim", "__pycache__", "node_modules", ".tox", ".mypy_cache"}
_SYSTEM = ("/dev/", "/proc/", "/sys/")
# Copying a file costs about as much as copying this many bytes more.
_COST_OF_A_FILE = 16 << 10
_PIECES_IN_A_COPY = 16


class Contents(NamedTuple):
    cost: int
    has_code: bool


class Survey:
    """One walk over a folder and all that it links to, which opens no file."""

    def __init__(self, root: Path, scratch: Path) -> None:
        self.root = root
        self._scratch = scratch
        self.contents: Dict[str, Contents] = {}
        #: The folders that hold everything which can be reached from the root.
        self.reach: Set[Path] = {root}
        self._walk(str(root))

    def belongs(self, folder: str) -> bool:
        is_environment = any(os.path.exists(os.path.join(folder, x)) for x in ("pyvenv.cfg", "conda-meta"))
        return (
            os.path.basename(folder) not in _SKIPPED and not is_environment and folder != str(self._scratch)
        )

    def _walk(self, folder: str) -> Contents:
        if folder not in self.contents:
            self.contents[folder] = Contents(0, False)  # For a link that leads back here.
            cost, has_code = 0, False
            for entry in os.scandir(folder) if os.access(folder, os.R_OK | os.X_OK) else ():
                cost += _COST_OF_A_FILE
                if entry.is_symlink():
                    cost += self._follow(os.path.realpath(entry.path))
                elif not entry.is_dir():
                    cost += entry.stat().st_size
                    has_code = has_code or entry.name.endswith(".py")
                elif self.belongs(entry.path):
                    inner = self._walk(entry.path)
                    cost, has_code = cost + inner.cost, has_code or inner.has_code
            self.contents[folder] = Contents(cost, has_code)
        return self.contents[folder]

    def _follow(self, target: str) -> int:
        if target.startswith(_SYSTEM) and not target.startswith("/dev/shm/"):
            return 0
        # Writing through a link that leads nowhere would make its target.
        holders = (Path(target), *Path(target).parents)
        self.reach.add(next(folder for folder in holders if os.path.isdir(folder)))
        if os.path.isdir(target):
            return self._walk(target).cost
        return os.path.getsize(target) if os.path.isfile(target) else 0


class Mirror:
    """`largest` is the cost of the largest file, or folder without code, that is copied."""

    def __init__(self, survey: Survey, destination: Path, largest: float) -> None:
        self._survey, self._destination, self._largest = survey, destination, largest
        self._budget = largest * _PIECES_IN_A_COPY

    def make(self) -> None:
        """Puts the folder's files over those that the destination has."""
        self._copy_folder(self._survey.root, self._destination, set())

    def _copy_folder(self, source: Path, copy: Path, above: Set[Path]) -> None:
        _unfold(copy)
        for path in sorted(source.iterdir()):
            if not os.path.isdir(path) or self._survey.belongs(str(path)):
                self._copy(path, copy / path.name, above | {source})

    def _copy(self, path: Path, copy: Path, above: Set[Path]) -> None:
        root, real = self._survey.root, Path(os.path.realpath(path))
        is_inside = root in (real, *real.parents)
        if path.is_symlink() and is_inside and os.path.exists(real) and self._is_mirrored(real):
            _link(self._destination / real.relative_to(root), copy)
        elif not os.access(str(real), os.R_OK) or real in above:
            _link(real, copy)
        elif real.is_dir() and str(real) in self._survey.contents:
            contents = self._survey.contents[str(real)]
            if (contents.has_code and is_inside) or contents.cost <= min(self._largest, self._budget):
                self._copy_folder(real, copy, above)
            else:
                _link(real, copy)
        elif real.is_file() and (
            path.suffix == ".py" or real.stat().st_size <= min(self._largest, self._budget)
        ):
            self._budget -= real.stat().st_size + _COST_OF_A_FILE
            _clear(copy)
            shutil.copy2(str(real), str(copy))
        else:
            _link(real, copy)

    def _is_mirrored(self, real: Path) -> bool:
        folders = [folder for folder in (real, *real.parents) if self._survey.root in folder.parents]
        return all(self._survey.belongs(str(folder)) for folder in folders)


def put(data: bytes, root: Path, name: str) -> None:
    """Writes a file of the copy at `root`, and never through a link into the user's own files."""
    path = root / name
    if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
        return
    unfold(root, Path(name).parent)
    mode = path.stat().st_mode if path.is_file() else 0o644
    _clear(path)
    path.write_bytes(data)
    path.chmod(mode)


def unfold(root: Path, folder: Path) -> None:
    """Makes `root / folder` a real folder of the copy, in which a new file is not one of the project."""
    for step in (*reversed(folder.parents), folder):
        _unfold(root / step)


def _unfold(folder: Path) -> None:
    """Makes it a real folder. One that was a link holds links to all that it showed."""
    if folder.is_dir() and not folder.is_symlink():
        return
    shown = list(folder.resolve().iterdir()) if folder.is_dir() else []
    _clear(folder)
    folder.mkdir(parents=True)
    for path in shown:
        (folder / path.name).symlink_to(path)


def _link(target: Path, path: Path) -> None:
    _clear(path)
    path.symlink_to(target)


def _clear(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(str(path))
    elif os.path.lexists(path):
        path.unlink()
