"""The tables of names, against the installed stacks."""

import json

import pytest

from codemods.rules.numpy import aliases as numpy_aliases
from codemods.rules.tensorflow.normalise.successors import SUCCESSORS
from tests.codemods.tensorflow import tables
from tests.support import run
from tfshim.tables import tensorflow_api as api
from tfshim.tables import tensorflow_names

ROWS = tensorflow_names.rows()
RENAMED = {name: row for name, row in ROWS.items() if row.renamed}


@pytest.fixture(scope="module")
def surveys():
    return tables.surveys()


def test_the_table_is_what_the_stacks_have(surveys):
    assert json.loads(api.TABLE.read_text()) == tables.derive(*surveys)


def test_every_name_that_is_written_is_on_every_target(surveys):
    written = {
        *(row.renamed for row in RENAMED.values()),
        *json.loads(api.TABLE.read_text())["aliases"].values(),
        *(api.V1 + name for name in SUCCESSORS.values()),
    }
    for stack in surveys[1:4]:
        assert written - set(stack) == set()
    for stack in surveys:
        assert {row.public for row in ROWS.values() if row.public.startswith("keras.")} - set(stack) == set()


def test_the_graph_only_names_are_real(surveys):
    names = {
        name for name, row in ROWS.items() if (row.graph or row.lifted) and not name.startswith("keras.")
    }
    assert names - set(surveys[0]) == set()


def test_each_name_has_one_row():
    assert len(ROWS) == len(tensorflow_names.TABLE.read_text().splitlines()) - 1
    assert {row.graph for row in ROWS.values()} == {"", *tensorflow_names.REASONS}


def test_what_needs_a_graph_is_what_fails_eagerly():
    calls = {
        "add_check_numerics_ops": "()",
        "data.make_one_shot_iterator": "(tf.data.Dataset.range(3)).get_next().numpy()",
        "FIFOQueue": "(1, tf.float32).size().numpy()",
        "get_session_handle": "(tf.ones(1))",
        "import_graph_def": "(graph, return_elements=['ones:0'])[0].numpy()",
        "initializers.global_variables": "().name",
        "keras.backend.gradients": "(2 * v, [v])",
        "keras.backend.learning_phase": "()",
        "make_template": "('t', lambda: tf.compat.v1.get_variable('w', []))().numpy()",
        "ragged.placeholder": "(tf.float32, 1)",
        "saved_model.build_tensor_info": "(tf.ones(1))",
        "saved_model.loader.maybe_saved_model_directory": "('.')",
        "sparse.placeholder": "(tf.float32)",
        "summary.Summary": "()",
        "train.ChiefSessionCreator": "().create_session()",
        "train.get_or_create_global_step": "().numpy()",
        "train.global_step": "(None, tf.Variable(3))",
        "train.maybe_batch_join": "([[tf.ones(1)]], True, 1)",
        "train.write_graph": "(graph, '.', 'graph')",
    }
    program = f"""
        import json
        import tfshim.keras2
        import tensorflow as tf

        v = tf.Variable(1.0)
        graph = tf.function(lambda: tf.ones(1)).get_concrete_function().graph.as_graph_def()
        failing = []
        for name, rest in {calls}.items():
            try:
                eval("tf.compat.v1." + name + rest)
            except Exception:
                failing.append(name)
        print(json.dumps(failing))
    """
    expected = [name for name in calls if tensorflow_names.is_graph_only(f"tensorflow.compat.v1.{name}")]
    assert run("latest", program).json == expected


def test_functions_of_the_same_meaning_keep_their_parameters(surveys):
    for name in (name for name, row in ROWS.items() if row.same_meaning):
        new = api.parameters(name)[1]
        for stack in surveys[1:]:
            assert stack[name][2][: len(new)] == new, name


def test_renamed_functions_take_the_listed_parameters(surveys):
    for old, row in RENAMED.items():
        new, pairs = row.renamed, list(row.parameters.items())
        was, now = surveys[0][old][2], surveys[-1][new][2]
        assert pairs == list(zip(was, now))[: len(pairs)], old


def test_contrib_passed_on_the_same_things():
    program = f"""
        import functools, importlib, json, re
        import tensorflow as tf

        def find(name):
            if name.startswith("python."):
                package, _, last = name.rpartition(".")
                return getattr(importlib.import_module("tensorflow." + package), last)
            return functools.reduce(getattr, name.split("."), tf)

        def label(name):
            thing = find(name)
            return re.sub("V1$|_v1$", "", str(getattr(thing, "__name__", thing)))

        pairs = {[pair for pair in SUCCESSORS.items() if pair[0].startswith(("contrib.", "python."))]}
        print(json.dumps(sorted(old for old, new in pairs if label(old) != label("compat.v1." + new))))
    """

    renamed = ["contrib.eager.Variable", "contrib.eager.defun", "contrib.lookup.HashTable"]
    renamed.append("python.util.nest.is_sequence")
    assert run("tf115-ray113", program).json == renamed


@pytest.mark.parametrize("stack", ["tf115-ray113", "latest"])
def test_numpy_has_the_new_names_for_the_same_things(stack):
    program = f"""
        import builtins, json
        import numpy as np

        new = {{old: getattr(np, name) for old, name in {numpy_aliases.RENAMES}.items()}}
        if np.__version__.startswith("1."):
            new.update({{old: getattr(builtins, name) for old, name in {numpy_aliases.BUILTINS}.items()}})
            sample = np.array([2.5, 0.0, 3.0])
            for old, thing in new.items():
                is_function = callable(thing) and not isinstance(thing, type)
                shown = (lambda each: str(each(sample))) if is_function else str
                assert shown(thing) == shown(getattr(np, old)), old
        print(json.dumps(sorted(new)))
    """
    assert set(run(stack, program).json) >= set(numpy_aliases.RENAMES)
