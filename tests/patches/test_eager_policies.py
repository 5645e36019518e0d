"""Eager policies under the shim against RLlib's own graph policies, from the same weights and batch."""

from pathlib import Path

import pytest

from tests.support import assert_close, run

PROGRAM = (Path(__file__).parent / "fixtures" / "eager_policies.py").read_text()
ALGORITHMS = ("PPO", "PPO untraced", "APPO", "IMPALA", "IMPALA rmsprop", "DQN", "SAC", "built")
OTHERS = ("direct", "variables", "registered", "forgotten", "resumed", "recurrent")


@pytest.mark.parametrize(
    ("stack", "algorithms", "imported_first"),
    [
        pytest.param("tf115-ray113", ALGORITHMS, "sys", marks=pytest.mark.repeat),
        ("tf29-ray113", ("PPO", "DQN"), "ray.rllib.agents.dqn"),
        pytest.param(
            "tf215-ray29",
            ("PPO", "IMPALA", "SAC"),
            "ray.rllib.algorithms.ppo.ppo_tf_policy",
            marks=pytest.mark.repeat,
        ),
        ("latest", ALGORITHMS, "sys"),
    ],
)
def test_eager_policies_do_what_graph_policies_do(stack, algorithms, imported_first):
    ran = run(stack, f"import {imported_first}\n{PROGRAM}", *algorithms, *OTHERS, ray=True)
    assert "tfshim:" not in ran.stderr
    got = ran.json
    for name in algorithms:
        check_training(name, got[name])
    assert got["direct"].endswith("_traced")
    assert got["variables"] == got["registered"] == 4
    assert "Did you forget to call `register_variables()`" in got["forgotten"]
    assert_close(*got["resumed"], tolerance=1e-6)
    assert got["recurrent"] == [[[5.0, 5.0]] * size for size in (1, 2, 3)]


def check_training(name, got):
    assert got["class"].endswith("_traced") == ("untraced" not in name)
    assert_close(got["eager"], got["graph"], tolerance=1e-6, where=name)
    # SAC takes its gradients from losses of its own, so custom_loss() moves nothing in either mode.
    assert (got["eager"]["level"] > 0) == (name != "SAC")
    assert got["gradients"] > 0
    assert got["fresh"] == [0, 0], "the trial run left a trace"
    calls, while_training = got["acting"]
    assert calls > 0 and while_training == 0
    calls, while_training = got["learning"]
    assert calls == while_training >= 3


def test_without_the_patch_the_optimizer_differs():
    got = run("tf115-ray113", PROGRAM, "PPO", ray=True, env={"TFSHIM_DISABLE": "rllib.optimizers"}).json[
        "PPO"
    ]
    assert got["eager"]["level"] < 0.5 * got["graph"]["level"]
