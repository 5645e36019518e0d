"""Layers, cells, losses and distributions against TensorFlow 1.15's own, from the same weights."""

import functools
import re
from pathlib import Path

import pytest

from tests.support import assert_close, run

PROGRAM = Path(__file__).parent / "fixtures" / "library"
NETWORKS = re.findall(r"^@network.*\ndef (\w+)", (PROGRAM / "networks.py").read_text(), re.MULTILINE)
WAYS = [
    ("tf115-ray113", "trace"),
    ("tf115-ray113", "eager"),
    ("tf29-ray113", "function"),
    ("tf215-ray29", "eager"),
    ("latest", "trace"),
]


@functools.cache
def measured(stack, mode):
    return run(stack, PROGRAM, mode, script="main.py", warm=True).json


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(("stack", "mode"), WAYS)
def test_same_names_outputs_gradients_and_updates(stack, mode, network):
    want, got = measured("tf115-ray113", "graph")[network], measured(stack, mode)[network]
    assert "error" not in want, want["error"]
    assert "error" not in got, got["error"]
    assert_close(got, {key: want[key] for key in got}, 1e-3)
