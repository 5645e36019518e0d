"""Running `tfshim verify` between two stacks."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, loopback, python_of

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """Makes a folder that holds one fixture under another name."""

    def make(fixture, name):
        folder = tmp_path_factory.mktemp("project")
        shutil.copy(FIXTURES / fixture, folder / name)
        return folder

    return make


@pytest.fixture(scope="session")
def verify():
    """Runs `tfshim verify` between two stacks. Gives the JSON report and exit code, or the text."""

    def run(folder, old, new, *arguments, before=None, as_json=True):
        options = ["--old-python", python_of(old), "--new-python", python_of(new), *["--json"] * as_json]
        # No program here has to be waited out, so the clock need not stop one on a busy machine.
        options += ["--patience", "200"]
        options += ["--before", FIXTURES / before] if before else []
        command = [loopback(), sys.executable, "-m", "tfshim.cli", "verify", *options, *arguments]
        env = dict(os.environ, PYTHONPATH=str(ROOT))
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=900)
        assert done.returncode in (0, 1) and done.stdout, done.stderr
        return dict(json.loads(done.stdout), code=done.returncode) if as_json else done.stdout

    return run
