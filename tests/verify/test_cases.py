"""`tfshim verify` passes on migrated cases: one of each shape of program that it treats in its own way."""

import json
import shutil

import pytest

from tests.support import CASES, RAY_OF, cli

SHAPES = {
    "a session in a class": "actor_critic_reuse",
    "a Saver": "script_with_saver",
    "a policy without a worker": "batch_norm_is_training",
    "Tune, Gym's own environment and a remote worker": "keras_model_on_workers",
}


@pytest.mark.parametrize("name", SHAPES.values())
def test_case(tmp_path, verify, name):
    spec = json.loads((CASES / name / "case.json").read_text())
    old, new = spec["legacy"][0], spec["migrate"][-1]
    shutil.copytree(CASES / name, tmp_path, dirs_exist_ok=True)
    assert cli("migrate", tmp_path, "--ray", RAY_OF[new]).returncode == 0
    report = verify(tmp_path, old, new, "legacy.py")
    assert report["code"] == 0, (report["first_divergence"], report["notes"])
    assert not [note for note in report["notes"] if "failed" in note]
