"""Policies trained in graph mode on Ray 0.8.5 and 1.13 act the same after loading on Ray 2."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import assert_close, run
from tfshim import weights

FIXTURES = Path(__file__).with_name("fixtures")
RUNS = ("filter", "lstm", "multi", "dqn")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return [
        run(stack, FIXTURES, tmp_path_factory.mktemp("old"), script="train_old.py", ray=True).json
        for stack in ("tf115-ray085", "tf115-ray113")
    ]


@pytest.fixture(scope="module", params=[pytest.param("tf215-ray29", marks=pytest.mark.repeat), "latest"])
def loaded(request, trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("new")
    return run(request.param, FIXTURES, json.dumps(trained), folder, script="load_new.py", ray=True).json


def assert_acts_alike(got, want):
    assert got.keys() == want.keys()
    for key in want:
        np.testing.assert_allclose(got[key]["logits"], want[key]["logits"], rtol=0, atol=1e-5)
        assert got[key]["return"] == want[key]["return"]


@pytest.mark.parametrize("name", RUNS)
def test_reading_needs_no_ray(trained, name):
    for old in trained:
        facts = old["runs"][name]
        checkpoint = weights.read(Path(facts["path"]).parents[1])
        sums = {
            key: {n: float(array.sum()) for n, array in policy.weights.items()}
            for key, policy in checkpoint.policies.items()
        }
        assert_close(sums, facts["sums"])
        assert checkpoint.progress["timesteps_total"] == facts["steps"]


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("age", [0, 1], ids=["0.8.5", "1.13"])
def test_same_logits_and_return(trained, loaded, age, name):
    got, want = loaded["restored"][age][name], trained[age]["runs"][name]
    assert_acts_alike(got["measured"], want["measured"])
    assert got["iteration"] == 1
    assert got["timestep"] >= want["steps"]


@pytest.mark.parametrize("name", ["filter", "multi", "dqn"])
def test_eager_names_are_those_of_graph_mode(trained, loaded, name):
    assert_close(loaded["restored"][1][name]["sums"], trained[1]["runs"][name]["sums"])


def test_target_network_is_the_saved_one(trained, loaded):
    saved = list(trained[0]["runs"]["dqn"]["sums"]["default_policy"].values())
    assert saved[:14] != saved[14:]
    assert_close(list(loaded["restored"][0]["dqn"]["sums"]["default_policy"].values()), saved)


def test_remote_worker_gets_weights_and_filter(trained, loaded):
    assert len(loaded["workers"]) == 2
    for measured in loaded["workers"]:
        assert_acts_alike(measured, trained[1]["runs"]["filter"]["measured"])


def test_restore_keeps_the_optimizers_state_and_the_kl_coefficient(trained, loaded):
    want = trained[1]["runs"]["multi"]["training"]
    assert want[0] != pytest.approx(0.2) and len(want) == 23
    assert loaded["training"] == pytest.approx(want, rel=1e-5)


def test_a_list_loads_by_position(loaded):
    assert loaded["from_list"] == 6.0


def test_report_says_what_was_left_out(loaded):
    assert "loaded 28 weights" in loaded["report"]
    assert "left out: default_policy: optimizer state" in loaded["report"]


def test_errors_change_nothing(loaded):
    assert "p0, p1" in loaded["no_id"]
    assert "do not fit" in loaded["no_filter"]
    assert "p1/dense_4/bias is (7,)" in loaded["misfit"]
    assert loaded["untouched"]


def test_setting_one_weight_leaves_the_others(trained, loaded):
    assert_close(loaded["one_set"], {**trained[1]["runs"]["multi"]["sums"]["p1"], "p1/dense_2/bias": 6.0})


def test_states_of_ray_1_and_ray_0_are_set(loaded):
    assert loaded["states"] == [12.0, 18.0]


def test_one_policy_loads_into_another(loaded):
    assert loaded["copied"]


def test_new_checkpoints_and_training_go_on(trained, loaded):
    runs = trained[1]["runs"]
    for measured in (loaded["resaved"], *loaded["parts"]):
        assert_acts_alike(measured, runs["lstm"]["measured"])
    assert_acts_alike(loaded["from_policy_folder"], runs["filter"]["measured"])
    assert loaded["trained_to"] == 2
