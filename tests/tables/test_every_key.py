"""Every key of the old Rays' default configs is accounted for, whatever value a program gives it.

A target accepts any key, so the test is whether its source ever reads the key, outside the config classes.
"""

import ast
import functools
from pathlib import Path

import pytest

from tests.support import RAY_OF, printed_before, site_packages
from tfshim.tables import rllib_keys as keys
from tfshim.tables.rllib_plan import Goal, plan

SOURCES = {(0, 8, 5): "tf115-ray085", (1, 13, 0): "tf29-ray113"}
ALGORITHMS = (
    *("PPO", "APPO", "IMPALA", "DQN", "SAC", "MARWIL", "PG", "SimpleQ"),
    *("A2C", "A3C", "DDPG", "TD3", "APEX", "ES", "ARS"),
)
# What the target's config classes call a key.
READ_AS = {
    "custom_eval_function": {"custom_evaluation_function"},
    "num_cpus_for_driver": {"num_cpus_for_local_worker", "num_cpus_for_main_process"},
    "create_env_on_driver": {"create_env_on_local_worker"},
    "input": {"input_"},
}
# The target's own code does not read these, and a helper or a patch does.
RESTORED = {"shuffle_sequences"}


@functools.cache
def old_keys(source):
    script = (Path(__file__).with_name("fixtures") / "old_defaults.py").read_text()
    name = "default_configs_{}_{}".format(*source)
    configs = printed_before(name, SOURCES[source], script, *ALGORITHMS, env={"RLLIB_TEST_NO_TF_IMPORT": 1})
    return {
        algorithm: [
            *config,
            *(f"{section}.{key}" for section in ("model", "multiagent") for key in config[section]),
        ]
        for algorithm, config in configs.items()
    }


@functools.cache
def read_by(stack):
    """The attributes and keys that a stack's RLlib looks up, but for its config classes and their checks."""
    names = set()
    for file in (site_packages(stack) / "ray" / "rllib").rglob("*.py"):
        if {"tests", "examples", "tuned_examples", "benchmarks"} & set(file.parts):
            continue
        body = ast.parse(file.read_bytes()).body
        for part in body:
            for node in () if getattr(part, "name", "").endswith("Config") else ast.walk(part):
                if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                    names.add(node.attr)
                elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
                    names.add(node.slice.value)
                elif isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
                    names.add(node.args[0].value)
                elif isinstance(node, ast.FunctionDef) and node.name == "__init__" and "utils" in file.parts:
                    names.update(  # Buffers and explorations get their section of the config as keywords.
                        parameter.arg for parameter in (*node.args.args, *node.args.kwonlyargs)
                    )
    return names


def fate(key, algorithm, source, stack):
    changes = plan({key: 7}, algorithm, Goal(source, keys.parse_version(RAY_OF[stack])))
    actions = {change.action: change.value for change in changes if change.key == key}
    if actions.keys() & {"problem", "defer", "remove"}:
        return "reported, upgraded at run time, or dropped"
    name = actions.get("move", key).rpartition(".")[2]
    if name in RESTORED:
        return "restored"
    if {name, *READ_AS.get(name, ())} & read_by(stack):
        return "read"
    return "ignored then too" if key.rpartition(".")[2] not in read_by(SOURCES[source]) else None


@pytest.mark.parametrize("stack", ["tf215-ray28", "latest"])
def test_no_key_that_did_something_is_silently_ignored(stack):
    target = keys.parse_version(RAY_OF[stack])
    ignored = {
        key
        for source in SOURCES
        for algorithm, names in old_keys(source).items()
        if keys.parse_version(keys.NEWEST_TARGET[algorithm]) >= target
        for key in names
        if fate(key, algorithm, source, stack) is None
    }
    assert sorted(ignored) == []
