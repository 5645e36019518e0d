"""Programs that take the plain form: their numbers before and after, and what the output looks like."""

import json
from pathlib import Path

import pytest

from codemods.lift.plain.source import comments_in
from tests.support import CASES, RAY_OF, assert_close, migrate, run, write_files
from tests.support.commands import assert_no_name_is_unused_or_undefined

TARGETS = ("latest", "tf29-ray113", "tf115-ray113")
FIXTURES = sorted((Path(__file__).parent / "fixtures").glob("*.py"))
PROBE = (Path(__file__).parents[1] / "property" / "fixtures" / "probe.py").read_text()
PROGRAMS = FIXTURES + [
    CASES / name / "legacy.py" for name in ("dqn_target_net", "script_with_saver", "threaded_sync")
]


def name_of(path):
    return path.parent.name if path.stem == "legacy" else path.stem


@pytest.mark.parametrize("path", FIXTURES, ids=name_of)
def test_numbers_and_names_stay(path):
    legacy = path.read_text()
    expected = run("tf115-ray113", {"legacy.py": legacy, "probe.py": PROBE}, warm=True).json
    for stack in TARGETS:
        migrated = migrate(legacy, ray=RAY_OF[stack], twice=False)
        got = run(stack, {"legacy.py": migrated.text, "probe.py": PROBE}, warm=True).json
        assert_close(got, expected, where=stack)


@pytest.mark.parametrize("path", PROGRAMS, ids=name_of)
def test_the_output_is_plain_keeps_comments_and_passes_a_linter(path, tmp_path):
    legacy = path.read_text()
    migrated = migrate(legacy)
    assert [finding.form for finding in migrated.findings if finding.form] == ["plain"]
    assert not migrated.left
    before, after = ({text for _, text in comments_in(code).values()} for code in (legacy, migrated.text))
    assert before <= after
    assert_no_name_is_unused_or_undefined(write_files(tmp_path, migrated))


def test_runs_become_methods_that_share_code():
    migrated = migrate(CASES / "dqn_target_net")
    assert migrated.text.count("# the only hidden layer") == 1
    assert "q = self._q(state)" in migrated.text
    assert all(f"self.{name} = traced(" in migrated.text for name in ("q", "sync", "train_step"))


def test_new_code_has_tabs_in_a_file_with_tabs():
    legacy = (CASES / "dqn_target_net" / "legacy.py").read_text().replace("    ", "\t")
    assert "\t\twith tf.GradientTape() as tape:\n\t\t\thidden" in migrate(legacy).text


def test_jit_asks_for_xla_and_keeps_the_numbers():
    case = CASES / "dqn_target_net"
    migrated = migrate(case, jit=True)
    assert migrated.text.count("jit_compile=True") == 3
    expected = json.loads((case / "case.json").read_text())["expected"]
    assert_close(run("latest", migrated, warm=True).json, expected)


def test_a_notebook_keeps_its_cells():
    sources = [
        "import tensorflow as tf\n%matplotlib inline",
        "# The model\nx = tf.placeholder(tf.float32, [])\ny = 2 * x",
        "with tf.Session() as sess:\n    print([float(sess.run(y, {x: 3}))])",
    ]
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": source} for source in sources]
    migrated = migrate({"model.ipynb": json.dumps({"cells": cells, "metadata": {}, "nbformat": 4})})
    first, model, use = ("".join(cell["source"]) for cell in json.loads(migrated.text)["cells"])
    assert "%matplotlib inline" in first
    assert model.startswith("# The model\n")
    assert run("latest", "\n".join([first.replace("%", "#"), model, use]), warm=True).json == [6.0]
