"""What tests share: migrating code, and running it on real TensorFlow and Ray."""

from tests.support.comparing import assert_close
from tests.support.migrating import Migrated, cli, migrate, write_files
from tests.support.recorded import printed_before
from tests.support.stacks import (
    CASES,
    RAY_OF,
    ROOT,
    STACKS,
    Ran,
    loopback,
    python_of,
    run,
    run_stepwise,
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
    "printed_before",
    "python_of",
    "run",
    "run_stepwise",
    "site_packages",
    "write_files",
]
