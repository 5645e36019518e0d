"""`migrate --vendor`: the result runs where tfshim is not installed."""

import json
import shutil

import pytest

from tests.support import CASES, assert_close, cli, run, write_files

GRAPH = """
    import tensorflow as tf

    x = tf.placeholder(tf.float32, [None, 2])
    y = tf.layers.dense(x, 1, kernel_initializer=tf.ones_initializer())
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        print(sess.run(y, {x: [[1, 2]]}).tolist())
    """
NOT_INSTALLED = {"PYTHONPATH": ""}


def contents(folder):
    files = (file for file in folder.rglob("*") if not {".tfshim", "__pycache__"} & set(file.parts))
    return {file.relative_to(folder).as_posix(): file.is_file() and file.read_bytes() for file in files}


@pytest.fixture
def project(tmp_path):
    return write_files(tmp_path, {"top.py": GRAPH, "tools/deep.py": GRAPH})


def test_the_copy_serves_every_folder_is_refreshed_and_can_be_undone(project):
    original = contents(project)
    assert cli("migrate", "--vendor", "--diff", project).returncode == 0 and contents(project) == original
    done = cli("migrate", "--vendor", project)
    assert done.returncode == 0 and "tfshim itself" not in done.stdout
    vendored = contents(project)
    assert "sys.path" not in (project / "top.py").read_text()
    assert not {"_tfshim/cli", "_tfshim/eager/rllib", "_tfshim/patches/rllib"} & set(vendored)
    ran = run("latest", project, cwd=project, script="tools/deep.py", env=NOT_INSTALLED)
    assert ran.json == [[3.0]]

    assert cli("check", project, project / "_tfshim" / "__init__.py").returncode == 0
    assert cli("migrate", project).returncode == 0 and contents(project) == vendored

    hook = project / "_tfshim" / "patches" / "hook.py"
    hook.write_text("# from an older tfshim\n")
    assert "was edited since" in cli("undo", project).stderr
    assert cli("migrate", project).returncode == 0 and contents(project) == vendored
    assert cli("undo", project).returncode == 0 and hook.read_text() == "# from an older tfshim\n"

    hook.write_bytes(vendored["_tfshim/patches/hook.py"])
    assert cli("undo", project).returncode == 0
    assert contents(project) == original and not (project / "_tfshim").exists()


def test_the_copy_works_on_an_old_machine(project):
    cli("migrate", "--vendor", "--ray", "1.13", project)
    assert run("tf115-ray113", project, cwd=project, script="top.py", env=NOT_INSTALLED).json == [[3.0]]


def test_code_that_was_migrated_before_and_after_joins_the_copy(project):
    cli("migrate", project / "top.py")
    cli("migrate", "--vendor", project / "top.py")
    cli("migrate", project)
    for name in ("top.py", "tools/deep.py"):
        text = (project / name).read_text()
        assert " _tfshim" in text and " tfshim" not in text
    assert list(project.rglob("_tfshim")) == [project / "_tfshim"]


def test_a_folder_of_that_name_is_not_overwritten(project):
    write_files(project, {"_tfshim/__init__.py": "MINE = 1\n"})
    before = contents(project)
    done = cli("migrate", "--vendor", project)
    assert (done.returncode, contents(project)) == (2, before) and "is not a copy" in done.stderr


def test_a_stage_can_delete_nothing_but_a_copy(project):
    cli("migrate", "--vendor", project)
    file = next(project.glob(".tfshim/stages/*/stage.json"))
    stage = json.loads(file.read_text())
    file.write_text(json.dumps({**stage, "files": [], "created": stage["files"]}))
    assert "is no file that tfshim makes" in cli("undo", project).stderr and (project / "top.py").exists()


def test_rays_workers_use_the_copy(tmp_path):
    project = shutil.copytree(CASES / "keras_model_on_workers", tmp_path / "project")
    assert cli("migrate", "--vendor", project).returncode == 0
    expected = json.loads((project / "case.json").read_text())["expected"]
    assert_close(run("latest", project, cwd=project, ray=True, env=NOT_INSTALLED).json, expected)
