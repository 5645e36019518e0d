"""TensorFlow 2's names and keywords on TensorFlow 1.15, against TensorFlow 2.9 itself."""

import functools
from pathlib import Path

from tests.support import ROOT, assert_close, run

PROGRAM = Path(__file__).parent / "fixtures" / "backfills"


@functools.cache
def probed(stack):
    return run(stack, PROGRAM, script="probes.py", warm=True).json


def test_the_same_calls_give_the_same_results():
    want, got = probed("tf29-ray113")["results"], probed("tf115-ray113")["results"]
    assert got.keys() == want.keys()
    faults = []
    for names, wanted in want.items():
        try:
            assert "Traceback" not in str(wanted), f"{names} on TensorFlow 2: {wanted}"
            # Seeded initializers draw other values from the same distribution.
            assert_close(got[names], wanted, 0.02 if "roughly" in str(wanted) else 1e-4, names)
        except AssertionError as error:
            faults.append(str(error))
    assert not faults, "\n".join(faults)


def test_at_least_200_missing_names_are_filled_and_each_is_probed():
    report = probed("tf115-ray113")
    assert len(report["present"]) >= 200
    assert set(report["present"]) <= {name for names in report["results"] for name in names.split()}


def test_the_manual_counts_the_names_and_lists_those_still_missing():
    manual = (ROOT / "docs" / "backfills.md").read_text()
    present = probed("tf115-ray113")["present"]
    missing = {name[len("tf.") :] for name in (PROGRAM / "missing.txt").read_text().split()}
    assert f"{len(present)} of the {len(missing)}" in manual
    assert [name for name in missing - set(present) if f"{name.split('.')[-1]}`" not in manual] == []


def test_existing_names_are_only_wrapped_to_take_more_keywords():
    assert run("tf115-ray085", PROGRAM, script="unchanged.py").json == {
        "rebound": [
            *("function", "keras.regularizers.l1", "keras.regularizers.l2", "map_fn"),
            *("numpy_function", "ones_like", "zeros_like"),
        ],
        "wrap the original": True,
        "doubled": [0, 2],
    }
