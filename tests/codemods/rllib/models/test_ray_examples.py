"""Ray's own examples, read from the installed wheels, migrate with no hand edit."""

import functools
import re
from pathlib import Path

import pytest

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
from ray.rllib.examples.env.multi_agent import MultiAgentCartPole

from models_batch_norm_model import BatchNormModel, KerasBatchNormModel
from models_shared_weights_model import SharedWeightsModel1, TF2SharedWeightsModel

game = gym.make("CartPole-v0")
models = [BatchNormModel, KerasBatchNormModel, SharedWeightsModel1, TF2SharedWeightsModel]
policies = {
    f"policy_{number}": (None, game.observation_space, game.action_space, {"model": {"custom_model": model}})
    for number, model in enumerate(models)
}
multiagent = {"policies": policies, "policy_mapping_fn": lambda agent, *args, **kwargs: f"policy_{agent}"}
config = {"env": MultiAgentCartPole, "env_config": {"num_agents": len(models)}, "multiagent": multiagent}
tune.run(PPOTrainer, config=dict(config, framework="tf"))
"""


def examples(stack, names):
    folder = site_packages(stack) / "ray/rllib/examples"
    # As Ray 0.8.5 ships it, the centralized critic's trainer ignores that policy and trains PPO's own.
    mended = ("default_policy=CCPPO)", "default_policy=CCPPO, get_policy_class=None)")
    return {
        f"{name.replace('/', '_')}.py": (folder / f"{name}.py").read_text().replace(*mended) for name in names
    }


def migrated(files, stack):
    result = migrate(files, ray=RAY_OF[stack])
    assert not result.left
    return result.files


def classes_of(stack):
    return [f"{name.replace('/', '_')}.{cls}" for name, classes in MODELS[stack].items() for cls in classes]


def logits(stack, files, classes):
    harness = {"probe.py": "probe.py", "legacy.py": "logits.py"}
    harness = {name: (FIXTURES / source).read_text() for name, source in harness.items()}
    return run(stack, {**files, **harness}, *classes).json


@functools.cache
def old_logits(stack):
    # One example imports its environment from a module that needs PyTorch. The models do not use it.
    files = examples(stack, MODELS[stack])
    files = {name: re.sub(r".* import TwoStepGame", "", text) for name, text in files.items()}
    return logits(stack, files, classes_of(stack))


@pytest.mark.parametrize("stack", [pytest.param("tf215-ray29", marks=pytest.mark.repeat), "latest"])
def test_the_examples_train_traced_with_a_remote_worker(stack):
    newer = {**examples("tf29-ray113", MODELS["tf29-ray113"]), "newer.py": TRAIN_1_13}
    files = {**migrated(newer, stack), **migrated(examples("tf115-ray085", SCRIPTS), stack)}
    scripts = [f"{name}.py" for name in (*SCRIPTS, "newer")]
    files["legacy.py"] = (FIXTURES / "shorten.py").read_text()
    reports = run(stack, files, *scripts, ray=True, timeout=1800).json
    assert reports == {script: {"traced": True, "moved": True, "trained": True} for script in scripts}


@pytest.mark.parametrize("stack", ["tf215-ray29", pytest.param("latest", marks=pytest.mark.repeat)])
def test_the_examples_give_the_old_logits_from_the_old_weights(stack):
    want, files = {}, {}
    for legacy_stack, models in MODELS.items():
        want.update(old_logits(legacy_stack))
        files.update(migrated(examples(legacy_stack, models), stack))
    assert_close(logits(stack, files, want), want)
