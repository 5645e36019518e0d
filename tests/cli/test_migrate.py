"""`tfshim migrate` on the file system."""

import os
import stat
import subprocess
import sys

from tests.support import ROOT, cli, write_files

OLD = "import tensorflow as tf\n\ny = tf.log(x)\n"
NEW = OLD.replace("tf.log", "tf.math.log")


def test_the_summary_says_what_changed_what_is_left_and_what_to_install(tmp_path):
    write_files(
        tmp_path, {"a.py": OLD, "b.py": "import tensorflow as tf\ntf.contrib.bayesflow.hmc.kernel()\n"}
    )
    done = cli("migrate", tmp_path)
    assert done.returncode == 1
    assert all(
        each in done.stdout for each in ("Rewrote 2 of 2 files", "Left for you", "b.py:2:1", "pip install")
    )
    assert "# TODO(tfshim): " in (tmp_path / "b.py").read_text()


def test_a_diff_writes_nothing_and_applies_as_a_patch(tmp_path):
    (tmp_path / "a.py").write_text(OLD.rstrip())
    patch = cli("migrate", "--diff", cwd=tmp_path).stdout
    assert os.listdir(tmp_path) == ["a.py"] and (tmp_path / "a.py").read_text() == OLD.rstrip()
    subprocess.run(["git", "apply", "-p0"], input=patch, text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "a.py").read_text() == NEW.rstrip()


def test_stdin_goes_to_stdout(tmp_path):
    assert cli("migrate", "-", stdin=OLD, cwd=tmp_path).stdout == NEW
    assert not os.listdir(tmp_path)


def test_modes_links_and_odd_names_stay(tmp_path):
    names = ["-x [1].py", os.fsdecode(b"caf\xe9.py"), "new\nline.py", "a" * 252 + ".py"]
    write_files(tmp_path, dict.fromkeys([*names, "real/a.py"], OLD))
    (tmp_path / "real/a.py").chmod(0o751)
    (tmp_path / "link.py").symlink_to("real/a.py")
    (tmp_path / "loop").symlink_to(".")
    (tmp_path / "dangling.py").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe.py")
    assert cli("migrate", tmp_path).returncode == 0
    assert all((tmp_path / name).read_text() == NEW for name in [*names, "link.py"])
    assert (tmp_path / "link.py").is_symlink() and stat.S_IMODE(
        (tmp_path / "link.py").stat().st_mode
    ) == 0o751
    assert cli("undo", tmp_path).returncode == 0
    assert all((tmp_path / name).read_text() == OLD for name in [*names, "link.py"])


def test_a_file_that_cannot_be_written_is_named_and_the_rest_is_done(tmp_path):
    write_files(tmp_path, {"a.py": OLD, "b.py": OLD})
    (tmp_path / "a.py").chmod(0o444)
    # Root may write anything, until it gives up that power.
    as_a_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    command = [*as_a_user, sys.executable, "-m", "tfshim.cli", "migrate", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2 and "a.py: left untouched: it cannot be written" in done.stderr
    assert [(tmp_path / name).read_text() for name in ("a.py", "b.py")] == [OLD, NEW]


def test_neither_tensorflow_nor_the_users_code_is_imported(tmp_path):
    trap = "open('imported', 'w')\n"
    write_files(
        tmp_path,
        {"tensorflow.py": trap, "ray.py": trap, "helper.py": trap, "a.py": "import helper, ray\n" + OLD},
    )
    assert cli("migrate", cwd=tmp_path).returncode == 0
    assert not (tmp_path / "imported").exists()
