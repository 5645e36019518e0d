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
