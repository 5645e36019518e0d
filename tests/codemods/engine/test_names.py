"""What a name means, however it was imported."""

from pathlib import Path

import pytest

from codemods.analysis.programs import sharing_a_process
from codemods.engine import Options, Project

V1 = "tensorflow.compat.v1"


def project_of(files):
    project = Project(Path("/p"), Options())
    return project, {name: project.add(Path("/p", name), text + "\n") for name, text in files.items()}


def last_name(files):
    module = project_of(files if isinstance(files, dict) else {"main.py": files})[1]["main.py"]
    statement = module.tree.body[-1]
    while hasattr(statement, "body"):
        statement = statement.body[-1]
    return module.resolve(statement.value)


@pytest.mark.parametrize(
    "code, meant",
    [
        ("import tensorflow as t\nt.nn.relu", "tensorflow.nn.relu"),
        ("import tensorflow.compat.v1 as tf\ntf.compat.v1.Session", f"{V1}.Session"),
        (
            "from tensorflow import keras as k\nlayers = k.layers\nlayers.Dense",
            "tensorflow.keras.layers.Dense",
        ),
        ("from ray.rllib.utils import try_import_tf\ntf = try_import_tf()\ntf.Session", f"{V1}.Session"),
        ("a, b, c = try_import_tf()\nb.nn", "tensorflow.nn"),
        ("tf = try_import_tf()[0]\ntf.nn", f"{V1}.nn"),
        ("import tensorflow as tf\ntf = tf.compat.v1\ntf.Session", f"{V1}.Session"),
        ("try:\n import tensorflow as tf\nexcept ImportError:\n tf = None\ntf.nn", "tensorflow.nn"),
        ("from keras.layers import *\nDense", "keras.layers.Dense"),
        ("from keras.layers import *\nlen", "builtins.len"),
        ("import tensorflow as tf\ndef f(tf):\n tf.nn", None),
        ("import tensorflow as tf\nclass A:\n tf = 1\n def f(self):\n  tf.nn", "tensorflow.nn"),
        ("import tensorflow as tf\nf = tf.tanh\nif x:\n f = tf.sigmoid\nf", None),
        ("def load():\n global tf\n import tensorflow as tf\ndef f():\n tf.nn", "tensorflow.nn"),
        ("a = b\nb = a\nb.c", None),
    ],
)
def test_within_a_file(code, meant):
    assert last_name(code) == meant


@pytest.mark.parametrize(
    "main",
    ["from lib.compat import tf\ntf.nn", "import lib.compat\nlib.compat.tf.nn", "from lib import *\ntf.nn"],
)
def test_across_files(main):
    files = {
        "lib/__init__.py": "from .compat import *",
        "lib/compat.py": "import tensorflow as tf",
        "main.py": main,
    }
    assert last_name(files) == "tensorflow.nn"


def test_bases_are_followed_through_the_project():
    base = "from ray.rllib.models import Model\nclass Base(Model): pass"
    main = project_of({"base.py": base, "main.py": "import base\nclass Mine(base.Base): pass"})[1]["main.py"]
    assert main.bases(main.tree.body[1]) == ["base.Base", "ray.rllib.models.Model"]


def test_programs_share_a_process_through_tensorflow_helpers_only():
    tf = "import tensorflow\n"
    files = {"a.py": tf + "import net, util", "b.py": tf + "import net", "c.py": tf + "import util"}
    project, modules = project_of({**files, "net.py": tf, "util.py": "import numpy"})
    assert {each.name for each in sharing_a_process(project, [modules["a.py"]])} == {"a", "b", "net", "util"}


def test_a_method_does_not_take_the_name_of_an_import():
    module = Project(Path("/p"), Options()).add(
        Path("/p/a.py"), "class Buffer:\n    def store(self):\n        pass\n\n\nlayers = []\n"
    )
    assert module.name_for("tfshim.eager.store") == "store"
    assert module.name_for("tfshim.eager.layers") == "tfshim_layers"
