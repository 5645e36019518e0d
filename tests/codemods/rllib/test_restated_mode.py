"""The mode that an earlier run wrote into a helper's call."""

from tests.support import migrate

SCRIPT = """\
from ray import tune
from tfshim.eager.config import upgrade_config

tune.run("PPO", config=upgrade_config({{"env": "CartPole-v1"{}}}, "PPO", written_for="1.13.0"{}))
"""


def test_tracing_that_was_off_stays_off_when_the_program_becomes_eager():
    text = migrate(SCRIPT.format("", ', framework="tf", eager_tracing=False')).text
    assert 'framework="tf2", eager_tracing=False' in text


def test_a_config_for_pytorch_gets_no_mode():
    script = SCRIPT.format(', "framework": "torch"', "")
    script += "import tensorflow as tf\ntf.compat.v1.train.start_queue_runners()\n"
    assert "framework=" not in migrate(script).text
