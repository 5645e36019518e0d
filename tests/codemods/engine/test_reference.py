import pytest

from codemods.engine.catalogue import entries
from codemods.engine.reference import reference, tried
from tests.support import ROOT


def test_the_rule_reference_is_current():
    assert (ROOT / "docs/rules.md").read_text() == reference(), "run python -m codemods.engine.reference"


@pytest.mark.parametrize("entry", entries(), ids=lambda entry: entry.code)
def test_a_rule_is_documented_and_fires_on_its_example(entry):
    assert entry.summary
    assert not entry.example or entry.code in [finding.code for finding in tried(entry)[1]]
