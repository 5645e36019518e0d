"""Whole algorithms that fail on their Ray without the shim."""

from pathlib import Path

from tests.support import migrate, run

DQN = """
    import tfshim.tf2
    import glob, json, os
    import tensorflow as tf
    import ray
    from ray.tune.registry import get_trainable_cls

    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
    DQN = get_trainable_cls("DQN")
    algorithm = DQN(config={
        "env": "CartPole-v1", "framework": "tf2", "eager_tracing": True, "hiddens": [4],
        "model": {"fcnet_hiddens": [4]},
        "enable_rl_module_and_learner": False, "enable_env_runner_and_connector_v2": False,
        "replay_buffer_config": {"type": "MultiAgentPrioritizedReplayBuffer"},
        "num_steps_sampled_before_learning_starts": 10, "min_sample_timesteps_per_iteration": 40,
    })
    trained = algorithm.train()["num_env_steps_trained"]
    algorithm.save(os.path.abspath("saved"))
    pickles = [open(path, "rb").read() for path in glob.glob("saved/**/*.pkl", recursive=True)]
    restored = DQN.from_checkpoint(os.path.abspath("saved"))
    policies = [each.get_policy() for each in (algorithm, restored)]
    recorded = policies[0]._dummy_batch.as_multi_agent()
    print(json.dumps({
        "as_bc_asks": recorded.as_multi_agent(module_id="default_policy") is recorded,
        "trained": trained,
        "keras": tf.keras.Model.__module__,
        "names_tfshim": [b"tfshim." in data for data in pickles],
        "classes": [type(policy).__name__ for policy in policies],
        "weights": [[weight.tolist() for weight in policy.get_weights()] for policy in policies],
    }))
"""


def test_dqn_by_name_trains_and_restores_with_keras_2_chosen_after_tensorflow():
    ran = run("latest", DQN, ray=True)
    got = ran.json
    assert "tfshim:" not in ran.stderr
    assert got["trained"] > 0
    assert got["as_bc_asks"]
    assert got["keras"].startswith("tf_keras")
    assert got["names_tfshim"] == [False, False]
    assert got["classes"] == ["DQNTFPolicy_eager_traced"] * 2
    assert got["weights"][0] == got["weights"][1]


def test_td3_and_a3c_with_its_remote_worker_learn_on_ray_2_8():
    migrated = migrate(
        (Path(__file__).with_name("fixtures") / "ray_2_8.py").read_text(), ray="2.8", from_ray="1.13"
    )
    assert not migrated.left
    assert run("tf215-ray28", migrated, ray=True, timeout=300).json == [True, True]


def test_the_temperature_of_an_eager_sac_model_follows_its_variable():
    program = """
        import tfshim.keras2, tfshim.tf2
        from gymnasium.spaces import Box
        from ray.rllib.algorithms.sac.sac_tf_model import SACTFModel
        from ray.rllib.models import MODEL_DEFAULTS

        space, net = Box(-1, 1, (2,)), dict(MODEL_DEFAULTS, fcnet_hiddens=[4])
        model = SACTFModel(space, space, None, net, "sac", net, net, initial_alpha=0.5)
        model.log_alpha.assign(0.0)
        print(float(model.alpha))
    """
    assert run("latest", program).stdout == "1.0\n"
