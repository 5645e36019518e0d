"""`# tfshim: ignore` by the user, and `# TODO(tfshim)` by us."""

import pytest

from tests.support import migrate, run

LINES = [
    "import tensorflow as tf",
    "x = tf.placeholder(tf.float32, [])",
    "y = tf.log(x)",
    "with tf.Session() as sess:",
    "    print([float(sess.run(y, {x: 1}))])",
]


def program(line, comment, root="tensorflow"):
    lines = [f"{text}  # tfshim: {comment}" if at == line else text for at, text in enumerate(LINES)]
    return "\n".join(lines).replace("tensorflow", root) + "\n"


@pytest.mark.parametrize(
    "comment", ["ignore[GR]", "ignore[lift-plain]", "ignore[gr101]", "ignore[NP, GR101]"]
)
@pytest.mark.parametrize("line", [1, 2, 3, 4])
def test_a_lift_is_ignored_by_code_prefix_or_name_on_any_line(line, comment):
    result = migrate(program(line, comment))
    assert "Session()" in result.text and "disable_v2_behavior()" in result.text and not result.left


@pytest.mark.parametrize("root", ["tensorflow", "tensorflow.compat.v1"])
@pytest.mark.parametrize("line", [1, 3, 4])
def test_an_ignored_line_is_saved_and_the_program_still_runs(line, root):
    result = migrate(program(line, "ignore", root))
    assert f"{LINES[line]}  # tfshim: ignore\n" in result.text and not result.left
    assert run("latest", result, warm=True).json == [0.0]


def test_ignoring_a_line_that_the_lift_leaves_alone_does_not_stop_it():
    assert "Session" not in migrate("\n".join([*LINES, "print(1)  # tfshim: ignore\n"])).text


@pytest.mark.parametrize("key", ["a\\0b", "a\\x1bb\\x0c", "coding: utf-16", "# tfshim: ignore"])
def test_what_a_todo_quotes_stays_harmless(key):
    result = migrate(f'from ray import tune\ntune.run("PPO", config={{"env": "CartPole-v0", "{key}": 1}})\n')
    assert "TODO(tfshim)" in result.text and result.text.replace("\n", "").isprintable()
    compile(result.text.encode(), "legacy.py", "exec")
    assert len(migrate(result).left) == len(result.left)
