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


@pytest.mark.parametrize("mark", ["", "# "])
def test_only_what_an_experiment_file_sets_counts(mark):
    model = (
        "from ray.rllib.models.tf.tf_modelv2 import TFModelV2\n"
        "class Net(TFModelV2):\n    def __init__(self, a, b, c, d, name, width=4):\n        pass\n"
    )
    files = {"net.py": model, "run.yaml": f"model:\n  {mark}custom_options: {{width: 8}}\n"}
    findings = migrate(files, twice=False, from_ray="0.8.5").findings
    assert ("RM143" in [finding.code for finding in findings]) == (not mark)


def test_a_comment_does_not_make_a_broken_file_an_experiment():
    assert not migrate({"ci.yaml": "# run: PPO\n# env: CartPole-v0\nsteps: [\n"}, twice=False).findings


def test_a_policy_is_found_in_a_file_that_never_says_so():
    base = "from ray.rllib.agents.ppo.ppo_tf_policy import PPOTFPolicy\nclass Quiet(PPOTFPolicy):\n    pass\n"
    files = {"base.py": base, "main.py": "from base import Quiet\nmade = Quiet(a, b, {})\n"}
    assert "make_policy(" in migrate(files, twice=False).files["main.py"]


def test_a_long_table_changes_nothing_else_in_a_lift():
    def lifted(rows):
        table = "TABLE = [\n" + "".join(f"    ({n}, 0.5),\n" for n in range(rows)) + "]\n"
        graph = "x = tf.placeholder(tf.float32, [None])\ny = tf.log(x) * TABLE[0][1]\n"
        run = "with tf.Session() as sess:\n    print(sess.run(y, {x: [1.0]}))\n"
        text = migrate("import tensorflow as tf\n" + table + graph + run).text
        assert table in text and "placeholder" not in text
        return text.replace(table, "")

    assert lifted(1100) == lifted(2)
