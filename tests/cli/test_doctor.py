"""`tfshim doctor`."""

import pytest

from tests.support import run
from tfshim.cli import _environment
from tfshim.patches import registry

COMMAND = "import sys\nfrom tfshim.cli import main\nsys.exit(main())\n"


def test_the_report_on_python_3_6():
    report = run("tf115-ray113", COMMAND, "doctor", ray=True).stdout
    assert "tensorflow 1.15.5" in report and "ray 1.13.0" in report
    assert "`import tfshim` mends it (tf115.ref)" in report
    assert "\n  rllib.framework_tf2: " in report and "\n  tf115.h5py: " not in report
    assert "Python 3.7 to 3.10" in report and "pip install tensorflow==2.9.3" in report


@pytest.mark.parametrize(
    ("stack", "advice"),
    [
        ("tf115-ray085", "pip install 'ray[rllib]==1.13.0'"),
        ("tf29-ray113", "tfshim migrate --ray 2.9"),
        ("tf215-ray29", "tf-keras==2.22.0"),
        ("latest", "No tested stack is newer"),
    ],
)
def test_each_stack_leads_to_the_next(stack, advice):
    assert advice in run(stack, COMMAND, "doctor", "--quick").stdout


def test_a_library_that_crashes_on_import_is_reported():
    files = {"legacy.py": COMMAND, "broken/tensorflow.py": "import os\nos._exit(9)\n"}
    prelude = "import os\nos.environ['PYTHONPATH'] = 'broken'\n"
    ran = run("tf115-ray113", {**files, "legacy.py": prelude + COMMAND}, "doctor", check=False)
    assert ran.returncode == 1
    assert "ends Python with 9" in ran.stdout


@pytest.mark.parametrize(
    ("versions", "remedies"),
    [
        ({"tensorflow": "1.15.5", "numpy": "1.21.6", "h5py": "3.8.0"}, ["tf115.numpy", "tf115.h5py"]),
        ({"tensorflow": "1.15.5", "protobuf": "4.21.0"}, ["'protobuf<3.20'"]),
        ({"ray": "1.13.0", "numpy": "1.24.4"}, ["numpy.aliases"]),
        ({"tensorflow": "2.19.0", "keras": "3.9.0", "ray": "2.9.3"}, ["'tf-keras==2.19.*'"]),
        ({"tensorflow": "2.22.0", "keras": "3.16.0", "numpy": "2.4.6"}, []),
        ({}, []),
    ],
)
def test_broken_combinations(versions, remedies):
    problems = list(_environment.problems(versions))
    assert [problem.patch or problem.command for problem in problems] == remedies
    assert {problem.patch for problem in problems} <= {None, *(entry.name for entry in registry.everything())}


def test_a_program_without_ray_is_not_told_to_install_it():
    assert _environment.next_step({"tensorflow": "1.15.5"}).packages == "tensorflow==2.9.3 'numpy<1.24'"


def test_versions_come_from_the_first_folder_that_has_the_package(tmp_path):
    for name in (
        "a/numpy-1.21.6.dist-info",
        "b/numpy-1.18.5.dist-info",
        "b/tensorflow_gpu-1.15.0-py3.6.egg-info",
    ):
        (tmp_path / name).mkdir(parents=True)
    path = [str(tmp_path / name) for name in ("missing", "a", "b")]
    assert _environment.installed(path) == {"tensorflow": "1.15.0", "numpy": "1.21.6"}
