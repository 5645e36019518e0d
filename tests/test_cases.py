"""Legacy programs give their true results on real stacks, once migrated or under the shim.

A case is a folder with legacy.py, whose last line of output is JSON, and case.json, which holds the
`expected` line and the stacks on which to `migrate` it, to run it under the `shim`, or as `legacy`.
"""

import ast
import json
import os
import re

import pytest

from tests.support import CASES, RAY_OF, assert_close, migrate, run
from tests.support.migrating import as_files

GRAPH_CALLS = {"Session", "InteractiveSession", "placeholder", "variable_scope", "get_session", "Graph"}
# Runs the program, then looks at how it ran.
WATCHER = """
import glob, json, os, runpy, sys

policy = runpy.run_path("legacy.py", run_name="__main__").get("policy")
assert not hasattr(policy, "learn_on_batch") or type(policy).__name__.endswith("_traced"), "not traced"
logs = os.path.expanduser("~/ray_results/**/result.json")
for log in glob.glob(logs, recursive=True) if "ray" in sys.modules else []:
    with open(log) as lines:
        for line in lines:
            config = json.loads(line)["config"]
            assert config["framework"] in ("tf2", "tfe") and config["eager_tracing"], "a trial was not traced"
import tensorflow as tf

assert tf.executing_eagerly(), "eager execution is off"
if not tf.__version__.startswith("1."):
    from tensorflow.python.client.session import _python_session_create_counter as sessions

    assert not sessions.get_cell().value(), "a session was opened"
"""
# These ask whether training on sampled episodes moved an output by more than 1e-7, which steps that cancel
# by chance would not. Each gets RLlib's seed beside the given setting; Ray 1 takes 0 for none.
SEEDED = {
    "old_model_class": ('"num_workers": 0,', '"seed": 1,'),
    "scoped_rllib_model": ('config["num_workers"] = 0', '; config["seed"] = 1'),
}


def files_of(name):
    files = as_files(CASES / name)
    if name in SEEDED:
        setting, seed = SEEDED[name]
        assert setting in files["legacy.py"]
        files["legacy.py"] = files["legacy.py"].replace(setting, setting + seed)
    return files


def rows(mode):
    specs = {file.parent.name: json.loads(file.read_text()) for file in sorted(CASES.glob("*/case.json"))}
    return [
        pytest.param(name, stack, spec["expected"], id=f"{name}-{stack}")
        for name, spec in specs.items()
        for stack in spec.get(mode, [])
    ]


def starts_ray(files):
    return any(re.search(r"^\s*(import|from) ray\b", text, re.MULTILINE) for text in files.values())


def with_shim(files):
    return {**files, "legacy.py": "import tfshim\n" + files["legacy.py"]}


def graph_calls(text):
    calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    names = {ast.unparse(call.func) for call in calls}
    left = {
        name for name in names if re.match(r"(tf1?|K)\.", name) and name.rpartition(".")[2] in GRAPH_CALLS
    }
    return left | {"feed_dict" for call in calls for keyword in call.keywords if keyword.arg == "feed_dict"}


def run_eagerly(stack, migrated):
    files = with_shim(migrated.files) if stack.startswith("tf115") else migrated.files
    ray = starts_ray(files)
    return run(stack, {**files, "watcher.py": WATCHER}, script="watcher.py", ray=ray).json


@pytest.mark.parametrize("name, stack, expected", rows("migrate"))
def test_migrated(name, stack, expected):
    migrated = migrate(files_of(name), ray=RAY_OF[stack])
    assert not migrated.left
    assert not any(
        graph_calls(text) for file, text in migrated.files.items() if os.path.splitext(file)[1] == ".py"
    )
    assert_close(run_eagerly(stack, migrated), expected)


@pytest.mark.parametrize("name, stack, expected", rows("shim"))
def test_under_the_shim(name, stack, expected):
    files = with_shim(files_of(name))
    assert_close(run(stack, files, ray=starts_ray(files)).json, expected)


def test_migrated_in_stages():
    case = CASES / "keras_model_on_workers"
    migrated = migrate(migrate(case, ray="1.13"), ray="2.61")
    assert not migrated.left
    assert_close(run_eagerly("latest", migrated), json.loads((case / "case.json").read_text())["expected"])
