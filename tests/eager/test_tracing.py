"""`traced` against a session, on the oldest and the newest TensorFlow."""

from pathlib import Path

import pytest

from tests.support import run

CHECKS = Path(__file__).parent / "fixtures" / "tracing_checks.py"


@pytest.fixture(scope="module", params=["tf115-ray113", "tf29-ray113", "latest"])
def result(request):
    return run(request.param, CHECKS.read_text(), warm=True).json


def test_it_casts_checks_and_returns_as_a_session_does(result):
    assert result["traced"] == result["session"]
    assert result["traced"][3:] == ["ValueError"] * 3


def test_it_traces_once_whatever_the_batch_size(result):
    assert result["traces"] == 1


def test_missing_unknown_and_repeated_arguments_are_refused(result):
    assert result["misuse"] == ["TypeError"] * 3


def test_a_variable_does_not_share_memory_with_what_was_fed(result):
    assert result["kept"] == 1


def test_functions_under_one_seed_draw_different_numbers(result):
    assert result["draws"] == 4


def test_xla_gives_way_to_many_shapes_and_to_ops_that_it_cannot_compile(result):
    assert result["compiled"] == [4 * rows for rows in range(1, 12)]
    assert result["not_compiled"] == [3, 3]
