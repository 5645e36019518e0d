"""Lays out the original and the migrated project in a scratch folder, where a run can spoil nothing."""

import filecmp
import io
import math
import os
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import List, Optional

from codemods.project import stages
from codemods.refused import Refused
from tfshim.verify.guards import Guard
from tfshim.verify.mirror import Mirror, Survey, put

# Anything larger is linked. Where a write through the link would fail, far more is copied.
_LARGEST_COPY = 8 << 20
_LARGEST_COPY_WITHOUT_OVERLAY = 256 << 20


class CannotVerify(Exception):
    """The command was given something that it cannot work with."""


def surveys_of(root: Path, before: Optional[str], scratch: Path) -> List[Survey]:
    """The project, and the folder of its original if `before` is one."""
    folders = [root, Path(before).resolve()] if before and os.path.isdir(before) else [root]
    return [Survey(folder, scratch) for folder in folders]


def lay_out(survey: Survey, copy: Path, guard: Optional[Guard]) -> None:
    """Copies a project. Without a guard nothing is linked, whatever its size."""
    largest = _LARGEST_COPY if guard and guard.takes_writes else _LARGEST_COPY_WITHOUT_OVERLAY
    Mirror(survey, copy, largest if guard else math.inf).make()


def lay_out_original(
    surveys: List[Survey], name: str, before: Optional[str], copy: Path, guard: Optional[Guard]
) -> None:
    """`name` is the file to verify, and `before` is as the command was given it."""
    for survey in surveys:
        lay_out(survey, copy, guard)
    if before is None:
        _restore_originals(surveys[0].root, copy)
    elif not os.path.exists(before):
        _restore_revision(surveys[0].root, before, copy)
    elif not os.path.isdir(before):
        put(Path(before).read_bytes(), copy, name)


def are_alike(old: Path, new: Path) -> bool:
    """Whether each file of the original is as it is in the migrated project."""
    names = [
        str(path.relative_to(old)) for path in old.rglob("*") if path.is_file() and not path.is_symlink()
    ]
    return filecmp.cmpfiles(old, new, names, shallow=False)[0] == names


def root_of(start: Path, name: str, before: Optional[str], smoke: bool) -> Path:
    """The root of the user's project. The file to verify is `name` in the folder `start`."""
    if smoke:
        return stages.root_of(start) or _git_root(start) or start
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


def _restore_originals(root: Path, copy: Path) -> None:
    """Puts what the first `migrate` of each file kept over the copy."""
    # A folder that was migrated by itself keeps its originals there.
    folders = [root / Path(folder).relative_to(copy) for folder, _, _ in os.walk(copy)]
    try:
        found = [stage for folder in folders for stage in stages.stages(folder)]
        found.sort(key=lambda stage: (stage.folder / "stage.json").stat().st_mtime)
        for stage in reversed(found):
            for kept in stage.files:
                put(kept.original.read_bytes(), copy, str(kept.path.relative_to(root)))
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
                put(content.read(), copy, member.name.lstrip("/"))


def _git(folder: Path, *arguments: str) -> Optional[bytes]:
    if shutil.which("git") is None:
        return None
    done = subprocess.run(
        ["git", *arguments], cwd=str(folder), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    return done.stdout if done.returncode == 0 else None
