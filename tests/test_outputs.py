"""No rewrite changes unseen. After a change that is meant, run `python -m tests.support.outputs`."""

import pytest

from tests.support import outputs

PROGRAMS = outputs.programs()


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_output_is_the_stored_one(name):
    assert outputs.output_of(PROGRAMS[name]) == (outputs.FOLDER / f"{name}.diff").read_text()
