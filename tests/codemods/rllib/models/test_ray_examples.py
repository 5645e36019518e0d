"""Ray's own examples, read from the installed wheels, migrate with no hand edit."""

from pathlib import Path

from tests.support import RAY_OF, assert_close, migrate, run, site_packages

FIXTURES = Path(__file__).with_name("fixtures")
SCRIPTS = ("batch_norm_model", "multi_agent_cartpole", "centralized_critic", "custom_tf_policy")
# The classes of each example, by the stack whose wheel has it.
MODELS = {
    "tf115-ray085": {
        "batch_norm_model": ["BatchNormModel"],
        "multi_agent_cartpole": ["CustomModel1"],
        "centralized_critic": ["CentralizedCriticModel"],
    },
    "tf29-ray113": {
        "models/batch_norm_model": ["BatchNormModel", "KerasBatchNormModel"],
        "models/shared_weights_model": ["SharedWeightsModel1", "TF2SharedWeightsModel"],
    },
}
TRAIN_1_13 = """
import gym
from ray import tune
from ray.rllib.agents.ppo import PPOTrainer

from cartpoles import MultiCartpole
from models_batch_norm_model import BatchNormModel, KerasBatchNormModel
from models_shared_weights_model import SharedWeightsModel1, TF2SharedWeightsModel

game = gym.make("CartPole-v0")
models = [BatchNormModel, KerasBatchNormModel, SharedWeightsModel1, TF2SharedWeightsModel, TF2SharedWeightsModel]
policies = {
    f"policy_{number}": (None, game.observation_space, game.action_space, {"model": {"custom_model": model}})
    for number, model in enumerate(models)
}
tune.register_env("cartpoles", lambda _: MultiCartpole(len(models)))
multiagent = {"policies": policies, "policy_mapping_fn": lambda agent, *args, **kwargs: f"policy_{agent}"}
tune.run(PPOTrainer, config={"env": "cartpoles", "framework": "tf", "multiagent": multiagent})
"""


def examples(stack, names):
    """The files, with the one import of Ray's test suite pointed at an environment of ours."""
    folder = site_packages(stack) / "ray/rllib/examples"
    files = {f"{name.replace('/', '_')}.py": (folder / f"{name}.py").read_text() for name in names}
    files = {
        name: text.replace("ray.rllib.tests.test_multi_agent_env", "cartpoles")
        for name, text in files.items()
    }
    return {**files, "cartpoles.py": (FIXTURES / "cartpoles.py").read_text()}


def migrated(files, stack):
    result = migrate(files, ray=RAY_OF[stack])
    assert not result.left
    return result.files


def test_the_examples_train_traced_with_a_remote_worker(stack="tf215-ray29"):
    newer = {**examples("tf29-ray113", MODELS["tf29-ray113"]), "newer.py": TRAIN_1_13}
    files = {**migrated(newer, stack), **migrated(examples("tf115-ray085", SCRIPTS), stack)}
    scripts = [f"{name}.py" for name in (*SCRIPTS, "newer")]
    files["legacy.py"] = (FIXTURES / "shorten.py").read_text()
    reports = run(stack, files, *scripts, ray=True, timeout=1800).json
    assert reports == dict.fromkeys(scripts, {"traced": True, "moved": True, "trained": True})


def test_the_examples_give_the_old_logits_from_the_old_weights(stack="latest"):
    harness = {
        "probe.py": (FIXTURES / "probe.py").read_text(),
        "legacy.py": (FIXTURES / "logits.py").read_text(),
    }
    want, files, classes = {}, {}, []
    for legacy_stack, models in MODELS.items():
        named = [f"{name.replace('/', '_')}.{cls}" for name in models for cls in models[name]]
        want.update(run(legacy_stack, {**examples(legacy_stack, models), **harness}, *named).json)
        files.update(migrated(examples(legacy_stack, models), stack))
        classes += named
    assert_close(run(stack, {**files, **harness}, *classes).json, want)
