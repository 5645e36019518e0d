"""The manual's commands run, its links lead somewhere, and the README shows what migrate really writes."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, migrate, python_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["docs/guide.md", "docs/commands.md"])
def test_the_commands_of_a_page_run_in_order(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = f'tfshim() {{ "{sys.executable}" -m tfshim.cli "$@"; }}\n' + "".join(blocks(page, "sh"))
    pythons = {"OLD_PYTHON": str(python_of("tf115-ray113")), "NEW_PYTHON": str(python_of("latest"))}
    env = {**os.environ, **pythons, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        ["bash", "-ex", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]


def test_the_demo():
    done = subprocess.run([ROOT / "scripts/demo"], capture_output=True, text=True)
    assert done.returncode == 0 and "Rewrote 2 of 2 files" in done.stdout, done.stdout + done.stderr


def test_the_readme_shows_a_real_before_and_after():
    before, after = blocks("README.md", "python")
    assert before in (ROOT / "examples/regression.py").read_text()
    assert after in migrate(ROOT / "examples").files["regression.py"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
