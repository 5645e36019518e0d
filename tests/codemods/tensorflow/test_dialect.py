"""Which version a file is taken for, seen in what becomes of `tf.where`."""

import pytest

from codemods.engine import Level
from tests.support import migrate

HELPER = "import tensorflow as tf\n\n\ndef pick(done, a, b):\n    return tf.where(done, a, b)\n"
TF1 = "import tensorflow as tf\n\nx = tf.log(2.0)\n"
TF2 = "import tensorflow as tf\n\ntf.random.set_seed(0)\n"


def is_taken_for_tf1(files):
    return "tf.compat.v1.where" in migrate(files).files["helper.py"]


@pytest.mark.parametrize(
    "mark",
    [
        "tf.log(2.0)",
        "tf.reduce_sum([1], keep_dims=True)",
        "tf.contrib.eager.Variable(1.0)",
        "tf.compat.v1.log(tf.rsqrt(2.0))",
    ],
)
def test_a_file_that_only_runs_on_tf1(mark):
    assert is_taken_for_tf1({"helper.py": f"{HELPER}\n\n{mark}\n", "other.py": TF2})


@pytest.mark.parametrize("mark", ["tf.random.set_seed(0)", "tf.function(pick)", "tf.compat.v1.div(1, 2)"])
def test_tf2_code_keeps_its_meaning_among_tf1_code(mark):
    files = {"helper.py": f"{HELPER}\n\n{mark}\n", "other.py": TF1}
    assert migrate(files).files["helper.py"] == files["helper.py"]


def test_a_helper_follows_the_program_that_imports_it():
    assert is_taken_for_tf1({"helper.py": HELPER, "main.py": "import helper\n" + TF1, "other.py": TF2})
    assert not is_taken_for_tf1({"helper.py": HELPER, "main.py": "import helper\n" + TF2, "other.py": TF1})


@pytest.mark.parametrize(
    "pin, is_tf1",
    [("tensorflow==1.15.5", True), ("tensorflow-gpu>=1.8,<2", True), ("tensorflow>=2.1", False)],
)
def test_then_the_requirements(pin, is_tf1):
    files = {"helper.py": HELPER, "requirements.txt": pin + "\n", "other.py": TF2 if is_tf1 else TF1}
    assert is_taken_for_tf1(files) == is_tf1


def test_a_file_that_nothing_tells_about_is_modern():
    assert migrate(HELPER).findings == []


def test_an_unrelated_neighbour_brings_a_note_and_no_change():
    result = migrate({"helper.py": HELPER, "other.py": TF1})
    assert result.files["helper.py"] == HELPER
    assert [found.level for found in result.findings if found.path.name == "helper.py"] == [Level.NOTE]


@pytest.mark.parametrize(
    "lines",
    [
        "import tensorflow.compat.v1 as tf",
        "from tensorflow.compat import v1 as tf",
        "from ray.rllib.utils import try_import_tf\ntf = try_import_tf()",
        "from common import tf",
        "from common import *",
    ],
)
def test_tf_as_compat_v1(lines):
    helper = f"{lines}\n\n\ndef pick(done, a, b):\n    return tf.where(done, tf.log(a), b)\n"
    result = migrate({"helper.py": helper, "common.py": "import tensorflow.compat.v1 as tf\n"})
    assert "tf.compat.v1.where(done, tf.math.log(a), b)" in result.files["helper.py"]
    assert "try_import_tf()" not in lines or "tf1, tf, tfv = try_import_tf()" in result.files["helper.py"]


def test_what_was_migrated_has_no_findings_under_old_requirements():
    program = """
        import tensorflow as tf

        def loss(x, y, keep):
            w = tf.Variable(tf.random_normal_initializer()([2, 2]))
            scores = tf.nn.dropout(tf.matmul(x, w), keep)
            losses = tf.nn.softmax_cross_entropy_with_logits(labels=y, logits=scores)
            return tf.reduce_mean(losses, keep_dims=True)
    """
    once = migrate({"legacy.py": program, "requirements.txt": "tensorflow==1.15\n"})
    assert [each for each in migrate(once).findings if each.code.startswith(("TF", "KR"))] == []
