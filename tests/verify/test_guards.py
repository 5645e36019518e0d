"""`tfshim verify` changes nothing under the project, however the program writes."""

import os
import subprocess
import sys

import pytest

from tests.support import write_files
from tfshim.verify import guards, sides

WRITES = """
import os, subprocess
import numpy as np
import tensorflow as tf

np.save("weights.npy", np.zeros(1))
for name in ("large.bin", "linked/note.txt", "file_link", "dangling", "data/0", PROJECT + "/main.py"):
    with tf.io.gfile.GFile(name, "w") as file:
        file.write("by C++")
subprocess.check_call("echo child > linked/deeper/note.txt && rm -r data/* " + PROJECT + "/*.bin", shell=True)
assert open("linked/note.txt").read() == "by C++" and os.path.getsize("data/../weights.npy") > 0
tf.Session().run(tf.ones(2))
"""


def snapshot(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


@pytest.fixture
def home(tmp_path):
    """A project with large files, a folder of many, and links that lead out of it."""
    files = {f"project/data/{number}": "row" for number in range(600)}
    files.update(dict.fromkeys(["outside/note.txt", "further/note.txt", "alone/file"], "kept"))
    write_files(tmp_path / "home", files)
    home = tmp_path / "home"
    for name in ("project/weights.npy", "project/large.bin", "outside/large.bin"):
        (home / name).write_bytes(bytes(12 << 20))
    links = {"project/linked": "outside", "outside/deeper": "further", "project/file_link": "alone/file"}
    for link, target in {**links, "project/dangling": "alone/absent", "project/itself": "project"}.items():
        (home / link).symlink_to(home / target)
    return home


def test_no_write_reaches_the_users_files(home, verify):
    (home / "project/main.py").write_text(f"PROJECT = {str(home / 'project')!r}" + WRITES)
    before = snapshot(home)
    report = verify(home / "project", "tf115-ray113", "tf115-ray085", "main.py", "--before", ".")
    assert snapshot(home) == before
    assert report["status"] == "same" or "denied" in report["notes"][0], report["notes"]


@pytest.mark.parametrize("kind", [guards.OVERLAY, guards.LANDLOCK, guards.SEATBELT])
def test_each_guard_holds_for_a_child_process(home, tmp_path, kind):
    (survey,) = sides.surveys_of(home / "project", None, tmp_path / "scratch")
    (tmp_path / "scratch").mkdir()
    guard = guards.attempt(kind, survey.reach, tmp_path / "scratch", offline=False)
    if guard is None:
        pytest.skip(f"this system has no {kind}")
    before, own = snapshot(home), tmp_path / "scratch/run/own"
    commands = f"true > large.bin; echo x > new; mv data moved; rm linked/deeper/note.txt; echo x > {own}"
    subprocess.run([*guard.prefix, "/bin/sh", "-c", f"cd {home}/project; {commands}"], capture_output=True)
    assert snapshot(home) == before
    assert own.read_text() == "x\n"


def test_bulk_is_one_link_under_an_overlay_and_copied_without_a_guard(home, tmp_path):
    (survey,) = sides.surveys_of(home / "project", None, tmp_path / "scratch")
    sides.lay_out(survey, tmp_path / "light", guards.Guard(guards.OVERLAY, [sys.executable]))
    assert (tmp_path / "light/data").is_symlink() and (tmp_path / "light/large.bin").is_symlink()
    sides.lay_out(survey, tmp_path / "full", None)
    leading_out = [
        x for x in (tmp_path / "full").rglob("*") if str(home) in os.path.realpath(x) and x.exists()
    ]
    assert leading_out == []
