"""Lays out the original and the migrated project in a scratch folder, where a run can spoil nothing."""

import io
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import Dict, List, Optional

# A larger file is data: it is linked, not copied. So is everything once the copies reach the budget.
_LARGEST_COPY = 8 << 20
_COPY_BUDGET = 256 << 20
_SKIPPED = {".git", ".hg", ".tfshim", "__pycache__", "node_modules", ".tox", ".mypy_cache"}
_IMPORT = re.compile(r"^[ \t]*(?:from\s+[\w.]+\s+import\s*\([^)]*|(?:from|import)\s.*)", re.MULTILINE)


class CannotVerify(Exception):
    """The command was given something that it cannot work with."""


def mirror(source: Path, destination: Path) -> None:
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
                put(path.read_bytes(), here / name)
                budget -= size
            elif not os.path.lexists(here / name):
                (here / name).symlink_to(path.resolve())


def _belongs(folder: Path, destination: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return (
        folder.name not in _SKIPPED and not is_environment and folder not in (destination, destination.parent)
    )


def put(data: bytes, path: Path) -> None:
    """Writes a file of the copy, and never through a link into the user's own files."""
    if any(parent.is_symlink() for parent in path.parents):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(path):
        path.unlink()
    path.write_bytes(data)


def sources(root: Path, files: List[Path]) -> Dict[str, str]:
    """The texts of the files, and of the project's modules that they may import, by relative path."""
    by_name: Dict[str, List[Path]] = {}
    for path in filter(Path.is_file, root.rglob("*.py")):
        by_name.setdefault(path.parent.name if path.stem == "__init__" else path.stem, []).append(path)
    found, texts = list(files), []
    for file in found:
        texts.append(file.read_text("utf-8", "replace"))
        for name in set(re.findall(r"\w+", " ".join(_IMPORT.findall(texts[-1])))):
            found.extend(path for path in by_name.get(name, ()) if path not in found)
    return {file.relative_to(root).as_posix(): text for file, text in zip(found, texts)}


def restore_originals(root: Path, copy: Path) -> None:
    """Puts what the first `migrate` kept over the copy."""
    from codemods.engine import stages
    from codemods.engine.findings import Refused

    try:
        for stage in reversed(stages.stages(root)):
            for kept in stage.files:
                put(kept.original.read_bytes(), copy / kept.path.relative_to(root))
    except Refused as error:
        raise CannotVerify(str(error)) from None


def git_root(path: Path) -> Optional[Path]:
    found = _git(path, "rev-parse", "--show-toplevel")
    return Path(os.fsdecode(found.rstrip(b"\r\n"))).resolve() if found else None


def restore_revision(root: Path, revision: str, copy: Path) -> None:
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
                put(content.read(), copy / member.name.lstrip("/"))


def _git(folder: Path, *arguments: str) -> Optional[bytes]:
    if shutil.which("git") is None:
        return None
    done = subprocess.run(
        ["git", *arguments], cwd=str(folder), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    return done.stdout if done.returncode == 0 else None
