"""What import-linter cannot say: rules are leaves."""

import ast

from codemods.engine.rules import all_rules
from tests.support import ROOT


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield from [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]


def test_no_file_imports_a_rule():
    rules = {rule.check.__module__ for rule in all_rules()}
    assert rules
    imports = [
        f"{file.relative_to(ROOT)} imports {name}"
        for file in sorted((ROOT / "codemods").rglob("*.py"))
        if file.name != "__init__.py"
        for name in rules.intersection(imported_by(file))
    ]
    assert imports == []
