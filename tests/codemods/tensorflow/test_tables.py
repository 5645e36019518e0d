"""The tables of names, against the installed stacks."""

import json

import pytest

from codemods.rules.keras.imports import RENAMES
from codemods.rules.numpy import aliases as numpy_aliases
from codemods.rules.tensorflow import api, graph_only
from codemods.rules.tensorflow.modernise import renames, signatures
from codemods.rules.tensorflow.normalise.successors import SUCCESSORS
from tests.codemods.tensorflow import tables
from tests.support import run


@pytest.fixture(scope="module")
def surveys():
    return tables.surveys()


def test_the_table_is_what_the_stacks_have(surveys):
    assert json.loads(api.TABLE.read_text()) == tables.derive(*surveys)


def test_every_name_that_is_written_is_on_every_target(surveys):
    written = {
        *(name for name, _ in renames.SUCCESSORS.values()),
        *json.loads(api.TABLE.read_text())["aliases"].values(),
        *(api.V1 + name for name in SUCCESSORS.values()),
    }
    for stack in surveys[1:4]:
        assert written - set(stack) == set()
    for stack in surveys:
        assert set(RENAMES.values()) - set(stack) == set()


def test_the_graph_only_names_are_real(surveys):
    names = {name for name in graph_only.REASONS if not name.startswith("keras.")}
    assert names - set(surveys[0]) == set()


def test_functions_of_the_same_meaning_keep_their_parameters(surveys):
    for name in signatures.SAME_MEANING.split():
        new = api.parameters(name)[1]
        for stack in surveys[1:]:
            assert stack[name][2][: len(new)] == new, name


def test_renamed_functions_take_the_listed_parameters(surveys):
    for old, (new, spelled) in renames.SUCCESSORS.items():
        pairs = [(each.partition("=")[0], each.rpartition("=")[2]) for each in spelled.split()]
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
