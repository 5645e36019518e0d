"""What an unwritten file needs, or is needed by, is not lifted."""

import json
import os
import re

import pytest

from tests.support import write_files

NET = """\
import tensorflow as tf


class Net:
    def __init__(self):
        self.x = tf.placeholder(tf.float32, [None])
        self.y = self.x * 2
        self.sess = tf.Session()

    def predict(self, x):
        return self.sess.run(self.y, {self.x: x})
"""
LIBRARY = {
    "lib/__init__.py": "",
    "lib/net.py": NET + '\n\nif __name__ == "__main__":\n    Net().predict([1])\n',
}
USER = "from lib.net import Net\n\nnet = Net()\nprint(net.sess.run(net.y, {net.x: [1]}))\n"
BAD_CELL = {"cells": [{"cell_type": "code", "source": code} for code in (USER, "x = = 1")]}
SWITCH = "disable_v2_behavior()"


@pytest.mark.parametrize(
    "more, arguments, reason",
    [
        ({"train.py": USER, ".gitignore": "train.py\n"}, [], "ignored by git"),
        ({"runs/a/train.py": USER, ".gitignore": "runs/\n"}, [], "ignored by git"),
        ({"train.py": USER}, ["--exclude", "train.py"], "excluded"),
        ({"train.py": USER + "print 'done'\n"}, [], "does not parse"),
        ({"train.ipynb": json.dumps(BAD_CELL)}, [], "does not parse"),
        ({"train.py": USER}, ["lib"], "not among the paths"),
        ({"bin/train": "#!/usr/bin/env python\n" + USER}, ["lib/net.py"], "not among the paths"),
        ({"all.py": "from lib.net import *\n", "train.py": USER.replace("lib.net", "all")}, ["lib"], "paths"),
    ],
)
def test_a_user_that_is_not_rewritten_keeps_its_session(tmp_path, tfshim, more, arguments, reason):
    write_files(tmp_path, LIBRARY | more)
    code, said = tfshim("migrate", *arguments)
    text = (tmp_path / "lib/net.py").read_text()
    assert code and "IN002" in said and reason in said
    assert "self.sess = tf.compat.v1.Session()" in text and SWITCH in text
    assert all((tmp_path / name).read_text() == more[name] for name in more)
    assert "IN002" in tfshim("check", *arguments)[1]
    assert tfshim("migrate", *arguments)[0] and (tmp_path / "lib/net.py").read_text() == text


def test_a_user_that_is_read_only_keeps_its_session(tmp_path, tfshim, monkeypatch):
    write_files(tmp_path, LIBRARY | {"train.py": USER})
    access = os.access  # which lets root write anything
    monkeypatch.setattr(os, "access", lambda path, mode: "train" not in path.name and access(path, mode))
    code, said = tfshim("migrate")
    assert code == 2 and "train.py loads this file, and is read-only" in said
    assert "self.sess = " in (tmp_path / "lib/net.py").read_text()


def test_a_script_with_a_shebang_is_rewritten(tmp_path, tfshim):
    write_files(tmp_path, LIBRARY | {"train": "#!/usr/bin/env python3\n" + USER, "run": "#!/bin/sh\nls\n"})
    assert tfshim("migrate")[0] == 0
    assert "sess" not in (tmp_path / "train").read_text()


def test_the_program_is_lifted_once_all_of_it_is_given(tmp_path, tfshim):
    write_files(tmp_path, LIBRARY | {"train.py": USER})
    assert (tfshim("migrate", "lib")[0], tfshim("migrate")[0], tfshim("check")[0]) == (1, 0, 0)
    text = (tmp_path / "lib/net.py").read_text()
    assert SWITCH not in text and "TODO" not in text


def test_a_user_that_needs_no_change_holds_nothing_back(tmp_path, tfshim):
    user = "from lib.net import Net\n\nprint(Net().predict([1]))\n"
    write_files(tmp_path, LIBRARY | {"train.py": user, "tools/two.py": "import os\nprint os.sep\n"})
    assert tfshim("migrate", "lib")[0] == 0
    assert "Session" not in (tmp_path / "lib/net.py").read_text()


@pytest.mark.parametrize(
    "helper", ["print 'hello'\n", "import tensorflow as tf\n\n\ndef f(x):\n    tf.log(x)\n"]
)
def test_a_program_that_needs_an_unwritten_file_is_not_done(tmp_path, tfshim, helper):
    write_files(tmp_path, {"main.py": f"import helper\n{NET}Net().predict([1])\n", "helper.py": helper})
    code, said = tfshim("migrate", "main.py")
    assert code == 1 and "helper.py is loaded here" in said and SWITCH in (tmp_path / "main.py").read_text()


def test_an_environment_keeps_its_interface_for_a_user_that_is_not_rewritten(tmp_path, tfshim):
    env = (
        "import gym\nfrom ray.tune.registry import register_env\n\n\nclass Env(gym.Env):\n"
        "    def reset(self):\n        return 0\n\n"
        "    def step(self, action):\n        return 0, 1.0, True, {}\n"
    )
    play = "from envs.env import Env\n\nobs, reward, done, info = Env().step(0)\n"
    write_files(tmp_path, {"envs/env.py": env, "play.py": play, "requirements.txt": "ray[rllib]==0.8.5\n"})
    code, said = tfshim("migrate", "envs")
    assert code == 1 and "play.py must change along" in said and tfshim("check", "envs")[0] == 1
    assert re.sub("  # TODO.*", "", (tmp_path / "envs/env.py").read_text()) == env
    assert tfshim("migrate")[0] == 0 and "truncated" in (tmp_path / "play.py").read_text()


def test_modern_code_does_not_follow_an_excluded_graph_script(tmp_path, tfshim):
    modern = "import tensorflow as tf\n\nLAYER = tf.keras.layers.Dense(1)\n"
    write_files(tmp_path, {"layers.py": modern, "old/main.py": f"import layers\n{NET}Net().predict([1])\n"})
    assert (tfshim("migrate", "--exclude", "old")[0], tfshim("check", "--exclude", "old")[0]) == (0, 0)
    assert (tmp_path / "layers.py").read_text() == modern


def test_a_check_of_one_file_agrees_with_the_baseline_of_all(tmp_path, tfshim):
    write_files(tmp_path, LIBRARY | {"train.py": USER})
    tfshim("check", "--write-baseline", "base.json")
    assert tfshim("check", "--baseline", "base.json", "lib/net.py")[0] == 0
