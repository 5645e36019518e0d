"""Lays out the original and the migrated project in a scratch folder, where a run can spoil nothing."""

import filecmp
import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import Optional

from codemods.project import stages
from codemods.refused import Refused

# A larger file is data: it is linked, not copied. So is everything once the copies reach the budget.
_LARGEST_COPY = 8 << 20
_COPY_BUDGET = 256 << 20
_SKIPPED = {".git", ".hg", ".tfshim", "__pycache__", "node_modules", ".tox", ".mypy_cache"}


class CannotVerify(Exception):
    """The command was given something that it cannot work with."""


def lay_out(start: Path, name: str, before: Optional[str], old: Path, new: Path) -> Path:
    """Makes both copies, and returns the root of the user's project.

    The file to verify is `name` in the folder `start`. `before` is as the command was given it.
    """
    root = _root(start, name, before)
    for copy in (old, new):
        _mirror(root, copy)
    if before is None:
        _restore_originals(root, old)
    elif os.path.isdir(before):
        _mirror(Path(before).resolve(), old)
    elif os.path.exists(before):
        _put(Path(before).read_bytes(), old / name)
    else:
        _restore_revision(root, before, old)
    return root


def are_alike(old: Path, new: Path) -> bool:
    """Whether each file of the original is as it is in the migrated project."""
    names = [
        str(path.relative_to(old)) for path in old.rglob("*") if path.is_file() and not path.is_symlink()
    ]
    return filecmp.cmpfiles(old, new, names, shallow=False)[0] == names


def _root(start: Path, name: str, before: Optional[str]) -> Path:
    if before is None:
        root = stages.root_of(start)
        if root is None:
            raise CannotVerify("migrate has kept no original here; name one with --before")
        return root
    if not os.path.isdir(before):
        return start if os.path.exists(before) else _git_root(start) or start
    if not (start / name).is_file():  # A model's module may be a package.
        return start
    # The folder stands for the nearest one above the file under which it has the same path.
    for root in (start, *start.parents):
        if Path(before, start.relative_to(root), name).is_file():
            return root
    raise CannotVerify("{} has no {}".format(before, name))


def _mirror(source: Path, destination: Path) -> None:
    """Copies a project over `destination`, without virtual environments and version control."""
    budget = _COPY_BUDGET
    for folder, folders, files in os.walk(source):
        here = destination / Path(folder).relative_to(source)
        here.mkdir(parents=True, exist_ok=True)
        links = [name for name in folders if Path(folder, name).is_symlink()]
        folders[:] = [
            name for name in folders if name not in links and _belongs(Path(folder, name), destination)
        ]
        for name in files + links:
            path = Path(folder, name)
            size = path.stat().st_size if path.is_file() else None
            if size is not None and (path.suffix == ".py" or size <= min(_LARGEST_COPY, budget)):
                _put(path.read_bytes(), here / name)
                budget -= size
            elif not os.path.lexists(here / name):
                (here / name).symlink_to(path.resolve())


def _belongs(folder: Path, destination: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return (
        folder.name not in _SKIPPED and not is_environment and folder not in (destination, destination.parent)
    )


def _put(data: bytes, path: Path) -> None:
    """Writes a file of the copy, and never through a link into the user's own files."""
    if any(parent.is_symlink() for parent in path.parents):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(path):
        path.unlink()
    path.write_bytes(data)


def _restore_originals(root: Path, copy: Path) -> None:
    """Puts what the first `migrate` of each file kept over the copy."""
    # A folder that was migrated by itself keeps its originals there.
    folders = [root / Path(folder).relative_to(copy) for folder, _, _ in os.walk(copy)]
    try:
        found = [stage for folder in folders for stage in stages.stages(folder)]
        found.sort(key=lambda stage: (stage.folder / "stage.json").stat().st_mtime)
        for stage in reversed(found):
            for kept in stage.files:
                _put(kept.original.read_bytes(), copy / kept.path.relative_to(root))
    except Refused as error:
        raise CannotVerify(str(error)) from None


def _git_root(path: Path) -> Optional[Path]:
    found = _git(path, "rev-parse", "--show-toplevel")
    return Path(os.fsdecode(found.rstrip(b"\r\n"))).resolve() if found else None


def _restore_revision(root: Path, revision: str, copy: Path) -> None:
    """Puts the files of a git revision over the copy."""
    archive = None if revision.startswith("-") else _git(root, "archive", "--format=tar", revision)
    if not archive:
        raise CannotVerify("--before {}: there is no such file, folder or git revision".format(revision))
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for member in files:
            content = (
                files.extractfile(member) if member.isfile() and ".." not in Path(member.name).parts else None
            )
            if content is not None:
                _put(content.read(), copy / member.name.lstrip("/"))


def _git(folder: Path, *arguments: str) -> Optional[bytes]:
    if shutil.which("git") is None:
        return None
    done = subprocess.run(
        ["git", *arguments], cwd=str(folder), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    return done.stdout if done.returncode == 0 else None
