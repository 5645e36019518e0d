"""`tfshim verify` passes on each migrated case whose original runs, and has a session or a custom model."""

import json
import re
import shutil

import pytest

from tests.support import CASES, RAY_OF, cli

HAS_STEPS = re.compile(r"Session\(|TFModelV2\)|\(Model\)")


def cases():
    for file in sorted(CASES.glob("*/case.json")):
        spec = json.loads(file.read_text())
        has_steps = HAS_STEPS.search(file.with_name("legacy.py").read_text())
        if has_steps and spec.get("legacy") and spec.get("migrate"):
            yield pytest.param(file.parent, spec["legacy"][0], spec["migrate"][-1], id=file.parent.name)


@pytest.mark.parametrize("case, old, new", list(cases()))
def test_case(tmp_path, verify, case, old, new):
    shutil.copytree(case, tmp_path, dirs_exist_ok=True)
    assert cli("migrate", tmp_path, "--ray", RAY_OF[new]).returncode == 0
    report = verify(tmp_path, old, new, "legacy.py")
    assert report["code"] == 0, (report["first_divergence"], report["notes"])
    assert not [note for note in report["notes"] if "failed" in note]
