"""Blocks and traced functions against the graph that they stand for."""

from pathlib import Path

import pytest

from tests.support import assert_close, printed_before, run

PROGRAM = (Path(__file__).parent / "fixtures" / "block_checks.py").read_text()


@pytest.mark.parametrize(
    ("stack", "mode"),
    [("tf115-ray113", "traced"), ("tf29-ray113", "stepwise"), ("latest", "traced"), ("latest", "stepwise")],
)
def test_blocks_have_the_names_and_numbers_of_the_graph(stack, mode):
    in_graph = PROGRAM.replace("sys.argv[1]", "'graph'")
    expected = printed_before("blocks", "tf115-ray113", in_graph, warm=True)
    assert_close(run(stack, PROGRAM, mode, warm=True).json, expected, 2e-3)
