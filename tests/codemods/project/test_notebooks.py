"""Notebooks with magics, run by IPython before and after."""

import json

import pytest

from tests.support import assert_close, migrate, run
from tests.support.commands import overlay

MODEL = """import tensorflow as tf
x = tf.placeholder(tf.float32, [])
w = tf.Variable(2.0)
y = w * x
step = tf.assign_add(w, 1.0)"""
SESSION = ["sess = tf.Session()", "sess.run(tf.global_variables_initializer())"]
IPYTHON = """
import json
from IPython.core.interactiveshell import InteractiveShell

shell, shown = InteractiveShell.instance(), []
for cell in json.load(open("n.ipynb"))["cells"]:
    done = shell.run_cell("".join(cell["source"]))
    done.raise_error()
    shown.append(done.result)
print("\\n" + json.dumps([float(shown[-1])]))
"""


def notebook(*sources):
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": source} for source in sources]
    return {"n.ipynb": json.dumps({"cells": cells, "metadata": {}, "nbformat": 4})}


def cells_of(migrated):
    return ["".join(cell["source"]) for cell in json.loads(migrated.files["n.ipynb"])["cells"]]


@pytest.fixture(scope="module")
def last_value(tmp_path_factory):
    env = overlay("latest", tmp_path_factory.mktemp("ipython"), "ipython", dependencies=True)
    env["IPYTHONDIR"] = tmp_path_factory.mktemp("profile")
    return lambda migrated: run("latest", {**migrated.files, "legacy.py": IPYTHON}, env=env).json


def test_timed_code_is_migrated_and_stays_timed(last_value):
    cells = [
        "%%time\n" + MODEL,
        SESSION[0],
        "%%time\n" + SESSION[1],
        "%time sess.run(step)",
        "%timeit -n 2 -r1 sess.run(step)",
        "%time for _ in range(2): sess.run(step)",
        "    if True:\n        %time sess.run(step)\n    sess.run(step)",
        "%%timeit -n1 -r1 sess.run(step)\nsess.run(step)",
        "value = %time sess.run(y, \\\n  {x: 3})  # the result",
        "value",
    ]
    migrated = migrate(notebook(*cells))
    after = cells_of(migrated)
    assert not migrated.left and "sess" not in "".join(after) and "tfshim:" not in "".join(after)
    assert after[0].startswith("%%time\n") and after[2] == ""
    assert after[4].startswith("%timeit -n 2 -r1 ") and after[6].startswith("    if True:\n        %time ")
    assert after[8].startswith("value = %time ") and after[8].endswith("# the result")
    assert_close(last_value(migrated), [33.0])


@pytest.mark.parametrize("script", ["net.py", "lib/my-net.py"])
def test_a_script_that_is_run_belongs_to_the_notebooks_program(last_value, script):
    files = {
        **notebook(f"%run {script}", "sess.run(step)", "sess.run(y, {x: 3})"),
        script: "\n".join([MODEL, *SESSION, "print(sess.run(w))\n"]),
    }
    assert_close(last_value(migrate(files)), [9.0])


def test_a_cell_that_shows_a_value_still_does():
    cells = [MODEL, *SESSION, "w", "y.shape", "y", "tf.trainable_variables()", "sess.run(y, {x: 3})"]
    assert all(cells_of(migrate(notebook(*cells)))[3:])


@pytest.mark.parametrize(
    "cell, code",
    [
        ("%tensorflow_version 1.x", "NB101"),
        ("try:\n  %tensorflow_version 1.x\nexcept Exception:\n  pass", "NB101"),
        ("%%writefile net.py\n" + "\n".join([MODEL, *SESSION]), "NB102"),
        ("%%python\nimport tensorflow as tf\ntf.log(1.0)", "NB102"),
        ("!pip install -q tensorflow==1.15", "PIN101"),
        ("%pip install 'ray[rllib]==0.8.5'", "PIN101"),
    ],
)
def test_a_magic_that_needs_the_old_libraries_is_a_finding(cell, code):
    migrated = migrate(notebook(cell, "import tensorflow as tf\ntf.log(1.0)"))
    assert code in {finding.code for finding in migrated.left}
    kept = [line for line in cells_of(migrated)[0].split("\n") if "# TODO(tfshim)" not in line]
    assert kept == cell.split("\n")


@pytest.mark.parametrize(
    "cell",
    [
        "%tensorflow_version 2.x",
        "%%writefile a.txt\ntf.log(",
        "%%writefile a.py\nprint(1)",
        "!pip install tqdm",
    ],
)
def test_other_magics_are_no_findings(cell):
    files = notebook(cell, "import tensorflow as tf\ntf.math.log(1.0)")
    migrated = migrate(files)
    assert not migrated.findings and migrated.files == files


def test_a_finding_under_a_cell_magic_has_its_line():
    migrated = migrate(notebook("import tensorflow as tf", "%%time\n  x = 1.0\n  tf.log(x)"))
    assert {finding.cell for finding in migrated.findings} == {(2, 3)}
    assert cells_of(migrated)[1] == "%%time\n  x = 1.0\n  tf.math.log(x)"
