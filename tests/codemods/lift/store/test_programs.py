"""Each fixture runs on TensorFlow 1.15 as it was written, and must print the same once it is lifted."""

import functools
import re
from pathlib import Path

import pytest

from tests.codemods.lift.store.lifting import migrate_to_a_store
from tests.support import CASES, assert_close, printed_before, run

PROGRAMS = {path.stem: path for path in sorted((Path(__file__).parent / "fixtures").glob("*.py"))}
COMMON = {"common.py": PROGRAMS.pop("common").read_text()}
GRAPH_API = re.compile(
    r"Session\(|placeholder|feed_dict|\.eval\(|sess\.run|v1\.(variable_scope|get_variable|layers)"
)
# Every program runs on the newest stack, and the others share them out.
OLDER_STACKS = {
    "tf115-ray113": ["scopes", "training", "keras_backend"],
    "tf29-ray113": ["fetches", "files"],
    "tf215-ray29": ["recurrent", "keras_feeds"],
}
ROWS = [(name, "latest") for name in PROGRAMS]
ROWS += [
    pytest.param(name, stack, marks=pytest.mark.repeat)
    for stack, names in OLDER_STACKS.items()
    for name in names
]


@functools.cache
def lifted(path):
    result = migrate_to_a_store({"legacy.py": path.read_text(), **COMMON}, ray="1.13")
    assert {finding.code for finding in result.left} == {"GR202"}, result.left
    assert "store" in {finding.form for finding in result.findings}
    assert not GRAPH_API.search(result.text.split('"""', 2)[-1])
    return result


@functools.cache
def legacy_output(path):
    name = path.parent.name if path.stem == "legacy" else path.stem
    return printed_before(
        f"store/{name}", "tf115-ray113", {"legacy.py": path.read_text(), **COMMON}, warm=True
    )


@pytest.mark.parametrize(("name", "stack"), ROWS)
def test_the_lifted_program_prints_the_same(name, stack):
    assert_close(run(stack, lifted(PROGRAMS[name]), warm=True).json, legacy_output(PROGRAMS[name]))


@pytest.mark.parametrize("name", ["dqn_target_net", "script_with_saver"])
def test_a_program_that_takes_the_plain_form_can_take_this_one_too(name):
    path = CASES / name / "legacy.py"
    assert_close(run("latest", lifted(path), warm=True).json, legacy_output(path))


def test_a_list_of_numbers_is_fed_whole_to_a_keras_function():
    """As Keras did. `tf.keras` 1.15 fed only the first number, so the old program gets an array."""
    program = """
        import numpy as np
        from tensorflow.keras import backend as K
        rewards = K.placeholder(ndim=1)
        total = K.function([rewards], [K.sum(rewards)])
        print([float(total([%s])[0])])
        """
    expected = run("tf115-ray113", program % "np.array([1.0, -3.0])", warm=True).json
    assert run("latest", migrate_to_a_store(program % "[1.0, -3.0]"), warm=True).json == expected
