"""The RLlib tables, against what the installed stacks really have."""

import ast
import functools
import json
import subprocess
import sys
from pathlib import Path

import pytest

from codemods.rules.rllib import names
from codemods.rules.rllib.moves import MOVES, RENAMES
from codemods.rules.rllib.ray_init import DROPPED, DROPPED_BY_LATEST, RENAMED
from tests.support import RAY_OF, ROOT, run, site_packages
from tfshim.tables import rllib_keys as keys
from tfshim.tables import rllib_tune
from tfshim.tables.rllib_plan import removal, successor

FIXTURES = Path(__file__).with_name("fixtures")
NO_FRAMEWORKS = {"RLLIB_TEST_NO_TF_IMPORT": 1, "RLLIB_TEST_NO_TORCH_IMPORT": 1}
SOURCES = {"0.8.5": "tf115-ray085", "1.13.0": "tf29-ray113"}
RAY_2_STACKS = ["tf215-ray29", "latest"]
ALGORITHMS = ("PPO", "APPO", "IMPALA", "DQN", "SAC", "MARWIL", "PG", "SimpleQ")
# Defaults that changed and are not pinned: the plan itself sets them, or no computed number depends on them.
NOT_PINNED = {
    *("model.lstm_use_prev_action_reward", "vf_clip_param"),
    *("framework", "eager_tracing", "simple_optimizer", "disable_env_checking", "replay_buffer_config.type"),
    *("_disable_execution_plan_api", "_tf_policy_handles_more_than_one_loss", "compress_observations"),
    *("metrics_episode_collection_timeout_s", "max_requests_in_flight_per_env_runner", "evaluation_config"),
}


@functools.cache
def old_defaults(source):
    script = (FIXTURES / "old_defaults.py").read_text()
    return run(SOURCES[source], script, *ALGORITHMS, env=NO_FRAMEWORKS).json


@functools.cache
def defined_in(stack):
    """The public classes and functions of a stack's RLlib and Tune."""
    root = site_packages(stack)
    files = [file for folder in ("rllib", "tune") for file in (root / "ray" / folder).rglob("*.py")]
    return [
        ".".join((*file.relative_to(root).with_suffix("").parts, line.split()[1].split("(")[0].rstrip(":")))
        for file in files
        if "tests" not in file.parts and file.stem != "__init__"
        for line in file.read_text().splitlines()
        if line.startswith(("class ", "def "))
    ]


@functools.cache
def on_target(stack):
    target = RAY_OF[stack]
    configs = [
        (source, name, config)
        for source in SOURCES
        for name, config in old_defaults(source).items()
        if not names.is_gone(name, target)
    ]
    old = {dotted for each in (*SOURCES.values(), "tf215-ray29") for dotted in defined_in(each)}
    old |= {prefix for prefix, _ in MOVES}
    moved = {new for dotted in old if (new := names.current_name(dotted, target)) not in (None, dotted)}
    job = json.dumps({"configs": configs, "names": sorted(moved)})
    files = {"legacy.py": (FIXTURES / "effective.py").read_text(), "job.json": job}
    answer = run(stack, files, env=NO_FRAMEWORKS).json
    return list(zip(configs, answer["configs"], strict=True)), moved, answer["missing"]


def flat(config):
    sections = [
        (key, value)
        for key, value in config.items()
        if key in keys.SECTIONS + ("q_model_config", "policy_model_config")
    ]
    inner = {f"{key}.{name}": each for key, value in sections for name, each in (value or {}).items()}
    return {**{key: value for key, value in config.items() if key not in dict(sections)}, **inner}


@pytest.mark.parametrize("stack", RAY_2_STACKS)
def test_no_key_of_an_old_default_config_is_ignored(stack):
    warned = {
        (source, name): upgraded["warnings"] for (source, name, _), (upgraded, _) in on_target(stack)[0]
    }
    assert {config: said for config, said in warned.items() if said} == {}


@pytest.mark.parametrize("stack", RAY_2_STACKS)
def test_an_empty_config_keeps_the_old_defaults(stack):
    target = keys.parse_version(RAY_OF[stack])
    changed = {}
    for (source, name, old), (_, empty) in on_target(stack)[0]:
        now, old = flat(empty["settings"]), flat(old)
        if name == "PPO":  # Its own key overrode the model's.
            old["model.vf_share_layers"] = old.get("vf_share_layers", old["model.vf_share_layers"])
        for key, value in old.items():
            new = successor(key, name, target)
            in_use = value not in (keys.DEPRECATED, None) and not removal(key, name, target)
            if in_use and new not in NOT_PINNED and (now.get(new, value) or 0) != (value or 0):
                changed[source, name, key] = value, now[new]
    # For SAC, "auto" is the one step that it was.
    assert {key: each for key, each in changed.items() if key[1:] != ("SAC", "rollout_fragment_length")} == {}


@pytest.mark.parametrize("stack", RAY_2_STACKS)
def test_every_successor_can_be_imported(stack):
    _, moved, missing = on_target(stack)
    assert len(moved) > 200
    assert missing == []


@pytest.mark.parametrize("stack", ["tf29-ray113", "tf215-ray28", *RAY_2_STACKS])
def test_the_listing_is_that_of_the_stack(stack):
    listed = run(stack, (ROOT / "scripts" / "list_ray_exports.py").read_text()).stdout
    assert listed == (ROOT / "tfshim" / "tables" / "ray_exports" / f"{RAY_OF[stack]}.txt").read_text()


@pytest.mark.parametrize("stack", ["tf29-ray113", "tf215-ray28", *RAY_2_STACKS])
def test_the_signatures_are_those_of_the_stack(stack):
    command = [sys.executable, ROOT / "scripts" / "list_ray_signatures.py", site_packages(stack)]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert listed == (ROOT / "tfshim" / "tables" / "ray_signatures" / f"{RAY_OF[stack]}.txt").read_text()


def test_each_renamed_class_ends_at_one_that_a_target_has():
    listed = " ".join(
        file.read_text() for file in (ROOT / "tfshim" / "tables" / "ray_exports").iterdir()
    ).split()
    assert {new.format(mode="TF2") for new in RENAMES.values()} <= set(listed)


def keywords_of(stack, *files, function):
    path = next(path for file in files if (path := site_packages(stack) / "ray" / file).exists())
    node = next(each for each in ast.parse(path.read_text()).body if getattr(each, "name", "") == function)
    popped = {
        call.args[0].value
        for call in ast.walk(node)
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "kwargs.pop"
    }
    return popped | {each.arg for each in (*node.args.args, *node.args.kwonlyargs)}


@pytest.mark.parametrize("stack", ["tf29-ray113", *RAY_2_STACKS])
def test_every_old_keyword_of_init_and_run_is_taken_or_known(stack):
    old, new = (
        keywords_of(each, "_private/worker.py", "worker.py", function="init")
        for each in ("tf115-ray085", stack)
    )
    assert set(RENAMED.values()) <= new
    assert old - new - {*RENAMED, *DROPPED, *DROPPED_BY_LATEST} == {"_internal_config", "job_id"}

    target = keys.parse_version(RAY_OF[stack])
    old, new = (keywords_of(each, "tune/tune.py", function="run") for each in ("tf115-ray085", stack))
    gone = {key for key, since in rllib_tune.DROPPED_OPTIONS.items() if target >= since}
    gone |= {key for key, (since, _) in rllib_tune.GONE_OPTIONS.items() if target >= since}
    # Ray 1.13 still lists "loggers", only to raise an error.
    assert old - (new - {"loggers"}) == gone & old
