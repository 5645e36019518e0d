"""The tools around the product that tests call: git, pip and ruff."""

import os
import shutil
import subprocess
import sys

from tests.support.migrating import ROOT
from tests.support.stacks import python_of


def sh(*command, cwd=None, code=0, **env):
    """The output of a command that cannot import from this checkout, and must exit with `code`."""
    env = {**{key: value for key, value in os.environ.items() if key != "PYTHONPATH"}, **env}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def commit_all(folder):
    sh("git", "init", "-q", cwd=folder)
    sh("git", "add", ".", cwd=folder)
    sh("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "test", cwd=folder)
    return folder


def repository_in(folder):
    """A git repository of what is installed from this checkout, with its uncommitted changes."""
    for name in ("tfshim", "codemods"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml", "action.yml"):
        shutil.copy(ROOT / name, folder)
    return commit_all(folder)


def overlay(stack, folder, *packages, dependencies=False):
    """The environment in which these packages hide the stack's own."""
    alone = [] if dependencies else ["--no-deps"]
    sh(python_of(stack), "-m", "pip", "install", "--quiet", *alone, "--target", folder, *packages)
    return {"PYTHONPATH": os.pathsep.join([str(ROOT), str(folder)])}


def assert_no_name_is_unused_or_undefined(folder):
    sh(sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select=F", folder)
