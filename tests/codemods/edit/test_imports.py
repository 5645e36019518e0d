"""An import that the migration writes comes once, among its kind, under a name that says what it is."""

import ast
from pathlib import Path

import pytest

from codemods.analysis.imports import names_read
from codemods.edit import imports
from codemods.engine import Options, Project, edits, fixing
from tests.support import migrate


def calling(dotted, text):
    """The text with a library's function in place of each `HERE`, or of each `old.HERE`."""
    project = Project(Path("/p"), Options())
    project.add(Path("/p/own.py"), "")
    module = project.add(Path("/p/m.py"), text)
    places = [node for node in module.nodes(ast.Name, ast.Attribute) if module.source(node).endswith("HERE")]
    changes = [edits.replace(node, module.name_for(dotted, node)) for node in places]
    wanted, read_before = module.wanted_imports, names_read(module)
    fixing.make(module, changes)
    fixing.make(module, imports.following(module, wanted, read_before))
    fixing.tidy_imports(module)
    return module.text


@pytest.mark.parametrize(
    "before, after",
    [
        ("HERE()", "from lib.a import f\n\nf()"),
        ("from lib.a import g\nimport ray\nHERE()", "from lib.a import f, g\nimport ray\nf()"),
        ("from lib.a import g  # noqa\nHERE()", "from lib.a import g  # noqa\nfrom lib.a import f\nf()"),
        ("import ray\n\nimport own\nHERE()", "import ray\nfrom lib.a import f\n\nimport own\nf()"),
        ("import ray\nx = 1\nimport zz\nHERE()", "import ray\nfrom lib.a import f\nx = 1\nimport zz\nf()"),
        (
            'import os\nos.environ["A"] = "1"\nHERE()',
            'import os\nos.environ["A"] = "1"\nfrom lib.a import f\nf()',
        ),
        ("import ray\nf = 1\nHERE()", "import ray\nfrom lib.a import f as lib_f\nf = 1\nlib_f()"),
        ("import ray\nimport old as f\nf.HERE()", "import ray\nfrom lib.a import f\nf()"),
        ("import ray\nHERE()\nfrom lib.a import f\nf()", "import ray\nfrom lib.a import f\nf()\nf()"),
        (
            "import ray\ndef g():\n    from lib.a import f\nHERE()",
            "import ray\nfrom lib.a import f\ndef g():\n    from lib.a import f\nf()",
        ),
        (
            "import ray\ndef g():\n    HERE()\n    from lib.a import f",
            "import ray\nfrom lib.a import f as lib_f\ndef g():\n    lib_f()\n    from lib.a import f",
        ),
    ],
)
def test_a_new_import(before, after):
    assert calling("lib.a.f", before + "\n") == after + "\n"


def test_the_standard_library_comes_first():
    assert (
        calling("os.getcwd", "import re\nimport ray\nHERE()\n")
        == "import re\nimport os\nimport ray\nos.getcwd()\n"
    )


def test_imports_that_move_to_one_module_become_one_and_the_users_own_repeats_stay():
    text = migrate("""
        import json
        import json
        from ray.rllib.agents.registry import get_agent_class
        from ray.tune.registry import register_env

        print(get_agent_class("PPO"), register_env, json)
        """).text
    assert text.count("import json") == 2
    assert [line for line in text.split("\n") if "registry" in line] == [
        "from ray.tune.registry import get_trainable_cls, register_env"
    ]
