"""The cache of `check` never gives a stale answer."""

import os
import shutil

import pytest

from tests.support import write_files
from tfshim.cli import analysis

WHERE = "import tensorflow as tf\nfrom base import *\n\ny = tf.nn.dropout(x, 0.9)\nz = ops.log(y)\n"
PROJECT = {"pyproject.toml": "", "src/a.py": WHERE, "base.py": "import math as ops\n"}


@pytest.fixture
def runs(monkeypatch):
    """One item for each time that the rules ran."""
    found, analyse = [], analysis.analyse
    monkeypatch.setattr(analysis, "analyse", lambda *given: found.append(1) or analyse(*given))
    return found


@pytest.mark.parametrize("style", ["text", "json", "markdown"])
def test_a_second_check_says_the_same_without_running_a_rule(tmp_path, tfshim, runs, style):
    write_files(
        tmp_path, {"a.py": "import tensorflow as tf\ntf.contrib.x.y(tf.log(1))\n", "b.py": "print 1\n"}
    )
    assert tfshim("check", "--format", style) == tfshim("check", "--format", style)
    assert len(runs) == 1 and sorted(os.listdir(tmp_path)) == ["a.py", "b.py"]
    tfshim("check", "--no-cache")
    assert len(runs) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"src/a.py": WHERE.replace("ops.log", "tf.log ")},
        {"base.py": "import tensorflow as ops\n"},
        {"src/base/__init__.py": "import tensorflow as ops\n"},
        {"requirements.txt": "tensorflow==1.14\n"},
    ],
)
def test_all_that_an_answer_rests_on_counts(tmp_path, tfshim, change):
    write_files(tmp_path, PROJECT)
    before, times = tfshim("check", "src"), os.stat(tmp_path / "src/a.py")
    write_files(tmp_path, change)
    os.utime(tmp_path / "src/a.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert before != tfshim("check", "src") == tfshim("check", "src", "--no-cache")


def test_a_cache_may_be_damaged_deleted_or_unwritable(tmp_path, tmp_path_factory, tfshim, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TFSHIM_CACHE_DIR", str(folder))
    write_files(tmp_path, {"a.py": "import tensorflow as tf\ntf.log(1)\n"})
    expected = tfshim("check")
    (entry,) = folder.glob("tfshim/*.json")
    for text in ("", "[]", "null", entry.read_text().replace('"line"', '"row"')):
        entry.write_text(text)
        assert tfshim("check") == expected
    shutil.rmtree(folder)
    folder.touch()
    assert tfshim("check") == expected


def test_a_cache_inside_the_project_is_not_used(tmp_path, tfshim, runs, monkeypatch):
    monkeypatch.setenv("TFSHIM_CACHE_DIR", str(tmp_path / ".cache"))
    write_files(tmp_path, PROJECT)
    assert tfshim("check", "src") == tfshim("check", "src")
    assert len(runs) == 2 and not (tmp_path / ".cache").exists()
