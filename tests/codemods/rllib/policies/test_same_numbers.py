"""Migrated policies and trainers learn what the legacy ones did."""

from pathlib import Path

from tests.support import assert_close, migrate, run

POLICIES = (Path(__file__).with_name("fixtures") / "policies.py").read_text()


def test_policies_migrated_in_two_stages_learn_as_before():
    first = migrate(POLICIES, ray="1.13")
    second = migrate(first, ray="2.61")
    assert not first.left and not second.left
    assert_close(run("latest", second, ray=True).json, run("tf115-ray085", POLICIES, ray=True).json)
