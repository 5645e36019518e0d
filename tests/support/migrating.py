"""Migrating code in memory, and through the command line."""

import argparse
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from codemods.engine import Options, migration
from tfshim.cli import settings

ROOT = Path(__file__).resolve().parents[2]
MAIN = "legacy.py"
_FOLDER = Path("/project")


@dataclass
class Migrated:
    files: dict
    findings: list

    @property
    def text(self):
        """The only file, or legacy.py."""
        return self.files[MAIN] if len(self.files) > 1 else next(iter(self.files.values()))

    @property
    def codes(self):
        return [finding.code for finding in self.findings]

    @property
    def left(self):
        """The findings that leave work for a person."""
        return [finding for finding in self.findings if finding.level.leaves_work]


def as_files(program):
    """A program is code (which becomes legacy.py), a dict of files, a folder, or a `Migrated`."""
    if isinstance(program, Migrated):
        return program.files
    if isinstance(program, Path):
        found = [
            file for file in sorted(program.rglob("*")) if file.suffix in (".py", ".ipynb", ".yaml", ".yml")
        ]
        return {file.relative_to(program).as_posix(): file.read_text() for file in found}
    files = {MAIN: program} if isinstance(program, str) else program
    return {
        name: textwrap.dedent(text).lstrip("\n") if text[:1] in "\n " else text
        for name, text in files.items()
    }


def write_files(folder, program):
    for name, text in as_files(program).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def _once(files, options):
    outcome = migration.migrate(
        {_FOLDER / name: text.encode() for name, text in files.items()}, options, _FOLDER
    )
    assert not outcome.refused, outcome.refused
    changed = {
        change.path.relative_to(_FOLDER).as_posix(): change.after.decode() for change in outcome.changes
    }
    return Migrated({**files, **changed}, outcome.findings)


def migrate(program, *, twice=True, **options):
    """Migrate a program with the given `Options`, and see that a second run changes nothing."""
    options = Options(debug=True, **options)
    result = _once(as_files(program), options)
    if twice:
        assert _once(result.files, options).files == result.files, "a second run changed the code"
    return result


def options_in(folder):
    """What a program's own `[tool.tfshim]` says about it, as keywords for `migrate`."""
    parser = argparse.ArgumentParser()
    settings.add_arguments(parser)
    return {"from_ray": settings.settings(parser.parse_args([str(folder)])).options.from_ray}


def cli(*arguments, cwd=None, stdin=None, env=None):
    """Run the `tfshim` command."""
    return subprocess.run(
        [sys.executable, "-m", "tfshim.cli", *map(str, arguments)],
        cwd=cwd,
        input=stdin or "",
        env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=600,
    )
