"""libcst's own runner migrates a file at a time, and leaves no program half done."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import CASES, ROOT, assert_close, migrate, run, write_files
from tests.support.migrating import as_files

ODD = "try:\n    pass\nexcept ValueError :\n    pass\n"
FILES = {
    "alone.py": "import tensorflow as tf\n\nx = tf.placeholder(tf.float32, [])\n"
    "print(tf.Session().run(tf.log(x), {x: 1}))\n" + ODD,
    "modern.py": ODD,
    "rl/game.py": """
        import gym

        class Game(gym.Env):
            def reset(self):
                return 0

            def step(self, action):
                return 0, 1.0, True, {}
        """,
    "rl/play.py": """
        from game import Game
        from ray.rllib.agents.ppo import PPOTrainer

        PPOTrainer(env=Game)
        game = Game()
        observation = game.reset()
        observation, reward, done, info = game.step(0)
        """,
}


def libcst_tool(folder, *arguments, stdin=None):
    command = ["codemod", "-x", "--no-format", "--hide-progress", "codemods.command.Migrate", *arguments]
    return subprocess.run(
        [sys.executable, "-m", "libcst.tool", *command],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        input=stdin,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("project"), FILES)
    shutil.copytree(CASES / "helpers_in_a_package", folder / "together")
    return folder, libcst_tool(folder, "--jobs", "2", ".")


def test_a_program_of_one_file_comes_out_as_from_migrate_to_the_byte(done):
    folder, _ = done
    assert (folder / "alone.py").read_text() == migrate(FILES["alone.py"]).text != FILES["alone.py"]
    assert (folder / "modern.py").read_text() == ODD


def test_a_graph_over_several_files_runs_in_graph_mode_and_migrate_can_still_lift_it(done):
    folder, ran = done
    files = as_files(folder / "together")
    assert "IN002" in ran.stderr
    expected = json.loads((folder / "together" / "case.json").read_text())["expected"]
    assert_close(run("latest", files, warm=True).json, expected)
    assert "Session" not in migrate(files).text


def test_files_that_must_change_together_are_refused(done):
    folder, ran = done
    assert ran.returncode == 1
    assert "must change together with rl/play.py: run `tfshim migrate`" in ran.stderr
    assert as_files(folder / "rl") == as_files({name[3:]: FILES[name] for name in FILES if "rl/" in name})


def test_standard_input(tmp_path):
    code = FILES["alone.py"].removesuffix(ODD)
    assert (
        libcst_tool(tmp_path, "--ray", "2.9", "-", stdin=code).stdout == migrate(code, ray="2.9").text + "\n"
    )
