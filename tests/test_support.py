"""The checks that other tests rest on can fail."""

import pytest

from tests.support import assert_close, run_stepwise

NAN = float("nan")


@pytest.mark.parametrize(
    "got, want",
    [
        (0.0, 1e-5),
        ([2e-6, 0.0], [1e-6, 0.0]),
        ({"a": 1.0, "b": 0.0}, {"a": 1.0, "b": 1e-5}),
        (NAN, NAN),
        (1e-5, 0.0),
    ],
)
def test_small_numbers_and_nan_are_compared(got, want):
    with pytest.raises(AssertionError):
        assert_close(got, want)


def test_rounding_beside_larger_numbers_is_no_difference():
    assert_close([[0.50001, 3e-6]], [[0.5, 0.0]])


def test_stepwise_tells_a_recorded_graph_from_a_function():
    program = "import tensorflow as tf\nprint([int(%s())])"
    assert run_stepwise("latest", program % "tf.function(lambda: tf.add(1, 2))", warm=True).json == [3]
    recorded = program % "tf.compat.v1.wrap_function(lambda: tf.add(1, 2), [])"
    assert "to a graph" in run_stepwise("latest", recorded, warm=True, check=False).stderr
