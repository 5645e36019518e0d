"""What the rules leave alone, and what they report."""

import pytest

from codemods.engine import Level
from tests.support import migrate

TF1 = "import tensorflow as tf\n\nx, y = tf.log([1.0]), tf.Variable([2.0])\n"


def levels(result, code):
    return {each.level for each in result.findings if each.code == code}


@pytest.mark.parametrize(
    "line, code",
    [
        ("print(x == 0)", "TF103"),
        ("print([x, y].index(y))", "TF103"),
        ("rates = {y: 1}\nprint([v.name for v in rates])", "TF210"),
        ("print(set([x, y]) - {x})", "TF210"),
        ("print(tf.gradients(x * y, y))", "TF303"),
    ],
)
def test_what_tf2_reads_otherwise_stays_in_graph_mode(line, code):
    result = migrate(f"{TF1}{line}\n")
    assert levels(result, code) == {Level.GRAPH}
    assert result.text.count("tf.compat.v1.disable_v2_behavior()") == 1


def test_tf2_compares_values():
    program = "import tensorflow as tf\n\ntf.random.set_seed(0)\nx = tf.zeros([2])\nprint(x == 0, x == x)\n"
    assert migrate(program).text == program


@pytest.mark.parametrize(
    "line",
    [
        "print(options.size.value, colours[0].value)",
        "print(x == None, x.name == 'x', x.shape == [1], x.dtype in (tf.float32, tf.float64))",
        "print(tf.executing_eagerly() == True, tf.keras.backend.image_data_format() == 'channels_last')",
    ],
)
def test_what_is_no_tensor_or_dimension_is_left(line):
    assert migrate(f"{TF1}{line}\n").text.endswith(f"{line}\n")


@pytest.mark.parametrize(
    "call",
    ["nn.dropout(*both)", "reduce_mean(x, **more)", "where(rows, x, y)", "constant_initializer(start)"],
)
def test_a_call_that_cannot_be_proven_stays_compat_v1(call):
    assert migrate(f"{TF1}z = tf.{call}\n").text.endswith(f"z = tf.compat.v1.{call}\n")


@pytest.mark.parametrize("ray, level", [("2.61", Level.BLOCKED), ("2.9", Level.NOTE)])
def test_estimators_depend_on_the_target(ray, level):
    assert levels(migrate(f"{TF1}tf.estimator.RunConfig()\n", ray=ray), "TF302") == {level}


def test_what_contrib_has_no_successor_for_is_blocked_and_kept():
    result = migrate("from tensorflow.contrib.factorization import KMeans\n\nKMeans([], 2)\n")
    assert levels(result, "TF302") == {Level.BLOCKED}
    assert "import KMeans" in result.text


def test_a_tf2_program_with_its_own_switch_is_not_changed():
    main = """
        import tensorflow as tf
        import helper

        tf.compat.v1.disable_eager_execution()
        print(tf.compat.v1.get_default_graph().as_graph_def())
    """
    helper = "import tensorflow as tf\n\n\ndef double(x):\n    return tf.multiply(x, 2)\n"
    result = migrate({"legacy.py": main, "helper.py": helper})
    assert result.files["helper.py"] == helper
    assert result.text.count("disable_") == 1


def test_an_eager_program_with_a_graph_on_the_side_gets_no_switch():
    program = """
        import tensorflow as tf

        print(tf.ones([1]).numpy())
        with tf.Graph().as_default() as graph:
            tf.compat.v1.placeholder(tf.float32)
        print(graph.as_graph_def())
    """
    assert "disable_" not in migrate(program).text


def test_a_function_that_imports_tensorflow_gets_its_own_switch():
    program = """
        def describe():
            import tensorflow as tf
            return tf.get_default_graph().as_graph_def()
    """
    assert "import tensorflow as tf\n\n    tf.compat.v1.disable_v2_behavior()\n" in migrate(program).text


def test_a_dataset_whose_iterator_was_lifted_is_tf2s_at_once():
    result = migrate("""
        import tensorflow as tf

        number = tf.data.Dataset.range(9).make_one_shot_iterator().get_next()
        print(tf.Session().run(number))
    """)
    assert not result.left and "compat.v1" not in result.text


def test_a_library_for_tf1_is_reported_unless_the_project_has_its_own_copy():
    program = {"main.py": "import os, tflearn\nfrom tflearn.layers import core\n"}
    assert [(found.code, found.line) for found in migrate(program).left] == [("TF307", 1)]
    assert not migrate({**program, "tflearn/__init__.py": "", "tflearn/layers.py": ""}).left


@pytest.mark.parametrize("pin, is_ignored", [("2.10", False), ("2.13", True)])
def test_a_rate_that_keras_ignored_does_not_start_to_apply(pin, is_ignored):
    code = "import tensorflow as tf\n\ntf.keras.optimizers.Adam(lr=0.1)\n"
    result = migrate({"legacy.py": code, "requirements.txt": f"tensorflow=={pin}\n"})
    assert bool(result.left) == is_ignored == ("Adam(lr=0.1)" in result.text)
