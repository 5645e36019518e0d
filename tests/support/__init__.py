"""What tests share: migrating code, and running it on real TensorFlow and Ray."""

from tests.support.migrating import Migrated, cli, migrate, write_files
from tests.support.stacks import (
    CASES,
    RAY_OF,
    ROOT,
    STACKS,
    Ran,
    assert_close,
    loopback,
    python_of,
    run,
    site_packages,
)

__all__ = [
    "CASES",
    "RAY_OF",
    "ROOT",
    "STACKS",
    "Migrated",
    "Ran",
    "assert_close",
    "cli",
    "loopback",
    "migrate",
    "python_of",
    "run",
    "site_packages",
    "write_files",
]
