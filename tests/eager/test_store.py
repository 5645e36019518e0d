"""The store by itself: passes over the same variables, and what traced functions promise."""

from pathlib import Path

import pytest

from tests.support import run

PROGRAM = (Path(__file__).parent / "fixtures" / "store_promises.py").read_text()


@pytest.fixture(scope="module", params=["tf115-ray113", "latest"])
def seen(request):
    return run(request.param, PROGRAM, warm=True).json


def test_every_pass_finds_the_variables_of_the_first(seen):
    assert seen["names"] == ["net/layer/w:0", "net/layer_1/w:0", "net/Variable:0"]


def test_an_update_happens_only_where_it_is_asked_for(seen):
    assert seen["updates"] == [0.0, 1.0]


def test_two_steps_in_one_function_both_start_from_the_old_values(seen):
    assert seen["swapped"] == [2.0, 1.0]


def test_two_functions_do_not_repeat_each_others_seeded_samples(seen):
    assert seen["samples"][0] != seen["samples"][1]


def test_a_function_is_traced_once_whatever_the_batch_size(seen):
    assert seen["traces"] == 1


def test_outputs_that_are_built_again_share_a_trace_only_if_they_are_the_same(seen):
    assert seen["rebuilt"] == [6.0, 6.0, 8.0, 6.0]
    assert seen["traces of rebuilt"] == 2


def test_an_average_starts_at_the_value_that_its_variable_was_initialized_to(seen):
    assert seen["averaged"][0] == seen["averaged"][1]


def test_misuse_is_an_error(seen):
    assert seen["errors"] == {
        "made twice": "ValueError",
        "reused before it exists": "ValueError",
        "argument left out": "MissingArgument",
        "unknown argument": "TypeError",
        "keyword of another kind": "TypeError",
        "wrong shape": "ValueError",
        "update made outside a trace": "TypeError",
        "reset of another object's variables": "RuntimeError",
        "variables of two owners": "RuntimeError",
    }
