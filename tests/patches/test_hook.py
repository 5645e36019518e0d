"""The manners of `import tfshim`, and the registry, on a library that the test writes itself."""

import json
import subprocess
import sys
import textwrap

import pytest

from tests.support import ROOT, STACKS, run
from tfshim.patches import manual, registry

PRELUDE = """
import json, sys, threading, warnings
import tfshim
from tfshim.patches import hook, registry

calls = []

@registry.patch("demo.early", "library", before=True)
def early(module):
    calls.append(["early", hasattr(module, "value")])
    return True

@registry.patch("demo.late", "library")
def late(module):
    calls.append(["late", module.value])
    return True

@registry.patch("demo.needless", "library")
def needless(module):
    return False
"""


@pytest.fixture
def python(tmp_path):
    (tmp_path / "library.py").write_text("import time\ntime.sleep(0.05)\nvalue = 7\n")

    def start(code, *flags, **env):
        return subprocess.run(
            [sys.executable, *flags, "-c", PRELUDE + textwrap.dedent(code)],
            cwd=tmp_path,
            env={"PYTHONPATH": str(ROOT), **env},
            capture_output=True,
            text=True,
            check=True,
        )

    return start


def test_patches_run_once_around_the_import_whatever_the_threads(python):
    done = python("""
        import importlib
        threads = [threading.Thread(target=lambda: (hook.install(), __import__("library"))) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        importlib.reload(tfshim)
        library = importlib.reload(sys.modules["library"])
        finders = [each for each in sys.meta_path if type(each).__module__.startswith("tfshim")]
        print(json.dumps([calls, tfshim.applied(), len(finders), type(library.__loader__).__name__]))
    """)
    calls = [["early", False], ["late", 7]]
    assert json.loads(done.stdout) == [calls, ["demo.early", "demo.late"], 1, "SourceFileLoader"]


@pytest.mark.parametrize(
    ("setting", "left"),
    [
        ("all", []),
        ("demo", []),
        ("demo.early", ["demo.late"]),
        ("other, demo.late", ["demo.early"]),
        ("dem", ["demo.early", "demo.late"]),
        ("0", ["demo.early", "demo.late"]),
    ],
)
def test_the_off_switch(python, setting, left):
    done = python("import library; print(json.dumps(tfshim.applied()))", TFSHIM_DISABLE=setting)
    assert json.loads(done.stdout) == left


@pytest.mark.parametrize("flags", [(), ("-W", "error")])
def test_a_failing_patch_warns_and_the_import_goes_on(python, flags):
    code = """
        registry.patch("demo.broken", "library", before=True)(lambda module: 1 / 0)
        import library
        print(json.dumps(tfshim.applied()))
    """
    done = python(code, *flags)
    assert json.loads(done.stdout) == ["demo.early", "demo.late"]
    assert "demo.broken failed: ZeroDivisionError" in done.stderr


def test_a_patch_waits_for_its_mode(python):
    done = python("""
        registry.patch("demo.eager", "library", mode="tf2")(lambda module: True)
        import library
        before = "demo.eager" in tfshim.applied()
        import tfshim.tf2
        print(json.dumps([before, "demo.eager" in tfshim.applied()]))
    """)
    assert json.loads(done.stdout) == [False, True]


@pytest.mark.parametrize("stack", STACKS)
def test_importing_loads_no_library_and_every_patch_loads_on_every_python(stack):
    program = """
        import sys
        before = set(sys.modules)
        import tfshim, tfshim.tf2, tfshim.keras2
        loaded = sorted(name for name in set(sys.modules) - before if not name.startswith("tfshim"))
        names = sorted({entry.name for entry in tfshim.patches.registry.everything()})
        import json
        libraries = [name for name in ("tensorflow", "ray", "numpy") if name in sys.modules]
        print(json.dumps([loaded, libraries, tfshim.applied(), names]))
    """
    assert run(stack, program).json == [[], [], [], sorted({entry.name for entry in registry.everything()})]


def test_the_page_of_patches_is_current():
    page = (ROOT / "docs" / "patches.md").read_text()
    assert page == manual.render(), "run: python -m tfshim.patches.manual > docs/patches.md"
    assert all(manual.descriptions().values()), "a patch has no docstring"
