"""tfshim installed outside the checkout: from a wheel, a git URL, as a pre-commit hook and as an action."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

from tests.support import write_files
from tests.support.commands import commit_all, repository_in, sh

OLD = "import tensorflow as tf\n\ny = tf.log(x)\n"
UV = [sys.executable, "-m", "uv", "--quiet"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return repository_in(tmp_path_factory.mktemp("repository"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_migrate_and_weights_work_once_installed(source, repository, tmp_path):
    sh(*UV, "venv", "--python", sys.executable, tmp_path / "env")
    package = f"git+file://{repository}"
    if source == "wheel":
        sh(*UV, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, repository)
        package = next(tmp_path.glob("*.whl"))
    sh(*UV, "pip", "install", "--python", tmp_path / "env", package)
    project = write_files(tmp_path / "project", {"a.py": OLD + "tf.nn.dropout(y, 0.9)\n"})
    sh(tmp_path / "env/bin/tfshim", "migrate", cwd=project)
    assert "rate=" in (project / "a.py").read_text()
    installed = sh(*UV[:-1], "pip", "freeze", "--python", tmp_path / "env")
    assert "libcst" in installed and not any(name in installed for name in ("tensorflow", "ray="))
    worker = pickle.dumps({"filters": {}, "state": {"p0": {"p0/kernel": np.ones(3)}}})
    (project / "checkpoint-1").write_bytes(pickle.dumps({"worker": worker}))
    assert "p0/kernel" in sh(tmp_path / "env/bin/tfshim", "weights", "show", "checkpoint-1", cwd=project)


def test_the_pre_commit_hook(repository, tmp_path):
    project = commit_all(write_files(tmp_path / "project", {"a.py": OLD}))
    command = [sys.executable, "-m", "pre_commit", "try-repo", repository, "tfshim-check", "--all-files"]
    assert "a.py:3:5: TF" in sh(*command, cwd=project, code=1, PRE_COMMIT_HOME=str(tmp_path / "home"))


def test_the_steps_of_the_github_action(repository, tmp_path):
    action = YAML().load(Path(repository, "action.yml"))
    project = write_files(tmp_path / "project", {"my src/a.py": OLD, "other/b.py": OLD})
    inputs = {name: spec["default"] for name, spec in action["inputs"].items()}
    inputs |= {"paths": "my src\n", "ray": "2.9", "python": sys.executable}
    for step, code in zip(action["runs"]["steps"], (0, 1)):
        env = {key: inputs[value.strip("${} ").removeprefix("inputs.")] for key, value in step["env"].items()}
        env |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(repository)}
        output = sh("bash", "-eo", "pipefail", "-c", step["run"], cwd=project, code=code, **env)
    assert output.startswith("::warning file=my src/a.py,line=3,col=5,") and "other" not in output
