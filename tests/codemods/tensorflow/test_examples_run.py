"""Every rule's example, and the programs in fixtures/, give TF 1.15's numbers after migration."""

import functools
from pathlib import Path

import pytest

from codemods.engine import Level
from codemods.engine.rules import all_rules
from tests.codemods.tensorflow.batch import run_all
from tests.support import RAY_OF, assert_close, migrate
from tests.support.commands import overlay

FAMILIES = ("codemods.rules.tensorflow.", "codemods.rules.keras.", "codemods.rules.numpy.")
RULES = [rule for rule in all_rules() if rule.check.__module__.startswith(FAMILIES)]
FIXTURES = {file.stem: file.read_text() for file in sorted(Path(__file__).with_name("fixtures").glob("*.py"))}
REPEATS = [pytest.param(stack, marks=pytest.mark.repeat) for stack in ("tf29-ray113", "tf215-ray29")]
# Their examples show what no target can run.
BLOCKED = ("TF302", "TF307")
PROGRAMS = {**{rule.code: rule.example for rule in RULES if rule.code not in BLOCKED}, **FIXTURES}


@functools.cache
def migrated(name, ray):
    return migrate(PROGRAMS[name], ray=ray, twice=False)


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    env = overlay("tf115-ray113", tmp_path_factory.mktemp("keras"), "keras==2.2.4")
    return run_all("tf115-ray113", PROGRAMS, env=env)


@functools.cache
def after(stack):
    programs = {name: migrated(name, RAY_OF[stack]).text for name in PROGRAMS}
    return run_all(stack, programs, shim=stack.startswith("tf115"))


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.code)
def test_a_rule_fires_on_its_example(rule):
    assert rule.code in migrate(rule.example).codes


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("ray", ["1.13", "2.61"])
def test_a_second_run_changes_nothing(ray, name):
    once = migrated(name, ray)
    assert migrate(once, ray=ray, twice=False).text == once.text


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("stack", ["tf115-ray113", *REPEATS, "latest"])
def test_the_numbers_stay(before, stack, name):
    old, new = before[name], after(stack)[name]
    assert "error" not in old, old["error"]
    assert "error" not in new, f"{migrated(name, RAY_OF[stack]).text}\n{new['error']}"
    assert_close(new["result"], old["result"])
    levels = {finding.level for finding in migrated(name, RAY_OF[stack]).left}
    stays_in_graph = name.startswith("graph_") or name in ("KR104", "TF209", "TF303", "TF304", "TF306")
    assert levels == ({Level.GRAPH} if stays_in_graph else set())
    if not stack.startswith("tf115"):
        assert new["eager"] != stays_in_graph
