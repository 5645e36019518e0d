import os

import pytest

pytest.register_assert_rewrite("tests.support")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that need no stack")
    parser.addoption("--all", action="store_true", help="also repeat slow tests on each further stack")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("repeat")])
        items[:] = [item for item in items if not item.get_closest_marker("repeat")]


@pytest.fixture(autouse=True, scope="session")
def _cache_of_our_own(tmp_path_factory):
    """So that `check` does not fill the cache of whoever runs the tests."""
    os.environ["TFSHIM_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def tfshim(tmp_path, monkeypatch, capsys):
    """Runs the command in this process and in `tmp_path`, and gives its exit code and output."""
    from tfshim.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.disable", lambda: None)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(*arguments):
        return main(arguments), capsys.readouterr().out

    return run


def pytest_configure(config):
    from tests.support.stacks import QUICK

    if config.getoption("--quick"):
        os.environ[QUICK] = "1"
