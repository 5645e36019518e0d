"""Migrated models have the legacy variable names, logits and values, before and after a gradient step."""

from pathlib import Path

import pytest

from tests.support import RAY_OF, assert_close, migrate, run

FIXTURES = Path(__file__).with_name("fixtures")


def report(stack, code):
    return run(stack, {"legacy.py": code, "probe.py": (FIXTURES / "probe.py").read_text()}).json


@pytest.mark.parametrize(("name", "stack"), [("old_models.py", "latest"), ("v2_models.py", "tf29-ray113")])
def test_models_compute_and_learn_as_before(name, stack):
    legacy = (FIXTURES / name).read_text()
    migrated = migrate(legacy, ray=RAY_OF[stack])
    assert not migrated.left
    assert_close(report(stack, migrated.text), report("tf115-ray085", legacy))


def test_layers_that_a_script_keeps_for_all_policies_are_shared():
    migrated = migrate((FIXTURES / "shared_in_main.py").read_text(), ray="1.13")
    assert not migrated.left
    assert run("tf29-ray113", migrated).json == {"shared": [True] * 8 + [False], "distinct": 9}
