"""Generated graph programs give the same numbers in graph mode on TensorFlow 1.15, and lifted.

For a long run: TFSHIM_SEEDS=1000:1300 pytest tests/codemods/lift/property
With `--junitxml`, the report says which form each program took.
"""

import os
from pathlib import Path

import pytest

from tests.codemods.lift.property.graph_programs import program
from tests.support import RAY_OF, assert_close, migrate, run

SEEDS = range(*map(int, os.environ.get("TFSHIM_SEEDS", "0:21").split(":")))
TARGETS = ("latest", "tf29-ray113")
PROBE = (Path(__file__).parent / "fixtures" / "probe.py").read_text()


def forms_of(migrated):
    return {finding.form for finding in migrated.findings if finding.form}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_lifted_program_gives_the_numbers_and_names_of_its_graph(seed, record_property):
    legacy, target = program(seed), TARGETS[seed % len(TARGETS)]
    migrated = migrate(legacy, ray=RAY_OF[target])
    assert not migrated.left, migrated.left
    assert len(forms_of(migrated)) == 1
    record_property("form", *forms_of(migrated))
    expected = run("tf115-ray113", {"legacy.py": legacy, "probe.py": PROBE}, warm=True).json
    got = run(target, {"legacy.py": migrated.text, "probe.py": PROBE}, warm=True).json
    assert_close(got, expected)


def test_the_generator_reaches_both_forms():
    forms = [forms_of(migrate(program(seed), twice=False)) for seed in range(21)]
    assert {"plain"} in forms
    assert {"store"} in forms
