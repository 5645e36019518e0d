"""A migrated program against the Ray that it was written for. The cases hold more of these."""

from pathlib import Path

import pytest

from tests.support import RAY_OF, assert_close, migrate, printed_before, run

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.mark.parametrize("stack", ["tf29-ray113", "tf215-ray29", "latest"])
def test_it_samples_learns_and_restores_as_ray_0_8_5_did(stack):
    program = (FIXTURES / "old_ray.py").read_text()
    before = printed_before("old_ray", "tf115-ray085", program, ray=True)
    migrated = migrate(program, ray=RAY_OF[stack], from_ray="0.8.5")
    assert not migrated.left
    ran = run(stack, migrated, ray=True)
    assert "tfshim:" not in ran.stderr
    assert_close(ran.json, before)
