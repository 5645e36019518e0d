"""The shim's way into Ray's workers."""

import secrets
from pathlib import Path

import pytest

from tests.support import run

PROGRAM = (Path(__file__).parent / "fixtures" / "running_cluster.py").read_text()


@pytest.mark.parametrize(
    ("stack", "options"),
    [
        ("tf115-ray085", ["--include-webui=false", "--redis-port"]),
        pytest.param("tf115-ray113", ["--include-dashboard=false", "--port"], marks=pytest.mark.repeat),
        ("latest", ["--include-dashboard=false", "--port"]),
    ],
)
def test_the_shim_reaches_the_workers_of_a_running_cluster(stack, options):
    # The newest Ray wants the cluster and its driver to share a token.
    env = {"PYTHONUNBUFFERED": "1", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    got = run(stack, PROGRAM, *options, ray=True, env=env).json
    assert got["actor"] == got["nested"] == [["ray.workers"], True, "rllib.metrics"]
    assert not got["pickle"], "only tasks and actors may depend on tfshim"
    assert got["error"].startswith("ImportError") and "cannot import tfshim" in got["error"]
