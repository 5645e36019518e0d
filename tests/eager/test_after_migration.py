"""What a person does next with a lifted program. Each edit goes into the text that `migrate` wrote."""

import re
import textwrap
from pathlib import Path

import pytest

from tests.support import assert_close, migrate, run

LEGACY = (Path(__file__).parent / "fixtures" / "agent.py").read_text()
ADDED = """
seen.append(hasattr(loss, "numpy"))
tf.print("added print")
tf.debugging.assert_less(loss, 1e4)
counter.assign_add(1)
"""
USER = """
    import json
    import tensorflow as tf
    import agent as lifted

    OBS, TARGET = [[1.0, 2.0]], [[0.0]]
    lifted.seen, lifted.counter = [], tf.Variable(0)
    agent, result = lifted.make_agent(), {}
    result["losses"] = [float(agent.learn(OBS, TARGET)) for _ in range(2)]
    try:
        agent.learn(OBS, [[1e4]])
    except tf.errors.InvalidArgumentError:
        result["assertion"] = True
    before = int(lifted.counter)
    del lifted.seen[:]
    tf.config.run_functions_eagerly(True)
    agent.learn(OBS, TARGET)
    tf.config.run_functions_eagerly(False)
    result["seen"], result["counted"] = list(lifted.seen), [before >= 2, int(lifted.counter) - before]

    optimizer = tf.keras.optimizers.SGD(0.01)

    @tf.function
    def own_step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(agent.predict(OBS) - 100))
        trained = agent.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, trained), trained))
        return loss

    result["own losses"] = [float(own_step()) for _ in range(2)]

    other = lifted.make_agent()
    tf.train.Checkpoint(agent=other).restore(tf.train.Checkpoint(agent=agent).save("run/agent"))
    tf.saved_model.save(agent, "exported", signatures=agent.compute_value.get_concrete_function())
    loaded = tf.saved_model.load("exported")
    result["values"] = [agent.predict(OBS).tolist(), other.predict(OBS).tolist()]
    result["values"].append(loaded.compute_value(tf.constant(OBS)).numpy().tolist())
    print(json.dumps(result))
    """


@pytest.fixture(scope="module")
def ran():
    migrated = migrate({"agent.py": LEGACY})
    assert not migrated.left
    text, count = re.subn(
        r"^( +)(?=\S+\.apply_gradients\()",
        lambda match: textwrap.indent(ADDED.lstrip(), match[1]) + match[1],
        migrated.text,
        flags=re.MULTILINE,
    )
    assert count == 1
    return run("latest", {"agent.py": text, "legacy.py": USER}, warm=True)


def test_an_added_print_assertion_and_counter_take_effect(ran):
    assert ran.stderr.count("added print") >= 3
    assert ran.json["assertion"]
    assert ran.json["counted"] == [True, 1]


def test_a_breakpoint_sees_values(ran):
    assert ran.json["seen"] == [True]


def test_a_keras_optimizer_trains_it_through_a_tape(ran):
    first, second = ran.json["own losses"]
    assert second < first


def test_a_checkpoint_and_a_saved_model_hold_the_weights(ran):
    trained, restored, exported = ran.json["values"]
    assert_close([restored, exported], [trained, trained])
