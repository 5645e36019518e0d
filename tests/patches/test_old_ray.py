"""A migrated program against the Ray that it was written for. The cases hold more of these."""

from pathlib import Path

import pytest

from tests.support import RAY_OF, assert_close, migrate, printed_before, run

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.mark.parametrize("stack", [pytest.param("tf29-ray113", marks=pytest.mark.repeat), "latest"])
def test_it_samples_learns_and_restores_as_ray_0_8_5_did(stack):
    program = (FIXTURES / "old_ray.py").read_text()
    before = printed_before("old_ray", "tf115-ray085", program, ray=True)
    migrated = migrate(program, ray=RAY_OF[stack], from_ray="0.8.5")
    assert not migrated.left
    ran = run(stack, migrated, ray=True)
    assert "tfshim:" not in ran.stderr
    assert_close(ran.json, before)


def test_it_evaluates_and_serves_as_ray_1_13_did():
    program = (FIXTURES / "ray_1_13.py").read_text()
    before = printed_before("ray_1_13", "tf29-ray113", program, ray=True)
    migrated = migrate(program, from_ray="1.13")
    assert not migrated.left
    assert_close(run("latest", migrated, ray=True).json, before)


def test_a_bare_import_changes_no_number_of_an_eager_program():
    program = (FIXTURES / "already_eager.py").read_text()
    before = printed_before("already_eager", "tf215-ray29", program, ray=True)
    assert run("tf215-ray29", "import tfshim\n" + program, ray=True).json == before


def test_sac_keeps_its_default_activation_and_restores_its_target_network():
    program = """
        import json, tempfile
        import numpy as np
        import ray
        from ray.rllib.agents.sac import SACTrainer

        ray.init(num_cpus=1)
        config = {"Q_model": {"fcnet_hiddens": [8]}, "policy_model": {"fcnet_hiddens": [8]}}
        saved = SACTrainer(env="Pendulum-v1", config=config)
        restored = SACTrainer(env="Pendulum-v1", config=config)
        restored.restore(saved.save(tempfile.mkdtemp()))
        first, second = saved.get_policy().target_model, restored.get_policy().target_model
        same = all(map(np.array_equal, first.variables(), second.variables()))
        print(json.dumps([first.q_net.model_config["fcnet_activation"], same]))
    """
    assert run("tf215-ray29", migrate(program, ray="2.9", from_ray="1.13"), ray=True).json == ["relu", True]
