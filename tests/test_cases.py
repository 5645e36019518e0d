"""Legacy programs give their true results on real stacks, once migrated or under the shim.

A case is a folder with legacy.py, whose last line of output is JSON, and case.json, which holds the
`expected` line and lists of stacks: where it is eager after `migrate`, where it `runs` after that in
either mode, where it is modern and stays `untouched`, where it needs only the `shim`, and where the
line came from (`legacy`).
"""

import ast
import json
import os
import re
import shutil

import pytest

from tests.support import CASES, RAY_OF, assert_close, migrate, run, run_stepwise
from tests.support.migrating import as_files, options_in

GRAPH_CALLS = {"Session", "InteractiveSession", "placeholder", "variable_scope", "get_session", "Graph"}
# Runs the program, then looks at how it ran.
WATCHER = """
import gc, glob, json, os, runpy, sys

gc.disable()  # so that the policies of a function that has returned are still there
kept = runpy.run_path("legacy.py", run_name="__main__")
if "ray.rllib" in sys.modules:
    lineages = [[cls.__name__ for cls in type(thing).__mro__] for thing in gc.get_objects()]
    in_tensorflow = {"TFPolicy", "eager_policy_cls", "EagerTFPolicyV2"}
    policies = [
        names for names in lineages
        if "Policy" in names and any(name in in_tensorflow or name.endswith("_eager") for name in names)
    ]
    for names in policies:
        assert any(name.endswith("_traced") for name in names), "not traced: " + names[0]
    trials = glob.glob(os.path.expanduser("~/ray_results/**/result.json"), recursive=True)
    trials += glob.glob("**/result.json", recursive=True)
    configs = [json.loads(line)["config"] for log in trials for line in open(log)]
    for config in configs:
        assert config["framework"] in ("tf2", "tfe") and config["eager_tracing"], "a trial was not traced"
    assert policies or configs or os.environ.get("MAKES_NO_POLICY"), "no policy was found"
import tensorflow as tf

assert tf.executing_eagerly(), "eager execution is off"
if not tf.__version__.startswith("1."):
    from tensorflow.python.client.session import _python_session_create_counter as sessions

    assert not sessions.get_cell().value(), "a session was opened"
"""
# These use RLlib's models, environments or actors alone.
MAKE_NO_POLICY = {"keras_tf_op", "named_actor_and_env_bases"}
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


def migrated_for(stack, name):
    return migrate(files_of(name), ray=RAY_OF[stack], **options_in(CASES / name))


@pytest.fixture
def folder(name, tmp_path):
    """A copy of the case, for its data files."""
    return shutil.copytree(CASES / name, tmp_path / "program")


def rows(mode):
    specs = {file.parent.name: json.loads(file.read_text()) for file in sorted(CASES.glob("*/case.json"))}
    found = []
    for turn, (name, spec) in enumerate(specs.items()):
        stacks = spec.get(mode, [])
        for stack in stacks:
            # Ray is slow to start, so its cases take turns at their stacks.
            repeats = stack != stacks[turn % len(stacks)] and starts_ray(files_of(name))
            marks = [pytest.mark.repeat] if repeats else []
            found.append(pytest.param(name, stack, spec["expected"], id=f"{name}-{stack}", marks=marks))
    return found


def starts_ray(files):
    return any(re.search(r"^\s*(import|from) ray\b", text, re.MULTILINE) for text in files.values())


def may_be_warm(files):
    """TensorFlow may be imported beforehand, which is much quicker, unless the program chooses its Keras."""
    return not any("tfshim.keras2" in text for text in files.values())


def with_shim(files):
    return {**files, "legacy.py": "import tfshim\n" + files["legacy.py"]}


def graph_calls(text):
    calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    names = {ast.unparse(call.func) for call in calls}
    left = {
        name for name in names if re.match(r"(tf1?|K)\.", name) and name.rpartition(".")[2] in GRAPH_CALLS
    }
    return left | {"feed_dict" for call in calls for keyword in call.keywords if keyword.arg == "feed_dict"}


def files_for(stack, migrated):
    return with_shim(migrated.files) if stack.startswith("tf115") else migrated.files


def run_eagerly(stack, migrated, folder=None, env=None):
    files = files_for(stack, migrated)
    options = {"ray": starts_ray(files), "warm": may_be_warm(files), "cwd": folder, "env": env}
    return run(stack, {**files, "watcher.py": WATCHER}, script="watcher.py", **options).json


@pytest.mark.parametrize("name, stack, expected", rows("migrate"))
def test_migrated(name, stack, expected, folder):
    migrated = migrated_for(stack, name)
    assert not migrated.left
    assert not any(
        graph_calls(text) for file, text in migrated.files.items() if os.path.splitext(file)[1] == ".py"
    )
    env = {"MAKES_NO_POLICY": 1} if name in MAKE_NO_POLICY else None
    assert_close(run_eagerly(stack, migrated, folder, env), expected)


@pytest.mark.parametrize(
    "name, stack, expected",
    [row for row in rows("migrate") if row.values[1] == "latest" and not starts_ray(files_of(row.values[0]))],
)
def test_stepwise(name, stack, expected, folder):
    files = migrated_for(stack, name).files
    assert_close(run_stepwise(stack, files, cwd=folder, warm=may_be_warm(files)).json, expected)


@pytest.mark.parametrize("name, stack, expected", rows("runs"))
def test_runs_in_either_mode(name, stack, expected, folder):
    files = files_for(stack, migrated_for(stack, name))
    assert_close(run(stack, files, ray=starts_ray(files), cwd=folder).json, expected)


@pytest.mark.parametrize("name, stack, _expected", rows("untouched"))
def test_modern_code_is_untouched(name, stack, _expected):
    migrated = migrated_for(stack, name)
    assert migrated.files == files_of(name)
    assert not migrated.left


@pytest.mark.parametrize("name, stack, expected", rows("shim"))
def test_under_the_shim(name, stack, expected, folder):
    files = with_shim(files_of(name))
    assert_close(run(stack, files, ray=starts_ray(files), cwd=folder).json, expected)


def test_migrated_in_stages():
    case = CASES / "keras_model_on_workers"
    migrated = migrate(migrate(case, ray="1.13"), ray="2.61")
    assert not migrated.left
    assert_close(run_eagerly("latest", migrated), json.loads((case / "case.json").read_text())["expected"])
