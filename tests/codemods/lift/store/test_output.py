"""What the lifted code looks like, and that moving it into builders keeps the meaning of Python's names."""

import json
import textwrap

from tests.codemods.lift.store.lifting import migrate_to_a_store
from tests.support import assert_close, run, write_files
from tests.support.commands import assert_no_name_is_unused_or_undefined

PROJECT = {
    "net.py": """
        import tensorflow as tf

        class Base:
            def head(self, x):
                return x + 1

        class Net(Base):
            def __init__(self, sess, width):
                self.sess = sess  # shared with the caller
                with tf.variable_scope("net"):
                    # What the agent sees.
                    self.x = tf.placeholder(tf.float32, [None, width])
                    w = tf.get_variable("w", [width], initializer=tf.ones_initializer())
                    self.y = super().head(self.x * w)
                self.train_op = tf.train.GradientDescentOptimizer(0.1).minimize(self.y)

            def learn(self, x):
                return self.sess.run(
                    [self.train_op, self.y],  # the value before the step
                    {self.x: x},
                )[1]
        """,
    "legacy.py": """
        import json
        import tensorflow as tf
        from net import Net

        config = tf.ConfigProto()
        config.gpu_options.allow_growth = True
        calls = 0
        gain = tf.placeholder(tf.float32)

        def scaled(x):
            global calls
            calls += 1
            return x * gain * offset

        with tf.Session(config=config) as sess:
            net = Net(sess, 2)
            offset = tf.Variable(3.0)
            unused = tf.identity(offset)
            for depth in range(2):
                out = scaled(net.y)
            sess.run(tf.global_variables_initializer())
            steps = [net.learn([[1, 2]]).tolist() for _ in range(2)]
            print(json.dumps([steps, sess.run(out, {net.x: [[1, 1]], gain: 2}).tolist(), calls, depth]))
        """,
}


def test_a_project_keeps_its_numbers_and_runs_its_python_once():
    result = migrate_to_a_store(PROJECT)
    assert_close(run("latest", result, warm=True).json, run("tf115-ray113", PROJECT, warm=True).json)


def test_each_run_becomes_a_named_function_beside_the_building_code():
    result = migrate_to_a_store(PROJECT)
    net = result.files["net.py"]
    assert "def __init__(self, width):" in net and "Net(2)" in result.text
    assert "def build_model(x):" in net
    made = "self.train_step = store.function([self.train_op, self.y], x=self.x)"
    assert f"store.trace(build_model, self.x)\n        {made}\n" in net
    assert "return self.train_step(x=x)[1]" in net


def test_comments_stay_and_no_name_is_left_unused_or_undefined(tmp_path):
    result = migrate_to_a_store(PROJECT)
    for comment in ("# shared with the caller", "# What the agent sees.", "# the value before the step"):
        assert comment in result.files["net.py"]
    assert_no_name_is_unused_or_undefined(write_files(tmp_path, result))


def test_functions_are_named_for_what_they_do():
    result = migrate_to_a_store("""
        import tensorflow as tf
        a, b = tf.Variable(1.0), tf.Variable(2.0)
        op = tf.train.AdamOptimizer().minimize(a * b)
        pull_a_params, pull_b_params = a.assign(b), b.assign(a)
        with tf.Session() as sess:
            sess.run(op)
            sess.run([pull_a_params, pull_b_params])
            sess.run(a.assign(3.0))
            print(sess.run([a, b]))
        """)
    assert result.text.endswith("train_step()\npull_params_step()\na.assign(3.0)\nprint(read_a_and_b())\n")


def test_a_comment_that_stands_twice_in_a_run_stays_twice():
    result = migrate_to_a_store("""
        import tensorflow as tf
        a, b = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
        total = a + b
        tf.Session().run(total, {a: 1,  # given
                                 b: 2})  # given
        """)
    assert result.text.count("# given") == 2


def test_jit_is_asked_for_on_each_function():
    assert "x=self.x, jit_compile=True)" in migrate_to_a_store(PROJECT, jit=True).files["net.py"]


def test_each_cell_of_a_notebook_gets_its_own_builder():
    sources = [
        "import json\nimport tensorflow as tf\nx = tf.placeholder(tf.float32)",
        "w = tf.Variable(2.0)\ny = x * w",
        "z = y + x\ninit = tf.global_variables_initializer()",
        "with tf.Session() as sess:\n    sess.run(init)\n    print(json.dumps([float(sess.run(z, {x: 3}))]))",
    ]
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": source} for source in sources]
    result = migrate_to_a_store({"book.ipynb": json.dumps({"cells": cells, "metadata": {}, "nbformat": 4})})
    lifted = [textwrap.dedent("".join(cell["source"])) for cell in json.loads(result.text)["cells"]]
    assert ["store.trace(" in cell for cell in lifted] == [False, True, True, False]
    assert run("latest", "\n".join(lifted), warm=True).json == [9.0]
