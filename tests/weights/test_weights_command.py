"""`tfshim weights`."""

import json
import pickle

import numpy as np
import pytest

from tests.support import cli

KERNEL = np.array([[1.0, 2.0], [3.0, np.nan]], "float32")


def save(path, **policies):
    path.write_bytes(pickle.dumps({"worker": pickle.dumps({"filters": {}, "state": policies})}))
    return path


@pytest.fixture
def checkpoint(tmp_path):
    return save(tmp_path / "checkpoint-1", p0={"p0/dense/kernel": KERNEL}, p1={"p1/\x1b[2J": np.ones(3)})


def test_show(checkpoint):
    text = cli("weights", "show", checkpoint).stdout
    assert "p0/dense/kernel  (2, 2)  float32  2     0.8165  1    3    1 not finite" in text
    assert "\x1b" not in text
    policies = json.loads(cli("weights", "show", checkpoint, "--json", "--policy", "p1").stdout)["policies"]
    assert [(weight["shape"], weight["mean"]) for weight in policies["p1"]["weights"]] == [([3], 1.0)]


def test_export_replaces_nothing_unasked(checkpoint, tmp_path):
    output = tmp_path / "out.npz"
    assert cli("weights", "export", checkpoint, output).returncode == 0
    np.testing.assert_array_equal(np.load(output)["p0/dense/kernel"], KERNEL)
    again = cli("weights", "export", checkpoint, output)
    assert (again.returncode, "--force" in again.stderr) == (2, True)
    assert cli("weights", "diff", checkpoint, output).returncode == 0


def test_diff(checkpoint, tmp_path):
    other = save(tmp_path / "other", p0={"p0/dense_3/kernel": KERNEL + 0.5})
    done = cli("weights", "diff", checkpoint, other, "--json")
    assert done.returncode == 1
    assert [weight["largest"] for weight in json.loads(done.stdout)["weights"]] == [0.5, None]
    assert cli("weights", "diff", checkpoint, other, "--policy", "p0", "--atol", "0.5").returncode == 0
    assert cli("weights", "diff", checkpoint, other, "--atol", "nan").returncode == 2


def test_errors(checkpoint, tmp_path):
    missing, unknown = (
        cli("weights", "show", tmp_path / "no"),
        cli("weights", "show", checkpoint, "--policy", "x"),
    )
    assert (missing.returncode, unknown.returncode) == (2, 2)
    assert "no such file" in missing.stderr
    assert "it has: p0, p1" in unknown.stderr
