"""`tfshim run`, on the oldest Python."""

import json

import pytest

from tests.support import cli, run, site_packages

COMMAND = "import sys\nfrom tfshim.cli import main\nsys.exit(main())\n"
SCRIPT = """
import json, sys
import sibling
print(json.dumps([__name__, sys.argv[1:], sys.modules["tfshim"].patches.registry.modes()]))
sys.exit(7)
"""
FILES = {"legacy.py": COMMAND, "folder/script.py": SCRIPT, "folder/sibling.py": ""}
OWN_ARGUMENTS = ["-m", "x", "--tf2", "--help", "--", "two words"]


def test_a_script_gets_its_arguments_its_folder_and_its_exit_code():
    ran = run("tf115-ray113", FILES, "run", "--keras2", "folder/script.py", *OWN_ARGUMENTS, check=False)
    assert (ran.returncode, ran.json) == (7, ["__main__", OWN_ARGUMENTS, ["keras2"]])


@pytest.mark.parametrize("stack", ["tf115-ray113", "latest"])
def test_a_module(stack):
    ran = run(stack, {**FILES, "sibling.py": ""}, "run", "-m", "folder.script", *OWN_ARGUMENTS, check=False)
    assert (ran.returncode, ran.json) == (7, ["__main__", OWN_ARGUMENTS, []])


def test_a_traceback_starts_in_the_script(tmp_path):
    (tmp_path / "fails.py").write_text("raise KeyError(1)\n")
    done = cli("run", "fails.py", cwd=tmp_path)
    assert done.returncode == 1
    assert 'fails.py", line 1' in done.stderr.splitlines()[1]


@pytest.mark.parametrize("arguments", [[], ["-m"], ["missing.py"], ["-m", "missing"], ["-m", "json.missing"]])
def test_nothing_to_run(arguments):
    done = cli("run", *arguments)
    assert done.returncode == 2
    assert done.stderr.startswith("tfshim run: ")


def test_rays_own_keras_example_trains_on_tensorflow_1(tmp_path):
    example = site_packages("tf115-ray113") / "ray/rllib/examples/custom_keras_model.py"
    arguments = ["run", example, "--run", "PPO", "--stop", "1", "--num-cpus", "3"]
    run("tf115-ray113", COMMAND, *arguments, ray=True, env={"TUNE_RESULT_DIR": tmp_path})
    (log,) = tmp_path.rglob("result.json")
    result = json.loads(log.read_text().splitlines()[-1])
    assert result["config"]["num_workers"] > 0
    assert result["info"]["learner"]["default_policy"]["learner_stats"]["model"] == {"foo": 42.0}
