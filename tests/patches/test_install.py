"""Installing on the oldest Python and pip."""

import shutil
import subprocess

import pytest

from tests.support import ROOT, python_of


def call(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("scheme", ["", "git+file://"], ids=["path", "git"])
def test_pip_on_python_3_6_installs_tfshim_and_nothing_else(tmp_path, scheme):
    source, target = tmp_path / "source", tmp_path / "target"
    for package in ("tfshim", "codemods"):
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    for file in (ROOT / "pyproject.toml", *ROOT.glob("README*"), *ROOT.glob("LICENSE*")):
        shutil.copy(file, source)
    call("git", "init", "--quiet", cwd=source)
    call("git", "add", ".", cwd=source)
    call(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "All", cwd=source
    )

    python = python_of("tf115-ray113")
    call(python, "-m", "pip", "install", "--target", target, f"{scheme}{source}")
    assert [path.name.partition("-")[0] for path in target.glob("*.dist-info")] == ["tfshim"]
    assert "tensorflow 1.15.5" in call(python, "-m", "tfshim.cli", "doctor", "--quick", cwd=target)
