"""`tfshim explain` knows every rule, and errors as the real libraries word them."""

import pytest

from tests.support import cli, run

PROVOKE = """
import json, traceback
import numpy as np
import tensorflow as tf

def error_of(code):
    try:
        exec(code, dict(globals()))
    except Exception:
        return traceback.format_exc()

print(json.dumps([error_of(code) for code in %r]))
"""
ERRORS = {
    "tf115-ray113": {
        "tf.add(tf.constant(1), tf.Graph().create_op('Placeholder', [], [tf.int32], "
        "attrs={'dtype': tf.AttrValue(type=3)}).outputs[0])": "same graph",
        "tf.constant(1); tf.enable_eager_execution()": "program startup",
        "tf.Variable(1.0).ref()": "'ref'",
        "tf.Session().run(tf.Variable(1.0, use_resource=True))": "Container localhost",
        "import gym; gym.make('Pendulum-v0')": "Pendulum-v0",
        "(tf.compat.v1, tf, 1).keras": "'tuple'",
        "tf.function(abs, jit_compile=True)": "keyword on TensorFlow 1.15",
    },
    "latest": {
        "tf.Session()": "'Session'",
        "tf.contrib": "tensorflow.contrib",
        "tf.compat.v1.placeholder(tf.float32)": "eager execution",
        "tf.exp(tf.keras.Input([1]))": "KerasTensor",
        "tf.compat.v1.layers.dense": "Keras 3",
        "tf.keras.optimizers.Adam(lr=1)": "Keras 3",
        "from google.protobuf.descriptor import FieldDescriptor as F; F(*[0] * 14)": "Descriptors",
        "np.float": "'numpy'",
        "tf.ones([1]).shape[0].value": "'value'",
        "{tf.ones([1]): 1}": "unhashable",
        "tf.function(lambda x: 1 if x else 0, autograph=False)(tf.constant(True))": "Python bool",
    },
}


@pytest.mark.parametrize("stack", ERRORS)
def test_real_errors_get_a_cause_and_a_command(stack):
    logs = run(stack, PROVOKE % list(ERRORS[stack]), warm=True).json
    for log, title in zip(logs, ERRORS[stack].values()):
        done = cli("explain", stdin=log)
        assert done.returncode == 0 and title in done.stdout.partition("\n")[0], log
        assert "Cause:" in done.stdout and "`tfshim " in done.stdout


def test_a_log_file_with_colours_and_wrapped_lines(tmp_path):
    (tmp_path / "log").write_bytes(b"\xff ValueError: x \x1b[31mmust be from\x1b[0m the\r\n  same graph as y")
    assert "Cure:" in cli("explain", tmp_path / "log").stdout


def test_a_rule_by_code_and_the_list_of_all():
    assert "rate=" in cli("explain", "tf203").stdout
    assert "TF203" in cli("explain").stdout


def test_what_it_does_not_know():
    assert cli("explain", "the disk is on fire").returncode == 1
    assert "did you mean" in cli("explain", "TF2033").stderr
