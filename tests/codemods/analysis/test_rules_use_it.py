"""Rules judge an object by where it comes from and how it is used, whatever it is called."""

import pytest

from tests.support import migrate

HEAD = "import gym\nimport tensorflow as tf\nfrom ray.rllib.agents.ppo import PPOTrainer\n"
MADE = 'PPOTrainer(env="CartPole-v0")'


@pytest.mark.parametrize("name", ["trainer", "learner", "policy", "env"])
@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("def keep(NAME):\n    return NAME.save()", "save_checkpoint(NAME)"),
        ("def sync(NAME):\n    NAME.workers.sync_weights()", "NAME.env_runner_group.sync_weights()"),
        (
            "class Run:\n    def __init__(self, NAME):\n        self.all = [NAME]\n"
            f"for NAME in Run({MADE}).all:\n    print(NAME.workers)",
            "print(NAME.env_runner_group)",
        ),
        ("def first(NAME):\n    return NAME.reset()", "old_api(NAME).reset()"),
        # Neither is RLlib's.
        ("def count(NAME):\n    return NAME.workers + NAME.seed", "NAME.workers + NAME.seed"),
        ("def keep(NAME):\n    return NAME.save('a')\nkeep(tf.keras.Sequential())", "return NAME.save('a')"),
    ],
)
def test_a_name_decides_nothing(program, expected, name):
    text = migrate(HEAD + program.replace("NAME", name) + f"\n{MADE}\n", twice=False, from_ray="1.13").text
    assert expected.replace("NAME", name) in text


def test_a_chain_of_any_length_is_followed():
    helpers = "".join(f"def f{n + 1}():\n    return f{n}()\n" for n in range(100))
    program = f"{HEAD}def f0():\n    return {MADE}\n{helpers}print(f100().workers)\n"
    assert "f100().env_runner_group" in migrate(program, twice=False).text
