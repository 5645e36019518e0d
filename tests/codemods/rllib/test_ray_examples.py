"""Ray's own examples, read from the installed wheels, train after migration with no hand edit."""

from pathlib import Path

import pytest

from tests.support import RAY_OF, migrate, run, site_packages

EXAMPLES = {
    "keras_113.py": ("tf29-ray113", "custom_keras_model.py"),
    "keras_085.py": ("tf115-ray085", "custom_keras_model.py"),
    "rnn_085.py": ("tf115-ray085", "custom_keras_rnn_model.py"),
    "parametric_085.py": ("tf115-ray085", "parametric_action_cartpole.py"),
}
COMMANDS = [
    "keras_113.py --run PPO",
    "keras_113.py --run DQN",
    "keras_085.py",
    "rnn_085.py",
    "parametric_085.py",
]


@pytest.mark.parametrize("stack", ["tf215-ray29", pytest.param("latest", marks=pytest.mark.repeat)])
def test_examples_train_with_tracing_until_their_own_stop_condition(stack):
    files = {"legacy.py": (Path(__file__).with_name("fixtures") / "run_examples.py").read_text()}
    for name, (source, example) in EXAMPLES.items():
        migrated = migrate(
            (site_packages(source) / "ray/rllib/examples" / example).read_text(), ray=RAY_OF[stack]
        )
        assert not migrated.left
        files[name] = migrated.text
    assert run(stack, files, *COMMANDS, ray=True, timeout=1200).json == dict.fromkeys(
        COMMANDS, [True, True, True]
    )
