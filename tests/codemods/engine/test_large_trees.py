import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from codemods.engine import Options, large_trees, migration, parallel, workers
from codemods.engine.loading import Inputs
from codemods.project.partition import separate_projects
from tests.support import CASES, ROOT, write_files

TOP = Path("/tree")
TRAINER = 'from ray import tune\n\ntune.run("PPO", config={"env": "CartPole-v0", "sample_batch_size": 50})\n'
SESSION = "import tensorflow as tf\n\nprint(tf.Session().run(tf.log(2.0)))\n"
TWO_PROJECTS = {"a/train.py": TRAINER, "b/requirements.txt": "tensorflow==1.14\n", "b/net.py": SESSION}
FILLER = {f"a/lib/m{number}.py": "" for number in range(large_trees.LARGE)}


def groups(texts):
    files = {TOP / name: text.encode() for name, text in texts.items()}
    found = separate_projects(files, TOP)
    assert sorted(path for group in found for path in group) == sorted(files)
    return sorted(sorted({path.relative_to(TOP).parts[0] for path in group}) for group in found)


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"a/net.py": "", "a/use.py": "import net\n"},
        {"a/pkg/__init__.py": "", "a/pkg/x.py": "from . import net\nfrom .. import train\n"},
        {"a/use.py": "import os, numpy\nfrom elsewhere import net\n"},
    ],
)
def test_projects_that_share_nothing_are_apart(more):
    assert groups(TWO_PROJECTS | more) == [["a"], ["b"]]


@pytest.mark.parametrize(
    "more",
    [
        {"a/use.py": "import b.net\n"},
        {"a/use.py": "import os, \\\r\n    net as n\r\n"},
        {"a/use.py": "def f():\n    from net import x\n"},
        {"a/use.py": "from ..b import net\n"},
        {"a/use.py": "from tree.b import net\n"},
        {"a/use.py": 'register("E-v0", entry_point="net:Env")\n'},
        {"a/use.ipynb": json.dumps({"cells": [{"source": ["x = 1\n", "import net\n"]}]})},
        {"a/b/__init__.py": "", "a/use.py": "import b.net\n"},
        {"main.py": "import a.train\nimport b.net\n"},
        {"__init__.py": ""},
        {"requirements.txt": "ray[rllib]==0.8.5\n"},
        {"models/mine.py": "from ray.rllib.models import ModelCatalog\n"},
        {"experiments/ppo.yaml": "x:\n  run: PPO\n"},
    ],
)
def test_what_may_belong_together_stays_together(more):
    assert len(groups(TWO_PROJECTS | more)) == 1


def test_a_helper_follows_its_user_and_tools_part_nothing():
    more = {"common/util.py": "", "b/use.py": "from common import util\n", ".github/ci.yml": "run: x\n"}
    assert groups(TWO_PROJECTS | more) == [[".github"], ["a"], ["b", "common"]]


def run(folder, *arguments, cores=None):
    return subprocess.run(
        [sys.executable, "-m", "tfshim.cli", *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        preexec_fn=cores and (lambda: os.sched_setaffinity(0, cores)),
    )


def test_each_project_comes_out_as_it_does_alone_on_any_number_of_cores(tmp_path):
    write_files(tmp_path, TWO_PROJECTS | FILLER | {"b/broken.py": "print 1\n"})
    alone = "".join(run(tmp_path, "migrate", "--diff", name).stdout for name in "ab")
    assert "rollout_fragment_length" in alone and "tf.math.log" in alone
    one_core = {min(os.sched_getaffinity(0))} if hasattr(os, "sched_getaffinity") else None
    for cores in (None, one_core):
        together = run(tmp_path, "migrate", "--diff", ".", cores=cores)
        assert (together.returncode, together.stdout) == (2, alone)
        assert "broken.py: left untouched" in together.stderr and "Traceback" not in together.stderr


def test_skimming_unrelated_files_changes_no_outcome():
    texts = FILLER | {
        "requirements.txt": "tensorflow==1.14\n",
        "a/train.py": "import settings\nfrom ray import tune\n\ntune.run('PPO', config=settings.CONFIG)\n",
        "a/settings.py": "CONFIG = {'env': 'CartPole-v0', 'sample_batch_size': 50}\n",
        "b/base.py": "import tensorflow as tf\n",
        "b/net.py": "from base import *\n\nx = tf.log(2.0)\n",
        "b/sums.py": "import numpy as np\n\nx = np.float(1)\n",
        "b/broken.py": "print 1\n",
    }
    files = {TOP / name: text.encode() for name, text in texts.items()}
    files |= {TOP / "c" / path.name: path.read_bytes() for path in (CASES / "dqn_target_net").glob("*.py")}
    outcome = large_trees.migrate(Inputs(files, TOP), Options(debug=True))
    assert outcome == migration.migrate(files, Options(debug=True), TOP)
    assert {"settings.py", "net.py", "sums.py", "legacy.py"} <= {each.path.name for each in outcome.changes}
    assert list(outcome.refused) == [TOP / "b/broken.py"]


@pytest.mark.parametrize("options, cores", [(Options(debug=True), 3), (Options(ignore=("GR101",)), 1)])
def test_rewriting_programs_side_by_side_changes_no_outcome(options, cores, monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: cores)
    paths = [path for case in sorted(CASES.iterdir())[::12] for path in sorted(case.rglob("*.py"))]
    files = {TOP / path.relative_to(CASES): path.read_bytes() for path in paths}
    texts = {
        "old/marked.py": SESSION,
        "old/requirements.txt": "tensorflow==1.15\n",
        # Only the pin beside it shows that this is TensorFlow 1's `where`.
        "old/unmarked.py": "import tensorflow as tf\n\n\ndef f(c, a, b):\n    return tf.where(c, a, b)\n",
        "queue/base.py": "import tensorflow as tf\n\nx = tf.log(2.0)\n",
        "queue/main.py": f"import base\n{SESSION}tf.train.start_queue_runners()\n",
        "ppo.yaml": "x:\n  run: PPO\n  config:\n    sample_batch_size: 50\n",
    }
    files |= {TOP / name: text.encode() for name, text in texts.items()}
    outcome = migration.run(Inputs(files, TOP), options, rewrite=parallel.rewrite)
    assert outcome == migration.migrate(files, options, TOP)
    assert {"unmarked.py", "ppo.yaml"} <= {each.path.name for each in outcome.changes}
    assert TOP / "queue/base.py" in outcome.in_graph_mode
