"""A rule's needles save time, and decide nothing."""

import pytest

from codemods.analysis.bare_code import code_in


@pytest.mark.parametrize(
    "text, code",
    [
        ('"""About."""\nx = 1  # one\n', '""\nx = 1\n'),
        ("def f():  # why\n    '''It's # all.'''\n", 'def f():\n    ""\n'),
        ('x = "# kept"  # "not"\n', 'x = "# kept"\n'),
        ('f(\n    """run: PPO"""\n)\n', 'f(\n    """run: PPO"""\n)\n'),
        ("trainer. save  (path)\n", "trainer.save(path)\n"),
    ],
)
def test_they_are_looked_for_in_the_code_alone(text, code):
    assert code_in(text) == code
