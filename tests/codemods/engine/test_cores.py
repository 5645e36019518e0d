import os

from codemods.engine import cores
from tests.support import CASES, migrate


def test_forks_give_what_one_process_gives(monkeypatch):
    alone = migrate(CASES, twice=False)
    monkeypatch.setattr(cores, "CHARACTERS_PER_CORE", 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(3), raising=False)
    assert len(alone.findings) > 100
    assert migrate(CASES, twice=False) == alone
