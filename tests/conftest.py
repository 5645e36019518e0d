import os

import pytest

pytest.register_assert_rewrite("tests.support")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that need no stack")


def pytest_configure(config):
    from tests.support.stacks import QUICK

    if config.getoption("--quick"):
        os.environ[QUICK] = "1"
