"""`tfshim check` as a team uses it."""

import json
import os
import pty
import subprocess
import sys

import attr
import pytest
import sarif_om

from tests.support import ROOT, cli, write_files

OLD = "import tensorflow as tf\n\ny = tf.log(x)\n"
CLEAN = "import tensorflow as tf\n\ny = tf.math.log(x)\n"


def findings(folder, *arguments, **options):
    return json.loads(cli("check", "--format", "json", *arguments, cwd=folder, **options).stdout)["findings"]


def test_a_finding_shows_its_line_a_caret_and_the_way_out(tmp_path):
    done = cli("check", cwd=write_files(tmp_path, {"a.py": OLD}))
    assert done.returncode == 1 and "\x1b" not in done.stdout
    assert done.stdout.startswith("a.py:3:5: TF")
    assert "  3 | y = tf.log(x)\n    |     ^^^^^^\n    = `tfshim migrate` fixes this\n" in done.stdout
    assert done.stdout.count("a.py:3:") == 1
    assert [file.name for file in tmp_path.iterdir()] == ["a.py"] and (tmp_path / "a.py").read_text() == OLD


def test_colour_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "tfshim.cli", "check", write_files(tmp_path, {"a.py": OLD})]
    subprocess.run(command, stdout=theirs, env={"PYTHONPATH": str(ROOT), "TERM": "xterm"})
    assert b"\x1b[1m" in os.read(ours, 4096)


def test_exit_codes(tmp_path):
    write_files(tmp_path, {"clean.py": CLEAN, "two.py": "print 'x'\n", "old.py": OLD})
    assert cli("check", "clean.py", cwd=tmp_path).returncode == 0
    assert cli("check", "missing.py", cwd=tmp_path).returncode == 2
    done = cli("check", cwd=tmp_path)
    assert done.returncode == 2 and "two.py" in done.stderr and "old.py:3" in done.stdout


def test_statistics(tmp_path):
    done = cli(
        "check", "--statistics", cwd=write_files(tmp_path, {"a.py": OLD + "z = tf.log(y)\n", "b.py": CLEAN})
    )
    assert (
        "      2        0      0  a.py" in done.stdout and "2 of 2 files need no work by hand" in done.stdout
    )


def follows_the_schema(value, kind):
    """sarif-om's classes are generated from the SARIF 2.1.0 schema."""
    inner = {
        "runs": "Run", "tool": "Tool", "driver": "ToolComponent", "rules": "ReportingDescriptor",
        "results": "Result", "message": "Message", "locations": "Location", "region": "Region",
        "physicalLocation": "PhysicalLocation", "artifactLocation": "ArtifactLocation",
        "invocations": "Invocation", "toolExecutionNotifications": "Notification",
        "shortDescription": "MultiformatMessageString", "help": "MultiformatMessageString",
    }  # fmt: skip
    fields = {f.metadata["schema_property_name"]: f for f in attr.fields(getattr(sarif_om, kind))}
    assert {name for name, f in fields.items() if f.default is attr.NOTHING} <= value.keys() <= fields.keys()
    for key, child in value.items():
        if isinstance(child, (dict, list)):
            for each in child if isinstance(child, list) else [child]:
                follows_the_schema(each, inner[key])


def test_sarif(tmp_path):
    write_files(tmp_path, {"a b.py": OLD, "two.py": "print 'x'\n"})
    log = json.loads(cli("check", "--format", "sarif", cwd=tmp_path).stdout)
    follows_the_schema(log, "SarifLog")
    place = log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"] == {"uri": "a%20b.py"}
    assert place["region"] == {"startLine": 3, "startColumn": 5, "endColumn": 11}


@pytest.mark.parametrize("style", ["text", "github"])
def test_code_and_file_names_stay_text(tmp_path, style):
    write_files(tmp_path, {"::stop,x\n::error::%.py": OLD.replace("x)", "x)  # \x1b[2J \u202e ##[error]")})
    lines = cli("check", "--format", style, cwd=tmp_path).stdout.split("\n")
    assert all(line.isprintable() and "##[" not in line for line in lines)
    commands = [line.partition(",line")[0] for line in lines if line.lstrip().startswith("::")]
    assert commands == ["::warning file=%3A%3Astop%2Cx%0A%3A%3Aerror%3A%3A%25.py"] * (style == "github")


def test_only_new_findings_fail_against_a_baseline(tmp_path):
    write_files(tmp_path, {"src/a.py": OLD, "src/b.py": OLD})
    assert cli("check", "--baseline", "base.json", "--write-baseline", "src", cwd=tmp_path).returncode == 0
    assert cli("check", "src/b.py", "--write-baseline", "base.json", cwd=tmp_path).returncode == 0
    write_files(tmp_path, {"src/a.py": "# moved\n" + OLD.replace("y =", "if x:\n    y =")})
    assert cli("check", "--baseline", "../base.json", cwd=tmp_path / "src").returncode == 0
    write_files(tmp_path, {"src/a.py": OLD + "y = tf.log(x)\n"})
    assert [each["line"] for each in findings(tmp_path, "--baseline", "base.json")] == [4]


def test_a_baseline_holds_a_python_2_file_and_no_other_that_does_not_parse(tmp_path):
    write_files(tmp_path, {"a.py": OLD, "tool.py": "print 'x'\n"})
    written = cli("check", "--write-baseline", "b.json", cwd=tmp_path)
    assert written.returncode == 0 and "fissix" in written.stderr
    write_files(tmp_path, {"tool.py": "import os\nprint os.sep\n"})
    assert cli("check", "--baseline", "b.json", cwd=tmp_path).returncode == 0
    write_files(tmp_path, {"a.py": OLD + "print 'y'\n"})
    done = cli("check", "--baseline", "b.json", cwd=tmp_path)
    assert done.returncode == 2 and "a.py" in done.stderr and "tool.py" not in done.stderr


@pytest.mark.parametrize(
    "table, arguments",
    [
        ('baseline = "x\\n::error::y\\u001b[2J"', []),
        ("", ["--baseline", "x\n::error::y\x1b[2J"]),
        ("", ["--no-such-option\n::error::y\x1b[2J"]),
    ],
)
def test_a_setting_in_an_error_stays_text(tmp_path, table, arguments):
    write_files(tmp_path, {"pyproject.toml": f"[tool.tfshim]\n{table}\n"})
    done = cli("check", *arguments, cwd=tmp_path)
    assert done.returncode == 2 and "\\x1b[2J" in done.stderr
    assert "\x1b" not in done.stderr and "::error::" not in done.stderr


def test_a_baseline_in_format_1_is_read(tmp_path):
    row = {"file": "a.py", "rule": "TF201", "code": "y=tf.log(x)", "count": 1}
    write_files(tmp_path, {"a.py": OLD, "b.json": json.dumps({"format": 1, "findings": [row]})})
    assert cli("check", "--baseline", "b.json", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("text", ["[]", "mine", '{"format": 2, "findings": []}'])
def test_a_file_that_is_no_baseline_is_not_overwritten(tmp_path, text):
    done = cli(
        "check", "--write-baseline", "b.json", cwd=write_files(tmp_path, {"a.py": OLD, "b.json": text})
    )
    assert done.returncode == 2 and "b.json" in done.stderr and (tmp_path / "b.json").read_text() == text


def test_an_ignore_comment_holds_for_migrate_too(tmp_path):
    code = OLD.replace("x)", f"x)  # tfshim: ignore[{findings(tmp_path, '-', stdin=OLD)[0]['rule']}]")
    assert cli("check", cwd=write_files(tmp_path, {"a.py": code})).returncode == 0
    assert cli("migrate", cwd=tmp_path).returncode == 0
    assert (tmp_path / "a.py").read_text() == code


@pytest.mark.parametrize(
    "table, arguments, said",
    [
        ("exlude = []", [], "did you mean exclude?"),
        ('ignore = ["TF2O1"]', [], "did you mean TF2"),
        ("ray = 2.9", [], "must be a string"),
        ("ray = ", [], "cannot be read"),
        ("", ["--select", "dropout-rat"], "did you mean dropout"),
        ("", ["--ray", "2.5"], "1.13, 2.8, 2.9, 2.61"),
        ("", ["--from-ray", "2.9", "--ray", "1.13"], "moved back"),
    ],
)
def test_a_bad_setting_is_an_error(tmp_path, table, arguments, said):
    done = cli(
        "check", *arguments, cwd=write_files(tmp_path, {"pyproject.toml": f"[tool.tfshim]\n{table}\n"})
    )
    assert done.returncode == 2 and said in done.stderr


def test_what_is_skipped(tmp_path):
    names = ["a.py", "env/lib/b.py", "build/c.py", "sub/d.py", "sub/keep.py", "vendor/e.py", "old/f.py"]
    write_files(tmp_path, {**dict.fromkeys(names, OLD), "env/pyvenv.cfg": "x", ".gitignore": "build/\n"})
    write_files(tmp_path, {"sub/.gitignore": "*.py\n!keep.py\n"})
    (tmp_path / "pyproject.toml").write_bytes(b'\xef\xbb\xbf[tool.tfshim]\r\nexclude = ["vendor"]\r\n')
    assert [each["path"] for each in findings(tmp_path, "--exclude", "old")] == ["a.py", "sub/keep.py"]
    assert [each["path"] for each in findings(tmp_path, "build/c.py")] == ["build/c.py"]
