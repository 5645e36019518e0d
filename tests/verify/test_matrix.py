"""A quick part of the matrix: what test_training.py leaves out, since that has only PPO from Ray 0.8.5."""

import tempfile
from pathlib import Path

import pytest

from tests.verify import matrix
from tests.verify.recording import Recording


@pytest.mark.parametrize(
    "source, target, patterns",
    [
        ("tf29-ray113", "tf215-ray29", ["ppo-recurrent", "dqn-agents", "sac-continuous"]),
        pytest.param(
            "tf115-ray085", "latest", ["appo-discrete", "impala-discrete"], marks=pytest.mark.repeat
        ),
    ],
)
def test_cells_train_as_they_did(source, target, patterns):
    cells = matrix.cells_of(source, patterns)
    with tempfile.TemporaryDirectory(prefix="m") as folder:
        report = Recording(matrix.files_of(source, cells), source, Path(folder)).compare(target)
    found = {cell: matrix.problems(report, number) for number, cell in enumerate(cells, 1)}
    assert found == {cell: [] for cell in patterns}
    assert report.status == "same", report.notes
