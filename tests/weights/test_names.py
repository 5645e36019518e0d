"""Saved weights find their variables across drifted names, and never by a guess."""

import pytest

from tfshim.weights import names


def pair(saved, variables, **options):
    shapes = [side if isinstance(side, dict) else dict.fromkeys(side, (4, 4)) for side in (saved, variables)]
    return names.pair(*shapes, **options).sources


@pytest.mark.parametrize(
    "saved, variables",
    [
        (["dense_1/kernel", "dense_2/kernel"], ["dense/kernel", "dense_1/kernel"]),
        (["dense_9/kernel", "dense_10/kernel"], ["dense_1/kernel", "dense_2/kernel"]),
        (["q/action/dense/kernel", "q/state/dense_1/kernel"], ["dense_4/kernel", "dense_5/kernel"]),
        (
            ["lstm/kernel", "lstm/recurrent_kernel"],
            ["lstm/lstm_cell_2/kernel:0", "lstm/lstm_cell_2/recurrent_kernel"],
        ),
        (["fc1/weights", "fc2/weights"], ["fc1/kernel", "fc2/kernel"]),
        (["actor/fc/kernel", "critic/fc/kernel"], ["model/actor/fc/kernel", "model/critic/fc/kernel"]),
        (["p0/log_std"], ["log_std"]),
    ],
)
def test_drift(saved, variables):
    assert pair(saved, variables[::-1]) == dict(zip(variables, saved))


@pytest.mark.parametrize(
    "saved, variables",
    [
        (["actor/kernel", "critic/kernel"], ["pi/kernel", "vf/kernel"]),
        (["actor/fc/kernel", "critic/fc/kernel"], ["a/fc/kernel", "b/fc/kernel"]),
    ],
)
def test_equal_shapes_are_never_guessed(saved, variables):
    assert pair(saved, variables) == {}


def test_a_renamed_layer_is_known_by_a_shape_of_its_own():
    saved = {"actor/kernel": (4, 2), "actor/bias": (2,), "critic/kernel": (4, 1), "critic/bias": (1,)}
    variables = {"vf/kernel": (4, 1), "vf/bias": (1,), "pi/kernel": (4, 2), "pi/bias": (2,)}
    assert pair(saved, variables)["pi/bias"] == "actor/bias"
    assert pair(saved, variables, partial=True) == {}


def test_a_part_of_the_weights_needs_its_own_name():
    assert pair(["fc_2/kernel"], ["fc_1/kernel"], partial=True) == {}
    assert pair(["critic/fc/kernel"], ["new/fc/kernel"], partial=True) == {}
    assert pair(["fc_2/kernel"], ["fc_1/kernel", "fc_2/kernel"], partial=True) == {
        "fc_2/kernel": "fc_2/kernel"
    }


def test_repeated_names_are_numbered_as_in_a_graph():
    repeated = ["fc/kernel", "fc/bias", "fc/kernel", "fc/bias", "p/alpha", "p/alpha"]
    assert names.unique(repeated)[2:] == ["fc_1/kernel", "fc_1/bias", "p/alpha", "p/alpha_1"]
