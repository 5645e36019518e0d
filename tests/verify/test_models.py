"""`tfshim verify` on RLlib models: found in a script's config, or named with --model."""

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
# What a port by hand gets wrong if it only mends what raises, and leaves the shim out.
SETTINGS = {
    "p0: custom_loss()": "called became never called",
    "p0: metrics()": "called became never called",
    "p0: optimizer": "Adam with epsilon 1e-08 became Adam with epsilon 1e-07",
    "p0: num_sgd_iter": "3 became 30",
    "p0: sgd_minibatch_size": "32 became 128",
    "p0: sample_batch_size": "read became ignored",
    "p0: vf_share_layers": "read became ignored",
    "p1: variables shared with other policies": "2 became 0",
    "policy 1: steps": "compiled became not traced",
    "policy 1: horizon": "read became ignored",
    "policy 1: normalize_actions": "False became True",
    "policy 1: clip_actions": "True became False",
    "episode limit": "200 became 500",
    "stop on episode_reward_mean": "reported became never reported",
}


@pytest.fixture(scope="module")
def mutated(project, verify):
    folder = project("models_after.py", "main.py")
    return verify(folder, OLD, NEW, "--steps", "2", "main.py", "mutants", before="models_before.py")


def test_right_models_pass(project, verify):
    report = verify(project("models_after.py", "main.py"), OLD, NEW, "main.py", before="models_before.py")
    assert {row["status"] for row in report["outputs"]} == {"same"}, report
    assert sum(row["output"] == "no retrace" for row in report["outputs"]) == len(MUTANTS)
    assert report["code"] == 0


@pytest.mark.parametrize("trap", MUTANTS)
def test_mutant(mutated, trap):
    differing = {(row["function"], row["output"]) for row in mutated["outputs"] if row["status"] == "differs"}
    mode, output = MUTANTS[trap]
    assert (f"{trap} ({mode})", output) in differing


@pytest.fixture(scope="module")
def careless(project, verify):
    folder = project("settings_after.py", "main.py")
    return verify(folder, OLD, "latest", "--steps", "1", "main.py", before="settings_before")


@pytest.mark.parametrize("setting", SETTINGS)
def test_mutant_in_a_setting(careless, setting):
    details = {row["output"]: row["detail"] for row in careless["outputs"]}
    assert details.get("setting " + setting) == SETTINGS[setting], careless["notes"]


def test_a_script_that_restores_is_told_that_this_is_not_verified(careless, mutated):
    assert careless["notes"][-1].startswith("Restoring and exporting are not verified")
    assert not [note for note in mutated["notes"] if "Restoring" in note]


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
