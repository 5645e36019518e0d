"""Migrated models give the legacy weights' names, logits and values, before and after a gradient step."""

import functools
from pathlib import Path

import pytest

from tests.support import RAY_OF, assert_close, migrate, run

FIXTURES = Path(__file__).with_name("fixtures")


def program(name):
    return {"legacy.py": (FIXTURES / name).read_text(), "probe.py": (FIXTURES / "probe.py").read_text()}


@functools.cache
def legacy_report(name):
    return run("tf115-ray085", program(name), ray=True).json


@pytest.mark.parametrize(("name", "stack"), [("old_models.py", "latest"), ("v2_models.py", "tf29-ray113")])
def test_models_compute_and_learn_as_before(name, stack):
    migrated = migrate(program(name), ray=RAY_OF[stack])
    assert not migrated.left
    assert_close(run(stack, migrated, ray=True).json, legacy_report(name))
