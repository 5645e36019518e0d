"""`tfshim verify --model` on RLlib models."""

import pytest

from tests.support import cli

OLD, NEW = "tf115-ray085", "tf29-ray113"
MUTANTS = {
    "is_training": ("eager, training", "variable is_training/norm/moving_mean"),
    "unlisted": ("variables", "variable unlisted/gain"),
    "computed_early": ("eager", "gradient computed_early/gain"),
    "python_state": ("eager", "logits"),
    "branches": ("traced", "tracing"),
    "shared_value": ("eager", "value"),
    "made_again": ("variables", "made once"),
    "custom_loss": ("eager", "custom loss"),
    "same_name": ("variables", "variable same_name/second"),
}
SPACES = ["--obs-space", "Box(-1, 1, (4,))", "--action-space", "Discrete(2)"]


@pytest.fixture(scope="module")
def mutated(project, verify):
    folder = project("models_after.py", "main.py")
    return verify(folder, OLD, NEW, "--steps", "2", "--model", "main:Net", *SPACES, before="models_before.py")


def test_the_model_without_a_mistake_passes(mutated):
    rows = [row for row in mutated["outputs"] if row["function"].startswith("Net ")]
    assert {row["status"] for row in rows} == {"same"}, mutated
    assert "no retrace" in {row["output"] for row in rows}


@pytest.mark.parametrize("trap", MUTANTS)
def test_mutant(mutated, trap):
    differing = {(row["function"], row["output"]) for row in mutated["outputs"] if row["status"] == "differs"}
    mode, output = MUTANTS[trap]
    assert (f"{trap} ({mode})", output) in differing


def test_migrated_recurrent_model_by_name(project, verify):
    folder = project("recurrent.py", "memory.py")
    (folder / "requirements.txt").write_text("tensorflow==1.15.5\n")
    assert cli("migrate", folder, "--ray", "1.13").returncode == 0
    spaces = ["--obs-space", "Dict({'at': Discrete(3), 'speed': Box(-inf, inf, (2,))})"]
    spaces += ["--action-space", "Discrete(2)", "--model-config", '{"custom_options": {"size": 3}}']
    report = verify(folder, OLD, NEW, "--model", "memory:Memory", *spaces)
    traced = {row["output"] for row in report["outputs"] if row["function"] == "Memory (traced)"}
    assert {"logits", "value", "state 0", "state 1"} <= traced, report
    assert report["code"] == 0, report["first_divergence"]
