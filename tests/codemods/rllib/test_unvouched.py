"""What the target does not have is rewritten or reported. The cases run the rewrites."""

import pytest

from tests.support import migrate
from tfshim.eager.config_dict import upgraded_copy
from tfshim.tables.rllib_plan import Goal

TRAINER = 'import ray\nfrom ray.rllib.agents.ppo import PPOTrainer\ntrainer = PPOTrainer(env="CartPole-v0")\n'


def messages(code, **options):
    return " | ".join(finding.message for finding in migrate(code, **options).left)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("trainer.global_vars", "trainer of Ray 2.61 has no attribute global_vars"),
        ("trainer.get_policy().extra_compute_feed()", "policy of Ray 2.61 has no method extra_compute_feed"),
        ("trainer.workers.local_worker().tf_sess", "worker of Ray 2.61 has no attribute tf_sess"),
        ("PPOTrainer._name", "trainer of Ray 2.61 has no attribute _name"),
        ("trainer.get_policy(policy_name='a')", "takes no policy_name"),
        ("trainer.get_policy('a', 'b')", "takes 1 arguments by position"),
        ("ray.tune.grid_search(options=[1])", "takes no options"),
        ("ray.util.register_actor('a', trainer)", "has no ray.util.register_actor"),
    ],
)
def test_what_the_target_lacks_is_reported(line, said):
    assert said in messages(TRAINER + line + "\n")


def test_what_the_target_or_the_program_has_is_not():
    code = """
trainer.best = 0
policy = trainer.get_policy(policy_id="default_policy")
print(trainer.best, trainer.iteration, policy.kl_coeff, policy.model, policy.exploration)
if hasattr(trainer, "tally"):
    print(trainer.tally)
"""
    assert messages(TRAINER + code) == ""


def test_gates_that_depend_on_an_unknown_tensorflow_are_reported_for_an_early_ray():
    code = TRAINER + "import tensorflow as tf\nlayer = tf.keras.layers.LSTM(4)\n"
    assert "pin the TensorFlow" in messages(code, from_ray="0.8.5")
    assert messages(code, from_ray="1.13") == ""


def test_the_options_of_tasks_and_actors():
    code = (
        "@ray.remote(num_return_vals=2)\ndef pair(): pass\nActor.options(name='a', detached=keep).remote()\n"
    )
    text = migrate(TRAINER + code).text
    assert "num_returns=2" in text and 'lifetime="detached" if keep else None' in text


def test_a_module_that_hides_dm_tree():
    assert "dm-tree" in messages({"legacy.py": TRAINER + "import tree\n", "tree.py": "DEPTH = 3\n"})
    assert "dm-tree" in messages({"legacy.py": TRAINER, "tree.py": "DEPTH = 3\n"})


def test_an_inherited_seed_goes_whatever_other_classes_define():
    code = """
import gym
class Own(gym.Env):
    def seed(self, seed=None):
        pass
class Plain(gym.Env):
    def __init__(self):
        self.seed(3)
"""
    assert "self.seed(3)" not in migrate(TRAINER + code).text


def test_callbacks_no_longer_pass_a_dict_up():
    code = """
from ray.rllib.agents.callbacks import DefaultCallbacks
class Mine(DefaultCallbacks):
    def __init__(self, legacy_callbacks_dict=None):
        super().__init__(legacy_callbacks_dict)
"""
    assert "super().__init__()" in migrate(TRAINER + code).text


@pytest.mark.parametrize(("body", "is_reported"), [("seen.append(1)", True), ("return seen", False)])
def test_local_mode_is_reported_where_the_driver_shared_a_variable(body, is_reported):
    code = f"seen = []\ndef note():\n    {body}\nray.init(local_mode=True)\n"
    assert ("local_mode" in messages(TRAINER + code)) == is_reported


@pytest.mark.parametrize(("source", "is_trained"), [("0.8.5", False), ("1.0.1", True)])
def test_a_default_policy_that_ppo_ignored_is_still_not_trained(source, is_trained):
    code = "from policies import Mine\nOwn = PPOTrainer.with_updates(name='Own', default_policy=Mine)\n"
    result = migrate(TRAINER + code, from_ray=source)
    assert not result.left and ("return Mine" in result.text) == is_trained


@pytest.mark.parametrize(
    ("use", "stays"), [("print(trainer.get_policy().model.variables()[0])", True), ("", False)]
)
def test_variables_keep_the_order_of_their_registration_where_it_is_seen(use, stays):
    code = """
import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
class Net(TFModelV2):
    def __init__(self, *args):
        super().__init__(*args)
        self.critic = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(2,))])
        self.actor = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(2,))])
        self.register_variables(self.actor.variables + self.critic.variables)
"""
    assert ("RegisteredVariables" in migrate(TRAINER + code + use).text) == stays


def test_maml_stays_in_graph_mode():
    result = migrate('from ray import tune\ntune.run("MAML", config={"lr": 1})\n', ray="2.8", from_ray="1.13")
    assert [finding.code for finding in result.left] == ["RL104"] and 'framework="tf")' in result.text


def test_a_subclass_of_rllibs_own_environment_gets_the_new_api():
    code = """
        from ray.rllib.env.apis.task_settable_env import TaskSettableEnv

        class Tasks(TaskSettableEnv):
            def reset(self):
                return 0
    """
    assert "return 0, {}" in migrate(code, ray="2.8", from_ray="1.13").text


@pytest.mark.parametrize(
    ("code", "levels"),
    [
        ("import gym\ndef draw():\n    viewer: gym.Viewer = None", []),
        (
            "def draw():\n    from gym.envs.classic_control import rendering as r\n    r.Viewer",
            ["manual"],
        ),
        ("from gym.envs.classic_control import rendering\nrendering.Viewer()", ["blocked"]),
        ("from ray.rllib.agents.a3c import A3CTrainer", []),
    ],
)
def test_a_missing_name_blocks_a_program_only_if_importing_it_fails(code, levels):
    assert [finding.level.value for finding in migrate(f"{TRAINER}{code}\n").left] == levels


def test_a_name_that_the_projects_package_passes_on_stays():
    files = {
        "legacy.py": TRAINER + "import tasks\ntasks.make('x')\n",
        "tasks.py": "from gym.envs import make\n",
    }
    assert "tasks.make('x')" in migrate(files).text


def test_a_new_parameter_hides_no_variable():
    code = "choose = lambda agent: args + kwargs\nPPOTrainer({'multiagent': {'policy_mapping_fn': choose}})\n"
    line = next(line for line in migrate(TRAINER + code).text.splitlines() if line.startswith("choose"))
    scope = {"args": "left", "kwargs": "_wing"}
    exec(line, scope)
    assert scope["choose"](0, "episode", worker=None) == "left_wing"


@pytest.mark.parametrize(("config", "level"), [("{'vf_clip_param': 50}", "manual"), ("{}", "note")])
def test_a_guessed_ray_decides_how_values_are_clipped(config, level):
    found = migrate(TRAINER.replace("(env", f"({config}, env")).findings
    assert [finding.level.value for finding in found if finding.code == "RL213"] == [level]


def test_a_builder_gets_its_old_defaults_on_lines_of_their_own():
    code = "from ray.rllib.algorithms.ppo import PPOConfig\nconfig = PPOConfig().training(lr=1)\n"
    lines = migrate(code, ray="2.9", from_ray="2.3.1").text.splitlines()
    assert lines[lines.index("config = (") + 1 :] == [
        "    PPOConfig()",
        "    # First, the defaults of Ray 2.3.1.",
        '    .framework("tf2", eager_tracing=True)',
        "    .training(lr=1)",
        ")",
    ]


@pytest.mark.parametrize("name", ["AlphaZero", "CRR", "DT", "MADDPG", "Dreamer"])
def test_an_algorithm_that_only_ray_2_had_is_reported_by_its_name(name):
    code = f"from ray import tune\ntune.run({name!r}, config={{'num_workers': 1}})\n"
    assert "the newest target that can is --ray 2.8" in messages(code)


def test_a_trainer_that_is_put_together_from_impalas_pieces_is_impala():
    code = """
        from ray.rllib.agents.impala import impala
        from ray.rllib.agents.trainer_template import build_trainer
        from policies import Ignored

        def validate(config):
            assert config["lr"]
            impala.validate_config(config)

        Mine = build_trainer(
            name="Mine", default_policy=Ignored, get_policy_class=impala.choose_policy,
            validate_config=validate, make_workers=impala.defer_make_workers,
            make_policy_optimizer=impala.make_aggregators_and_optimizer,
            mixins=[impala.OverrideDefaultResourceRequest],
        )
    """
    result = migrate(code, from_ray="0.8.5")
    assert not result.left and "class Mine(Impala):" in result.text and "return Ignored" not in result.text


def test_soft_q_replaces_the_exploration():
    config = {"soft_q": True, "softmax_temp": 0.02, "exploration_final_eps": 0.1}
    code = f"from ray import tune\ntune.run('DQN', config={config})\n"
    assert not messages(code, from_ray="0.7.6")
    upgraded = upgraded_copy(config, "DQN", Goal((0, 7, 6), (2, 61)))
    assert upgraded["exploration_config"] == {"type": "SoftQ", "temperature": 0.02}
    assert not upgraded.keys() & config.keys()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("print(trainer.optimizer.num_steps_sampled)", 'trainer._counters["num_env_steps_sampled"]'),
        ("trainer._restore(path)", "restore(trainer, path)"),
        ("class Own(ray.tune.Trainable):\n    def _setup(self):\n        pass", "setup(self, config=None)"),
    ],
)
def test_what_the_first_rays_had_is_rewritten(old, new):
    result = migrate(f"{TRAINER}{old}\n", from_ray="0.7.0")
    assert not result.left and new in result.text


def test_an_option_that_tune_dropped_is_reported_once():
    result = migrate(TRAINER + "ray.tune.run('PPO', upload_dir='s3://x')\n", from_ray="0.8.5")
    assert [finding.code for finding in result.left if finding.code != "RL213"] == ["RL405"]


def test_a_size_becomes_a_whole_number():
    upgraded = upgraded_copy({"sgd_minibatch_size": 1000 / 4}, "PPO", Goal((0, 8, 5), (2, 61)))
    assert repr(upgraded["minibatch_size"]) == "250"


@pytest.mark.parametrize(
    ("code", "written"),
    [
        ("PPOTrainer(**arguments)", "PPO(**upgrade_experiment(arguments, PPO, "),
        ("functools.partial(PPOTrainer, config={'num_sgd_iter': 1})", "upgrade_config({'num_epochs': 1}"),
        ("functools.partial(PPOTrainer, env='x')({'num_sgd_iter': 1})", "upgrade_config({'num_epochs': 1}"),
        ("from ray.rllib.agents.dqn import *\nDQNTrainer(DEFAULT_CONFIG)", 'DQN(default_config("DQN", '),
        (
            "c = PPOTrainer._default_config.copy()\nc['sample_batch_size'] = 3\nPPOTrainer(c)",
            "c['rollout_fragment_length'] = 3\nPPO(upgrade_config(c, ",
        ),
    ],
)
def test_a_config_is_upgraded_whichever_way_it_reaches_a_trainer(code, written):
    result = migrate(f"import functools\n{TRAINER}{code}\n", from_ray="0.8.5")
    assert not result.left and written in result.text


@pytest.mark.parametrize(
    "code", ["importlib.import_module('ray.rllib.agents.' + name)", "getattr(ppo, name + 'Trainer')"]
)
def test_an_old_name_in_a_string_is_reported(code):
    imports = "import importlib\nfrom ray.rllib.agents import ppo\n"
    assert "get_trainable_cls" in messages(f"{imports}{code}\n", from_ray="0.8.5")


FROM_A_FILE = "import yaml\nfrom ray import tune\ntune.run_experiments(yaml.safe_load(open('run.yaml')))\n"


def test_experiments_from_a_file_are_told_of_a_guessed_ray():
    files = {"legacy.py": FROM_A_FILE, "run.yaml": "one:\n  run: PPO\n  env: Pendulum-v0\n"}
    assert [(finding.code, finding.line) for finding in migrate(files).left] == [("RL213", 3)]
    assert not migrate(files, from_ray="1.13").left


@pytest.mark.parametrize(("section", "ray"), [("Q_model", "0.8.5"), ("env_config", "1.13.0")])
def test_a_key_dates_a_program_only_in_its_own_section(section, ray):
    experiment = (
        f"one:\n  run: SAC\n  env: Pendulum-v0\n  config:\n    {section}: {{hidden_layer_sizes: [8]}}\n"
    )
    assert f'behave_like(ray="{ray}")' in migrate({"legacy.py": FROM_A_FILE, "run.yaml": experiment}).text
