"""A second run changes nothing, even where a rule would fire on the result of the first."""

import ast

import pytest

from codemods.engine import Finding, Phase, edits, pipeline
from codemods.engine.rules import Rule
from tests.support import write_files


def count_down(module, constant):
    """Fires on its own output, as a rule does whose evidence the first run has rewritten."""
    if constant.value in (2, 1):
        yield Finding(constant, "one less", [edits.replace(constant, str(constant.value - 1))])


def complain(module, constant):
    if constant.value == "new":
        yield Finding(constant, "this is only seen in the result")


def rename(module, constant):
    if constant.value == "old":
        yield Finding(constant, "renamed", [edits.replace(constant, '"new"')])


@pytest.fixture(autouse=True)
def rules(monkeypatch):
    checks = {count_down: Phase.MODERNISE, complain: Phase.NORMALISE, rename: Phase.MODERNISE}
    own = [
        Rule(f"XX{number}", phase, "node", check, on=(ast.Constant,))
        for number, (check, phase) in enumerate(checks.items())
    ]
    monkeypatch.setattr(pipeline, "all_rules", lambda: own)


@pytest.mark.parametrize("before, after, code", [("2", "1", "IN003"), ('"old"', '"new"', "XX1")])
def test_the_first_run_says_all_and_the_second_writes_nothing(tmp_path, tfshim, before, after, code):
    write_files(tmp_path, {"a.py": f"print({before})\n"})
    exit_code, said = tfshim("migrate")
    text = (tmp_path / "a.py").read_text()
    assert exit_code == 1 and f"needs edits  {code} a.py:1" in said
    assert text.startswith(f"print({after})  # TODO(tfshim): {code} ")
    assert tfshim("migrate")[0] == 1 and (tmp_path / "a.py").read_text() == text
    assert "fixes 0 and leaves 1" in tfshim("check", "--no-cache")[1]


def test_without_its_mark_the_edit_is_made(tmp_path, tfshim):
    write_files(tmp_path, {"a.py": "print(1)\n"})
    assert tfshim("migrate")[0] == 0 and (tmp_path / "a.py").read_text() == "print(0)\n"
