"""Which pins of a project's requirements cannot run its migrated code."""

import pytest

from tests.support import migrate

RLLIB = "import ray\n"


def flagged(name, text, code=RLLIB, ray="2.61"):
    result = migrate({name: text, "main.py": code}, ray=ray)
    assert name.endswith((".py", ".yml")) or result.files[name] == text
    return [each.line for each in result.findings if each.code == "PIN101"]


@pytest.mark.parametrize(
    "name, text, lines",
    [
        (
            "requirements.txt",
            "tensorflow-gpu==1.14.0\nnumpy==1.16\nray[rllib,tune] >=0.8, <0.9  # old\n",
            [1, 3],
        ),
        ("requirements-dev.txt", "tensorflow>=1.4\nray>2\n# ray==0.8.5\ntensorflow-addons==0.8\n", []),
        (
            "setup.py",
            "from setuptools import setup\nsetup(install_requires=['gym', 'ray[rllib]~=1.0'])\n",
            [2],
        ),
        ("pyproject.toml", '[project]\ndependencies = ["tensorflow<2", "ray>=2.9"]\n', [2]),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\ntensorflow = "^1.15"\nray = {version = "^2.3"}\n',
            [2],
        ),
        (
            "environment.yml",
            "dependencies:\n  - python=3.6\n  - tensorflow=2\n  - pip:\n    - ray==0.8.5\n",
            [2, 5],
        ),
    ],
)
def test_pins_that_cannot_run_the_result(name, text, lines):
    assert flagged(name, text) == lines


def test_the_first_stage_still_runs_on_tensorflow_1_15():
    assert flagged("requirements.txt", "tensorflow==1.15.5\nray==1.13.0\n", ray="1.13") == []


def test_the_target_of_tfshim_is_no_pin():
    assert flagged("pyproject.toml", '[tool.tfshim]\nray = "1.13"\nfrom-ray = "0.8.5"\n') == []
