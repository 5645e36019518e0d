"""What NumPy 1.24 and 2 changed. The rules' own examples run in test_examples_run."""

import pytest

from tests.support import migrate, printed_before, run

SESSION = """\
import numpy as np
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, 1])
anything = tf.placeholder(tf.float32)
loss = tf.reduce_mean(x)
sess = tf.Session()
"""


def migrated(lines):
    return migrate({"main.py": SESSION + lines, "requirements.txt": "tensorflow==1.15\n"}).files


@pytest.mark.parametrize(
    "lines",
    [
        "float(sess.run(anything, {anything: value}))\n",
        "totals = np.zeros(3)\ntotals[1] += sess.run(2 * x, {x: [[1]]})\n",
        "np.array(rows, copy=False, ndmin=1)\n",
    ],
)
def test_what_cannot_be_proved_asks_for_numpy_1_and_says_why(lines):
    assert "\nnumpy>=1.26,<2  # main.py:" in migrated(lines)["requirements.txt"]


@pytest.mark.parametrize(
    "lines",
    [
        "print(float(sess.run(loss, {x: [[1]]})), float(len(rows)))\n",
        "a, b = sess.run([2 * x, loss + 1], {x: [[1]]})\ntotals = np.zeros(3)\ntotals[1] = int(b)\n",
        "print(np.array([1, 2.5]), np.array([np.ones(2), np.ones(2)]), sess.run(loss, {x: [[1]]}))\n",
    ],
)
def test_what_runs_on_numpy_2_is_left(lines):
    files = migrated(lines)
    assert "numpy" not in files["requirements.txt"]
    assert "old_numpy" not in files["main.py"] and "squeeze" not in files["main.py"]


@pytest.mark.parametrize(
    "use, written",
    [("np.array(history)", "array(history)"), ("np.vstack(history)", "np.vstack(list(map(")],
)
def test_the_steps_of_an_episode_are_mixed_rows(use, written):
    code = f"""
        import gym
        import numpy as np

        env = gym.make("CartPole-v0")
        history = []
        before = env.reset()
        after, earned, _, _ = env.step(0)
        history.append([before, earned, after])
        rows = {use}
    """
    text = migrate(code).text
    assert "old_numpy" in text and written in text


CONVERSIONS = """\
import json
import math

import gym
import numpy as np


class Slider(gym.Env):
    def __init__(self):
        self.steps, self.action_space = 0, gym.spaces.Box(-1.0, 1.0, (1,))

    def step(self, action):
        state, rows = np.zeros(2), np.zeros((2, 1))
        state[0], rows[0] = 1, action
        state[1] = action
        info = {"state": state.tolist(), "pair": np.array([1, action], np.float32).tolist()}
        return rows, float(np.clip(action, -1, 1) * 2) + math.cos(action), True, info


np.random.seed(0)
shares, column = np.cumsum([0.2, 0.3, 0.5]), np.ones((2, 1), np.float)
drawn = [int(np.searchsorted(shares, np.random.rand(1))), int(np.random.choice(3, 1))]
found = [int(np.where(shares > 0.7)[0]), float(column.T @ column), float(np.dot(column.T, column) + 1)]
grown = np.ones(1)
grown += 1
plain = [int(np.random.choice(3)), float(shares[0]), int(np.sqrt(4))]
table, whole = np.zeros((2, 2)), slice(None)
table[whole, whole] = np.array([[1.0], [2.0]])
for row in range(2):
    table[row, 0] = np.ones(1)
plain += table.tolist()
kept = np.zeros(2, dtype=object)
kept[0] = column
plain += [kept[0].tolist()]
plain += np.array([grown, grown], np.float32).tolist()
print(json.dumps([drawn, found, plain, Slider().step(np.array([0.25]))[1::2]]))
"""


def test_an_array_that_numpy_made_still_becomes_a_number():
    result = migrate(CONVERSIONS.replace("import gym", "import gym, ray.rllib"), from_ray="0.8.5")
    assert result.text.count("np.squeeze") == 10
    before = printed_before("numbers_of_arrays", "tf115-ray085", CONVERSIONS)
    assert run("latest", result, warm=True).json == before


SMALL_INTEGERS = """\
import json

import numpy as np
import tensorflow as tf

pixels = np.full(3, 200, np.uint8)
total = 0
for pixel in pixels:
    total += pixel
is_bright = bool(pixels[0] * 2 > 255)
print(json.dumps([int(total), int(pixels[0] + 100), (pixels[:2] + 100).tolist(), is_bright]))
tf.set_random_seed(0)
"""


def test_small_integers_do_not_wrap_around():
    before = printed_before("small_integers", "tf115-ray085", SMALL_INTEGERS)
    assert run("latest", migrate(SMALL_INTEGERS), warm=True).json == before
