"""The names and keys that date code for RLlib."""

from codemods.analysis.releases import Version
from codemods.analysis.versions.clues import Clue
from tfshim.tables import rllib_keys
from tfshim.tables.rllib_keys import NEWEST_TARGET, RAY_LATEST

# What stopped working in a release.
BEFORE: dict[Version, Clue] = {
    (0, 7, 1): Clue(
        members="policy_graph tf_policy_graph ppo_policy_graph policy_evaluator PolicyEvaluator",
        keys="policy_graphs",
    ),
    (0, 8, 1): Clue(
        names="ray.rllib.models.misc ray.rllib.models.lstm ray.rllib.models.fcnet ray.rllib.models.visionnet"
        " ray.rllib.agents.ppo.ppo_policy"
    ),
    (1, 0): Clue(
        names="ray.tune.function ray.rllib.optimizers ray.rllib.utils.explained_variance",
        members="fcnet_v1 fcnet_v2 visionnet_v1 visionnet_v2 recurrent_tf_modelv2",
        keywords="include_webui",
        keys="""sample_batch_size use_pytorch custom_options use_exec_api sgd_batchsize
            Q_model.hidden_activation Q_model.hidden_layer_sizes
            policy_model.hidden_activation policy_model.hidden_layer_sizes""",
        defines="_build_layers _build_layers_v2",
        settings="eager=True eager=False",
    ),
    (1, 2): Clue(members="PPOLoss", keywords="gradients_fn extra_action_fetches_fn", attributes="loss_obj"),
    (1, 5): Clue(members="get_agent_class", attributes="register_variables"),
    (1, 12): Clue(members="build_trainer"),
    (2, 0): Clue(names="ray.rllib.agents"),
    (2, 3): Clue(names="gym"),
}
# What began to.
SINCE: dict[Version, Clue] = {
    (0, 7, 1): Clue(names="ray.rllib.policy", members="TFModelV2"),
    (0, 8, 6): Clue(keys="custom_model_config framework"),
    (1, 5): Clue(members="PolicySpec"),
    (2, 0): Clue(names="ray.rllib.algorithms", members="Tuner"),
    (2, 3): Clue(names="gymnasium"),
    RAY_LATEST: Clue(
        names="ray.rllib.core ray.rllib.connectors.env_to_module ray.rllib.connectors.connector_v2",
        keywords="enable_rl_module_and_learner num_env_runners num_learners train_batch_size_per_learner",
        keys="enable_rl_module_and_learner num_env_runners env_runners",
        attributes="env_runners api_stack",
        strings="episode_return_mean env_runners/episode_return_mean num_env_steps_sampled_lifetime",
    ),
}

_RETIRED = [*(row.old for row in rllib_keys.MOVED), *(row.key for row in rllib_keys.REMOVED)]
# Any program may have a key of one word, or one of these.
_COMMON = {
    "buffer_size",
    "learning_starts",
    "use_gae",
    "vf_share_layers",
    "use_critic",
    "object_store_memory",
    "replay_buffer_size",
}
_OLD_KEYS = {key for key in _RETIRED if "_" in key and "." not in key} - _COMMON
_RESULTS = "episode_reward_mean episode_reward_max episode_reward_min policy_reward_mean timesteps_total"
_GONE_ALGORITHMS = " ".join(name for name, newest in NEWEST_TARGET.items() if newest != NEWEST_TARGET["PPO"])

# What code for the newest Ray has no use for. It dates a program that shows nothing of the newest.
DATED = Clue(
    names="ray.tune.run_experiments ray.air.RunConfig ray.air.config.RunConfig",
    members="DONES",
    defines="_setup _train _save _restore",
    keywords=" ".join(sorted(_OLD_KEYS)),
    keys=" ".join([*sorted(_OLD_KEYS), "num_workers multiagent horizon no_done_at_end"]),
    attributes="rollouts exploration as_remote",
    strings=" ".join([_RESULTS, _GONE_ALGORITHMS, "CartPole-v0", *rllib_keys.RENAMED_ENVS]),
    settings="framework=tf framework=tfe framework=tf2 default=tf default=tfe default=tf2",
)
# What the newest Ray refuses or ignores, whatever else the program shows. Its builder takes `num_sgd_iter`.
REFUSED = Clue(
    keywords=" ".join(sorted(_OLD_KEYS - {"num_sgd_iter"})),
    keys=" ".join(sorted(_OLD_KEYS)),
    attributes="rollouts",
    strings=f"episode_reward_mean {_GONE_ALGORITHMS}",
    settings="framework=tf framework=tfe framework=tf2",
)
MIGRATED = Clue(names="tfshim")
# The keywords of `behave_like` and `upgrade_config` that hold the version.
RECORDS = ("ray", "written_for")
TF_MODEL = Clue(members="TFModelV2 TFPolicy build_tf_policy")
CHOOSES_A_FRAMEWORK = Clue(keys="framework", attributes="framework_str")
STARTS_TRAINING = Clue(
    names="ray.rllib.agents ray.rllib.algorithms ray.tune.run ray.tune.tune.run",
    members="run_experiments Tuner",
)
FOR_RLLIB = Clue(names="ray.rllib ray.tune")
LOADS_BY_NAME = Clue(names="yaml importlib ray.tune.run_experiments json.load", keys="custom_model")
EXPERIMENT = Clue(keys="run env")
RLLIB = Clue(names="ray.rllib tfshim.eager.config tfshim.eager.rllib", members="register_env")
TUNE = Clue(names="ray.tune")
# With Tune alone, a file shows RLlib by an algorithm's name or by its config.
THROUGH_TUNE = Clue(members="run_experiments", keys="num_workers env_config", strings=" ".join(NEWEST_TARGET))
