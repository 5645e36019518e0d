"""Installing on the oldest Python and pip."""

import pytest

from tests.support import python_of
from tests.support.commands import repository_in, sh


@pytest.mark.parametrize("scheme", ["", "git+file://"], ids=["path", "git"])
def test_pip_on_python_3_6_installs_tfshim_and_only_numpy(tmp_path, scheme):
    source, target = repository_in(tmp_path / "source"), tmp_path / "target"
    python = python_of("tf115-ray113")
    sh(python, "-m", "pip", "install", "--target", target, f"{scheme}{source}")
    assert {path.name.partition("-")[0] for path in target.glob("*.dist-info")} == {"tfshim", "numpy"}
    assert "tensorflow 1.15.5" in sh(python, "-m", "tfshim.cli", "doctor", "--quick", cwd=target)
