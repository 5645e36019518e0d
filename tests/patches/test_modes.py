"""Which mode and which Keras a program gets."""

import json

import pytest

from tests.support import CASES, assert_close, run

REPORT = """
import json
import tensorflow as tf
keras = tf.keras.Model.__module__
size = tf.TensorShape([3])[0]
print(json.dumps({"eager": tf.executing_eagerly(), "int": type(size) is int, "keras": keras}))
"""


@pytest.mark.parametrize(("shim", "eager"), [("tfshim", False), ("tfshim.tf2", True)])
def test_tensorflow_1_is_eager_only_when_asked(shim, eager):
    got = run("tf115-ray113", f"import {shim}\n{REPORT}", warm=True).json
    assert got["eager"] == got["int"] == eager


@pytest.mark.parametrize(
    ("imports", "eager"),
    [("tfshim, ray.rllib", False), ("tfshim.tf2, ray.rllib", True), ("ray.rllib, tfshim.tf2", True)],
)
def test_rllib_switches_tf2_off_only_for_graph_programs(imports, eager):
    got = run("tf29-ray113", f"import {imports}\n{REPORT}", ray=True).json
    assert got["eager"] == got["int"] == eager


def test_a_program_without_rllib_keeps_keras_3():
    assert run("latest", f"import tfshim\n{REPORT}", warm=True).json["keras"].startswith("keras.")


@pytest.mark.parametrize("warm", [False, True], ids=["before tensorflow", "after tensorflow"])
def test_keras_2_by_every_route(warm):
    program = """
        import tfshim.keras2
        import json
        import tensorflow as tf
        from tensorflow.keras.layers import Dense

        classes = [Dense, tf.keras.Model, tf.optimizers.Adam, tf.compat.v1.layers.Dense]
        classes += [tf.compat.v1.nn.rnn_cell.LSTMCell, tf.compat.v1.keras.Model]
        print(json.dumps([cls.__module__.partition(".")[0] for cls in classes]))
    """
    ran = run("latest", program, warm=warm)
    assert set(ran.json) == {"tf_keras"}
    assert "tfshim:" not in ran.stderr


def test_choosing_keras_2_too_late_warns():
    ran = run("latest", f"from tensorflow.keras import layers\nimport tfshim.keras2\n{REPORT}", warm=True)
    assert "Keras 3 was in use" in ran.stderr
    assert ran.json["keras"].startswith("tf_keras")


def test_refs_on_tensorflow_1():
    program = """
        import tfshim
        import json
        import tensorflow as tf

        things = [tf.Variable(1.0, use_resource=False), tf.Variable(1.0, use_resource=True), tf.constant(1.0)]
        refs = [thing.ref() for thing in things + things]
        print(json.dumps([len(set(refs)), [ref.deref() is thing for ref, thing in zip(refs, things)]]))
    """
    assert run("tf115-ray113", program, warm=True).json == [3, [True] * 3]


def test_unmigrated_code_on_the_oldest_ray_gives_the_same_numbers():
    case = CASES / "batch_norm_is_training"
    ran = run("tf115-ray085", "import tfshim\n" + (case / "legacy.py").read_text(), ray=True)
    assert "tfshim:" not in ran.stderr
    assert_close(ran.json, json.loads((case / "case.json").read_text())["expected"])
