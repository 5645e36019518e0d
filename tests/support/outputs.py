"""What `migrate` makes of every case and fixture, stored in tests/outputs so that a change shows as a diff.

python -m tests.support.outputs [PART OF A NAME...]     stores them again; then read `git diff`
"""

import difflib
import sys

from tests.support.migrating import MAIN, ROOT, as_files, migrate, options_in

TESTS = ROOT / "tests"
FOLDER = TESTS / "outputs"


def programs():
    """Each legacy program's folder or file, by name."""
    found = {f"cases/{spec.parent.name}": spec.parent for spec in TESTS.glob("cases/*/case.json")}
    for file in TESTS.glob("codemods/**/fixtures/*"):
        if file.suffix == ".py" or any(file.glob("*.py")):
            parts = file.relative_to(TESTS / "codemods").with_suffix("").parts
            found["/".join(part for part in parts if part != "fixtures")] = file
    return dict(sorted(found.items()))


def files_of(path):
    return as_files(path) if path.is_dir() else {MAIN: path.read_text()}


def output_of(path):
    """The findings, then the changes."""
    before = files_of(path)
    migrated = migrate(before, twice=False, **options_in(path))
    lines = [
        f"{finding.path.name}:{finding.line} {finding.code} {finding.level.value}"
        + (f": {finding.message}" if finding.level.leaves_work else "")
        for finding in migrated.findings
    ]
    for name, text in migrated.files.items():
        old, new = before.get(name, "").splitlines(), text.splitlines()
        lines += difflib.unified_diff(old, new, name, name, n=0, lineterm="")
    return "".join(line + "\n" for line in lines)


def store(wanted):
    current = programs()
    for name, path in current.items():
        if not wanted or any(part in name for part in wanted):
            file = FOLDER / f"{name}.diff"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(output_of(path))
    for file in FOLDER.rglob("*.diff"):
        if file.relative_to(FOLDER).with_suffix("").as_posix() not in current:
            file.unlink()


if __name__ == "__main__":
    store(sys.argv[1:])
