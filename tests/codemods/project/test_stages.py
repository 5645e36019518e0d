"""Killed at any moment, or on a full disk, each file is old or new, and undo or a second run finishes."""

import errno
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codemods.project.stages import digest
from tests.support import cli, write_files
from tfshim.cli import main

OLD = {f"{name}.py": f"import tensorflow as tf\n{name} = tf.log(1.0)\n" for name in "abc"}
NEW = {name: text.replace("tf.log", "tf.math.log") for name, text in OLD.items()}
WRITES = ("open", "os.mkdir", "os.rename", "os.remove", "os.chmod", "os.rmdir")


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}


def in_a_child(command, folder, fault=None, at=0):
    """Run a command, with a fault at its `at`-th change to the folder. A full disk stays full."""
    child = os.fork()
    if child:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    seen = 0

    def hook(event, arguments):
        nonlocal seen
        writes = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if fault and event in WRITES and writes and str(folder) in str(arguments[0]):
            seen += 1
            if fault == "kill" and seen > at:
                os.kill(os.getpid(), signal.SIGKILL)
            if seen > at and event in ("open", "os.mkdir"):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    code = 70
    try:
        sys.addaudithook(hook)
        code = main([command, str(folder)])
    finally:
        os._exit(code)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    interrupted=st.sampled_from(["migrate", "migrate", "undo"]),
    fault=st.sampled_from(["kill", "full"]),
    at=st.integers(0, 45),
    then=st.sampled_from(["migrate", "undo"]),
)
def test_an_interrupted_run_loses_nothing(interrupted, fault, at, then):
    assert main(["explain", "TF101"]) == 0  # loads the rules once, for every child
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_files(Path(scratch), OLD)
        if interrupted == "undo":
            assert in_a_child("migrate", folder) == 0
        assert in_a_child(interrupted, folder, fault, at) in (0, 2, -signal.SIGKILL)
        assert all(contents(folder)[name] in (OLD[name], NEW[name]) for name in OLD)
        if then == "migrate":
            assert in_a_child("migrate", folder) == 0
            assert contents(folder) == NEW
        in_a_child("undo", folder)
        assert contents(folder) == OLD


def test_undo_takes_back_one_stage_at_a_time(tmp_path):
    write_files(tmp_path / "src", {"a.py": OLD["a.py"]})
    cli("migrate", "src", cwd=tmp_path)
    write_files(tmp_path / "src", {"b.py": OLD["b.py"]})
    cli("migrate", "src", cwd=tmp_path)
    assert (tmp_path / "src/.tfshim/.gitignore").read_text() == "*\n"
    assert cli("undo", cwd=tmp_path).returncode == 0
    assert contents(tmp_path / "src") == {"a.py": NEW["a.py"], "b.py": OLD["b.py"]}
    assert cli("undo", "src", cwd=tmp_path).returncode == 0
    assert contents(tmp_path / "src")["a.py"] == OLD["a.py"]
    assert not (tmp_path / "src/.tfshim").exists()
    assert cli("undo", cwd=tmp_path).returncode == 2


def test_undo_refuses_a_file_that_was_edited_since(tmp_path):
    assert in_a_child("migrate", write_files(tmp_path, OLD)) == 0
    (tmp_path / "b.py").write_text("mine\n")
    done = cli("undo", tmp_path)
    assert done.returncode == 2 and "b.py was edited" in done.stderr
    assert contents(tmp_path) == {**NEW, "b.py": "mine\n"}


@pytest.mark.parametrize(
    "old, new, said",
    [
        ('"format": 1', '"format": 2', "newer tfshim"),
        ("{", "", "damaged"),
        ('"a.py"', '"../a.py"', "outside"),
    ],
)
def test_a_stage_that_cannot_be_trusted_is_left_alone(tmp_path, old, new, said):
    assert in_a_child("migrate", write_files(tmp_path, OLD)) == 0
    manifest = tmp_path / ".tfshim/stages/0001/stage.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    done = cli("undo", tmp_path)
    assert done.returncode == 2 and said in done.stderr
    assert contents(tmp_path) == NEW


def test_a_stage_in_format_1_is_undone(tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures" / "stage-format-1", tmp_path / ".tfshim/stages/0001")
    assert in_a_child("undo", write_files(tmp_path, {"a.py": NEW["a.py"]})) == 0
    assert contents(tmp_path) == {"a.py": OLD["a.py"]}


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def suspended_while_writing(folder):
    """The id of a `migrate` that has replaced a.py, and is about to replace b.py."""
    child = os.fork()
    if child:
        assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
        return child

    def hook(event, arguments):
        if event == "os.rename" and Path(arguments[1]).name == "b.py":
            os.kill(os.getpid(), signal.SIGSTOP)

    code = 70
    try:
        sys.addaudithook(hook)
        code = main(["migrate", str(folder)])
    finally:
        os._exit(code)


@pytest.mark.parametrize("command", ["migrate", "undo"])
@pytest.mark.parametrize("first, second", [("src", "src"), ("src", "."), (".", "src")])
def test_a_second_run_gives_way_to_one_that_is_writing(tmp_path, command, first, second):
    folder = write_files(tmp_path / "src", OLD)
    writing = suspended_while_writing(tmp_path / first)
    try:
        assert in_a_child(command, tmp_path / second) == 2
    finally:
        os.kill(writing, signal.SIGCONT)
    assert os.waitpid(writing, 0)[1] == 0 and contents(folder) == NEW
    assert in_a_child("undo", tmp_path) == 0 and contents(folder) == OLD
    assert not list(tmp_path.rglob(".tfshim*"))


@pytest.mark.parametrize("first, second", [("src", "."), (".", "src")])
def test_a_killed_run_leaves_no_lock_and_is_taken_back_from_any_folder(tmp_path, first, second):
    folder = write_files(tmp_path / "src", OLD)
    writing = suspended_while_writing(tmp_path / first)
    os.kill(writing, signal.SIGKILL)
    os.waitpid(writing, 0)
    assert in_a_child("migrate", tmp_path / second) == 0 and contents(folder) == NEW
    assert in_a_child("undo", tmp_path) == 0 and contents(folder) == OLD


def planted_stage(project, path, after, original=b"planted\n"):
    row = {"path": path, "before": digest(original), "after": after}
    stage = {"format": 1, "ray": "2.61", "files": [row]}
    files = {"stage.json": json.dumps(stage), "unfinished": "", f"files/{path}.orig": original.decode()}
    write_files(project / ".tfshim/stages/0001", files)


@pytest.mark.parametrize("command", ["migrate", "undo"])
@pytest.mark.parametrize(
    "link, target",
    [
        ("", "."),
        (".gitignore", "mine"),
        ("lock", "mine"),
        ("stages", "."),
        ("stages/0001/unfinished", "new"),
        ("stages/0002", "0001"),
    ],
)
def test_no_link_in_a_cloned_folder_is_followed(tmp_path, command, link, target):
    project = write_files(tmp_path / "project", {**OLD, "done.py": "x = 1\n"})
    outside = write_files(tmp_path / "outside", {"mine": "mine", "0001/mine": "mine"})
    planted_stage(project, "done.py", digest(b"x = 1\n"))
    path = project / ".tfshim" / link
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    path.symlink_to(outside / target)
    before = everything_in(tmp_path)
    assert in_a_child(command, project) == 2
    assert everything_in(tmp_path) == before


@pytest.mark.parametrize("command", ["migrate", "undo"])
@pytest.mark.parametrize(
    "path, after",
    [
        ("new.py", None),
        (".git/hook", None),
        (".git/config", digest(b"[core]\n")),
        ("git/config", digest(b"[core]\n")),
    ],
)
def test_a_cloned_stage_makes_no_file_and_leaves_git_alone(tmp_path, command, path, after):
    write_files(tmp_path, {**OLD, ".git/config": "[core]\n", ".tfshim/.gitignore": "*\n"})
    (tmp_path / "git").symlink_to(".git")
    planted_stage(tmp_path, path, after)
    before = everything_in(tmp_path)
    assert in_a_child(command, tmp_path) == 2
    assert everything_in(tmp_path) == before


def test_an_unfinished_stage_from_elsewhere_is_taken_back_only_when_asked(tmp_path):
    write_files(tmp_path, {"a.py": NEW["a.py"]})
    planted_stage(tmp_path, "a.py", digest(NEW["a.py"].encode()), OLD["a.py"].encode())
    done = cli("migrate", tmp_path)
    assert done.returncode == 2 and "tfshim undo" in done.stderr
    assert contents(tmp_path) == {"a.py": NEW["a.py"]}
    assert in_a_child("undo", tmp_path) == 0 and contents(tmp_path) == {"a.py": OLD["a.py"]}
