"""A program that is right in part does not pass on the strength of that part."""

import numpy as np
import pytest

from tests.support import cli, write_files
from tfshim.verify import report
from tfshim.verify.job import LISTED, NO_RETRACE, Outcome, Row
from tfshim.verify.numbers import Tolerance

OLD = "tf115-ray113"
PRELUDE = """
import sys, threading
import tensorflow as tf

x = tf.placeholder(tf.float32, [2])
w = tf.Variable([1.0, 2.0], name="w")
act, learn = w * x, w.assign_add(x).op
sess = tf.Session()
sess.run(tf.global_variables_initializer())
sess.run(act, {x: [1, 2]})
"""
LOSES_STEPS = """
def short():
    for _ in range(3):
        sess.run(learn, {x: [1, 1]})

def swallowed():
    checked = tf.check_numerics(x / 1.0, "infinite")
    try:
        sess.run(checked, {x: [1, 1]})
    except Exception:
        pass

short()
swallowed()
"""
THREAD = """
def work():
    sess.run(learn, {x: [1, 1]})
    print(len("done"))

threading.Thread(target=work).start()
"""
EXITS = """
if sess is None:
    sess.run(tf.global_variables_initializer())
if False:
    sys.exit(1)
sess.run(act, {x: [3, 4]})
sys.exit(1)
"""
MODELS = """
import gym
from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
import tensorflow as tf

class Net(TFModelV2):
    def __init__(self, *args):
        super().__init__(*args)
        self.gain = tf.Variable(1.0, name="gain")
        self.register_variables([self.gain])

    def forward(self, input_dict, state, seq_lens):
        return input_dict["obs"] * self.gain + self.model_config["custom_options"]["shift"] * 1, state

class Wide(Net):
    def __init__(self, *args):
        super().__init__(*args)
        self.kernel = tf.Variable(tf.zeros([4096, 2]), name="kernel")
        self.register_variables([self.kernel])

    def forward(self, input_dict, state, seq_lens):
        return tf.tanh(tf.reduce_sum(self.kernel, 0) + input_dict["obs"]), state

class Kinked(Wide):
    def forward(self, input_dict, state, seq_lens):
        return input_dict["obs"] * 0 + 1e-6 * tf.reduce_mean(tf.nn.relu(tf.sin(1e10 * self.kernel)), 0), state

def build(scope, name, cls, **options):
    ModelCatalog.register_custom_model(name, cls)
    config = dict(MODEL_DEFAULTS, custom_model=name, custom_options=options)
    with tf.variable_scope(scope):
        ModelCatalog.get_model_v2(gym.spaces.Box(-1, 1, (2,)), gym.spaces.Discrete(2), 2, config)

tf.disable_eager_execution()
build("a", "net", Net, shift=0.0)
build("b", "net", Net, shift=1.0)
build("c", "lost", Net, shift=0.0)
build("e", "kinked", Kinked)
"""


@pytest.fixture
def edited(tmp_path, verify):
    """Verifies a program against itself with some edits."""

    def run(text, edits, *options, stack=OLD, what=("main.py",)):
        write_files(tmp_path, {"before/main.py": text})
        for old, new in edits.items():
            assert old in text
            text = text.replace(old, new)
        write_files(tmp_path, {"after/main.py": text})
        return verify(tmp_path / "after", stack, stack, *what, "--before", "../before", *options)

    return run


def differing(result):
    return {(row["function"], row["output"]) for row in result["outputs"] if row["status"] == "differs"}


def test_a_shorter_loop_and_a_step_whose_error_is_caught(edited):
    result = edited(PRELUDE + LOSES_STEPS, {"range(3)": "range(1)", "x / 1.0": "x / 0.0"})
    assert differing(result) == {("short", "later steps"), ("swallowed", "the step")}


def test_a_program_that_ends_before_it_makes_its_second_model(tmp_path, verify):
    first = "import sys\nimport tensorflow as tf\n\n\ndef first():\n    {}(tf.ones(2))\n\n\nfirst()\n"
    second = (
        "v = tf.Variable(0.0, name='late')\ns = tf.Session()\ns.run(v.initializer)\ns.run(v.assign(1.0))\n"
    )
    files = {"old.py": first.format("tf.Session().run") + second}
    files["main.py"] = first.replace("{}(tf.ones(2))", "tf.function(lambda: tf.ones(2))()")
    write_files(tmp_path, files)
    result = verify(tmp_path, OLD, "tf29-ray113", "main.py", "--before", tmp_path / "old.py")
    assert differing(result) == {("<module>", "variable late")}


def test_a_thread_that_dies(edited):
    result = edited(PRELUDE + THREAD, {'len("done")': "len(1)"})
    assert (result["code"], differing(result)) == (1, set())
    assert result["notes"][0].startswith("The migrated code failed: main.py:13: TypeError")


def test_the_same_failure_but_sooner(edited):
    result = edited(PRELUDE + EXITS, {"if False": "if True"})
    assert (result["code"], result["status"]) == (1, "incomplete")
    assert result["outputs"][-1]["detail"] == "the migrated code ended before it"
    assert not [note for note in result["notes"] if "never came" in note]


def test_models(edited):
    edits = {
        '["shift"] * 1': '["shift"] * 2',  # Shows only with the second model's options.
        'build("c"': '# build("c"',
        "0) + input_dict": "0) - input_dict",  # Shows only if the layer is not saturated.
        "relu(tf.sin": "relu(-tf.sin",  # No mistake: the outputs are as near as rounding leaves them.
    }
    spaces = ["--obs-space", "Box(-1, 1, (2,))", "--action-space", "Discrete(2)"]
    result = edited(MODELS, edits, *spaces, stack="tf115-ray085", what=["--model", "main:Wide"])
    wanted = {("net (graph)", "logits"), ("lost", "model"), ("Wide (graph)", "logits")}
    assert wanted <= differing(result), result["notes"]
    kinked = {
        row["output"]: row["status"] for row in result["outputs"] if row["function"] == "kinked (graph)"
    }
    assert kinked == {"logits": "same", "gradient e/kernel": "not compared"}


def test_a_library_that_is_imported_from_the_project_and_was_migrated_by_itself(tmp_path, verify):
    """The path stands for an editable install."""
    script = f"import sys\nsys.path.append({str(tmp_path / 'src')!r})\nimport tensorflow as tf\nimport ops\n"
    library = "import tensorflow as tf\ny = tf.log(2.0)\n"
    write_files(tmp_path, {"main.py": script + "tf.Session().run(ops.y)\n", "src/ops.py": library})
    for folder in ("src", "."):
        cli("migrate", tmp_path / folder, "--select", "TF1,TF201", "--ray", "1.13")
    assert (tmp_path / "src/.tfshim").exists() and (tmp_path / ".tfshim").exists()
    (tmp_path / "src/ops.py").write_text(library.replace("2.0", "3.0"))
    assert verify(tmp_path, OLD, OLD, "main.py")["first_divergence"]["detail"] == "0.6931472 became 1.0986123"


def summed_up(tmp_path, outputs, ending="finished", early=False):
    rows = [Row("f", output, 1, "same", 0.0, "", "main.py:1", "main.py:1") for output in outputs]
    replayed = Outcome(rows, 1, ending, early=early)
    return report.summarise(Outcome([], 1, "stopped"), replayed, tmp_path, tmp_path)


def test_what_a_pass_needs(tmp_path):
    assert summed_up(tmp_path, ["loss"], "timeout", early=True).status == "incomplete"
    assert summed_up(tmp_path, ["loss"], "timeout").status == "same"
    assert summed_up(tmp_path, [LISTED, NO_RETRACE]).status == "nothing compared"


WARMS_UP = """
import time
train = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(act))
until = time.time() + 600
while time.time() < until:
    sess.run(act, {x: [1, 2]})
sess.run(train, {x: [1, 2]})
"""
SAVES = """
other = tf.Variable([0.5, 0.25], name="other")
sess.run(other.initializer)
saver = tf.train.Saver([w, other])
for step in range(10**9):
    sess.run(learn, {x: [1, 1]})
    if step == 10**8:
        saver.save(sess, "model")
"""


def test_training_that_was_not_reached_is_no_pass(edited):
    result = edited(PRELUDE + WARMS_UP, {"Optimizer(0.1)": "Optimizer(-5.0)"}, "--patience", "1")
    assert (result["code"], result["status"], result["training_compared"]) == (1, "incomplete", False)
    assert "The original had yet to train w. --patience gives it longer." in result["notes"]


def test_a_saver_that_was_not_reached_is_tried(edited):
    result = edited(PRELUDE + SAVES, {"Saver([w, other])": "Saver([w])"})
    assert differing(result) == {("save", "weight other"), ("restore", "weight other")}


@pytest.mark.parametrize(
    "old, new, status",
    [
        ([0.5, np.finfo("float32").min], [0.6, np.finfo("float32").min], "differs"),
        ([0.5, -1e4], [0.6, -1e4], "differs"),
        ([0.5, -1e9], [0.50001, -1.00001e9], "same"),
        ([0.5, -1e9], [0.5, -1e8], "differs"),
        ([0.5, 900, 5000], [0.6, 900, 5000], "same"),
        ([np.nan, np.nan], [np.nan, np.nan], "not compared"),
        ([np.nan, 1], [np.nan, 1], "not compared"),
        ([np.nan, 1], [np.nan, 2], "differs"),
        ([2e-6, 1e-6], [-2e-6, 0], "differs"),
        ([0, 0], [6e-8, 0], "same"),
        ([np.nan, 1], [1, 1], "differs"),
    ],
)
def test_masks_and_nans_hide_nothing(old, new, status):
    assert Tolerance(1e-4, 1e-5).outputs(np.float32(old), np.float32(new)).status == status
