"""Files as people save them give the same result as clean ones, and keep their bytes outside the edit."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codemods.engine import Options, migration

BEFORE = """\
import tensorflow as tf


def f(x):
    # café
    try:
        y = tf.log(x)
    except ValueError :
        y = 'é', tf.nn.dropout(x,
                               0.75)
    return y
"""


def outcome_of(data, name="m.py"):
    return migration.migrate({Path("/p", name): data}, Options(debug=True))


def migrated(data, name="m.py"):
    outcome = outcome_of(data, name)
    assert not outcome.refused
    return outcome.changes[0].after


@pytest.fixture(scope="module")
def after():
    text = migrated(BEFORE.encode()).decode()
    assert "tf.math.log(x)" in text and "rate=" in text and "except ValueError :" in text
    return text


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: ("# -*- coding: latin-1 -*-\n" + text).encode("latin-1"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "form feed": lambda text: text.replace("\ndef", "\x0c\n\x0cdef").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "line separator in a string": lambda text: text.replace("'é'", "'\u2028\x85\x1c'").encode(),
    "match": lambda text: (text + "match f:\n    case [a, *b] if (c := a):\n        pass\n").encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_however_it_was_saved(save, after):
    assert migrated(save(BEFORE)) == save(after)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(ends=st.lists(st.sampled_from(["\n", "\r\n"]), min_size=11, max_size=11))
def test_each_line_keeps_its_own_line_end(ends, after):
    def save(text):
        return "".join(map("".join, zip(text.split("\n"), ends))).encode()

    assert migrated(save(BEFORE)) == save(after)


@pytest.mark.parametrize(
    "data, reason",
    [
        (b"import tensorflow\nprint 'x'\n", "Python 2"),
        (b"try: pass\nexcept A, e: pass\n", "Python 2"),
        (b"def f(:\n", "line 1 does not parse"),
        (b"x = '\xe9'\n", "not valid utf-8"),
        (b"x = 1\0\n", "does not parse"),
        ("x = 1\n".encode("utf-16"), "UTF-16"),
        (b"import tensorflow as tf\nx = " + b" + ".join([b"tf.log(1.0)"] * 10_000), "nested"),
        (b"import tensorflow as tf\nx = " + b" + ".join([b"tf.log(1.0)"] * 600), "nested"),
        (b"#" * 5 * 2**20, "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_the_rest_still_runs(data, reason):
    outcome = migration.migrate({Path("/p/bad.py"): data, Path("/p/good.py"): BEFORE.encode()}, Options())
    assert reason in outcome.refused[Path("/p/bad.py")]
    assert [change.path.name for change in outcome.changes] == ["good.py"]


def test_a_long_sum_is_rewritten():
    terms = " + ".join(["x"] * 350)
    assert b"rate=" in migrated(
        f"import tensorflow as tf\ny = tf.log(tf.nn.dropout({terms}, 0.5))\n".encode()
    )


def notebook(cells):
    code = {"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": [{"text": ["tf.log(é)\n"]}]}
    cells = [{"cell_type": "markdown", "source": ["tf.log"]}, *({**code, "source": each} for each in cells)]
    return {"cells": cells, "metadata": {"x": 1.50}, "nbformat": 4}


@pytest.mark.parametrize("style", [{"indent": 1, "ensure_ascii": False}, {"indent": 4}, {}])
def test_a_notebook_keeps_outputs_metadata_and_magics(style):
    def cells(log):
        return [
            ["%matplotlib inline\n", "import tensorflow as tf\n", "files = !ls \\\n", "  -l"],
            ["%%bash\n", "tf.log(x) | wc"],
            [],
            f"%%time\nfor x in y:\n    !echo {{x}}\n    z = ({log}(x)\n         % 2)\ntf.nn?",
        ]

    def save(log):
        return json.dumps(notebook(cells(log)), **style).replace("1.5", "1.50").encode()

    assert migrated(save("tf.log"), "n.ipynb") == save("tf.math.log")


def test_a_finding_in_a_notebook_names_its_cell():
    data = json.dumps(notebook([["import tensorflow as tf"], ["x = 1\n", "tf.log(x)"]])).encode()
    assert {finding.cell for finding in outcome_of(data, "n.ipynb").findings} == {(3, 2)}


@pytest.mark.parametrize("data", [b"{", b"[]", b'{"worksheets": []}', b'{"cells": [1]}', b""])
def test_a_broken_notebook_is_refused(data):
    assert "not a notebook" in outcome_of(data, "n.ipynb").refused[Path("/p/n.ipynb")]


def test_the_case_of_an_extension_does_not_matter():
    data = json.dumps(notebook([["import tensorflow as tf\n", "tf.log(x)"]])).encode()
    assert b"tf.math.log(x)" in outcome_of(data, "N.IPYNB").changes[0].after


@pytest.mark.parametrize(
    "newer",
    [
        "type Pair[T] = tuple[T, T]\ntype Größe = int",
        "def first[T: (int, str), *Ts](items: list[T]) -> T:\n    return items[0]",
        "class Box[\n    T,\n    Ü = int,\n](list):\n    '''class Not[T]'''",
        'print(f"{{ {names["a"]} {"\\n".join(names)!r:>{width}}", f\'{names[\'é\']}\')',
        'greeting = t"{name}"',
    ],
)
def test_syntax_newer_than_this_python(newer):
    code = "import tensorflow as tf\n{}\ny = tf.{}(x)\n"
    (change,) = outcome_of(code.format(newer, "log").encode(), "a.py").changes
    assert change.after.decode() == code.format(newer, "math.log")
