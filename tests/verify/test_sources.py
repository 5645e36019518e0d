"""Which files verify takes for a program's own: it waits for every run in them."""

import pytest

from tests.support import write_files
from tfshim.verify import sources

MODULES = [
    "dqn/brain.py", "ppo/brain.py", "tools/tune.py", "tools/layers.py", "settings.py",
    "lib/__init__.py", "lib/plots.py", "lib/random.py", "src/nets/__init__.py", "src/nets/conv.py",
]  # fmt: skip


def imported(root, script, text, more=None):
    write_files(root, {**dict.fromkeys(MODULES, "pass\n"), script: text, **(more or {})})
    return set(sources.of_script(root, script)) - {script}


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("from brain import Brain", {"dqn/brain.py"}),
        ("import ppo.brain as other, settings", {"ppo/brain.py", "settings.py"}),
        ("from ray import tune\nfrom tensorflow.keras import layers\nimport random", set()),
        ("import numpy as settings  # import brain", set()),
        (
            "from lib import (  # a (short) list\n    draw,\n    plots as p,\n)",
            {"lib/__init__.py", "lib/plots.py"},
        ),
        ("import os, \\\n    settings", {"settings.py"}),
        ("if True: import os; import settings", {"settings.py"}),
        ("\ufeffimport settings\nrun(async=True)", {"settings.py"}),
        ("from nets.conv import *", {"src/nets/__init__.py", "src/nets/conv.py"}),
        ("import sys\nsys.path.append('../lib')\nimport plots", {"lib/plots.py"}),
        ("import sys\nsys.path.insert(0, '../ppo')\nimport brain", {"dqn/brain.py", "ppo/brain.py"}),
    ],
)
def test_imports_are_found_where_python_finds_them(tmp_path, text, files):
    assert imported(tmp_path, "dqn/main.py", text) == files


def test_relative_imports_and_a_circle(tmp_path):
    more = {
        "lib/plots.py": "from . import main\nfrom lib.lib import x\n",
        "lib/lib.py": "from ..settings import y\n",
    }
    found = imported(tmp_path, "lib/main.py", "from .plots import draw\nimport random\n", more)
    assert found == {"lib/__init__.py", "lib/plots.py", "lib/lib.py", "settings.py"}


def test_a_models_module_goes_by_its_whole_name(tmp_path):
    write_files(tmp_path, dict.fromkeys(MODULES, "pass\n"))
    assert list(sources.of_module(tmp_path, "ppo.brain", tmp_path)) == ["ppo/brain.py"]
    assert list(sources.of_module(tmp_path, "brain", tmp_path / "dqn")) == ["dqn/brain.py"]
