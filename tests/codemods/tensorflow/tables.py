"""Derives tfshim/tables/tensorflow_api.json from the installed stacks.

To write it again: python -m tests.codemods.tensorflow.tables
"""

import json
from collections import defaultdict
from pathlib import Path

V1 = "compat.v1."
SURVEY = Path(__file__).with_name("survey.py").read_text()
KERAS_2 = "import os; os.environ['TF_USE_LEGACY_KERAS'] = '1'\n"
# These parts of the root package are Keras under another name.
KERAS_ALIASES = ("keras", "losses", "metrics", "optimizers", "initializers")


def surveys():
    """The names of TensorFlow 1.15, 2.9, 2.15, and the newest with Keras 2 and with Keras 3."""
    from tests.support import run

    stacks = [
        ("tf115-ray113", ""),
        ("tf29-ray113", ""),
        ("tf215-ray29", ""),
        ("latest", KERAS_2),
        ("latest", ""),
    ]
    return [run(stack, prelude + SURVEY).json for stack, prelude in stacks]


def outermost(names):
    return sorted(name for name in names if name.rpartition(".")[0] not in names)


def module_members(*stacks):
    members = defaultdict(set)
    for stack in stacks:
        for name in stack:
            if not name.startswith(V1 + "keras."):
                package, _, member = name.rpartition(".")
                members[package].add(member)
    return {package: " ".join(sorted(names)) for package, names in sorted(members.items())}


def aliases(old, *stacks):
    """For a function that left the root package, the other name of it that stayed."""
    by_identity = defaultdict(list)
    for name, (_, identity, _) in old.items():
        stayed = all(name in stack and V1 + name in stack for stack in stacks)
        if identity and stayed and name.split(".")[0] not in KERAS_ALIASES:
            by_identity[identity].append(name)
    found = {}
    for name, (_, identity, _) in old.items():
        if name not in stacks[0] and all(V1 + name in stack for stack in stacks):
            same = [
                other
                for other in by_identity[identity]
                if stacks[0][V1 + name][1] == stacks[0][V1 + other][1]
            ]
            if same and not name.startswith("keras."):
                found[name] = min(same, key=lambda other: ("experimental" in other, len(other), other))
    return dict(sorted(found.items()))


def changed(old, *stacks):
    """For a name that both versions have, but for different things, the parameters of each."""
    return {
        name: [" ".join(old[name][2]), " ".join(stacks[0][name][2])]
        for name in sorted(old)
        if not name.startswith("keras.")
        and all(name in stack and V1 + name in stack for stack in stacks)
        and not stacks[0][name][0]
        and stacks[0][name][1] != stacks[0][V1 + name][1]
    }


def derive(old, tf29, tf215, keras2, keras3):
    # Only 2.9 tells which things are the same: later versions wrap some functions of the root package.
    keras_names = {name for name in keras2 if name.split(".")[0] in KERAS_ALIASES}
    return {
        "version": 1,
        "members": module_members(tf29, tf215, keras2, keras3),
        "removed": outermost(
            {name for name in {*tf29, *tf215} - {*keras2, *keras3} if V1 + "keras." not in name}
        ),
        "keras2_only": outermost(keras_names - set(keras3)),
        "aliases": aliases(old, tf29, tf215, keras2),
        "changed": changed(old, tf29, tf215, keras2),
    }


if __name__ == "__main__":
    from tfshim.tables import tensorflow_api as api

    api.TABLE.write_text(json.dumps(derive(*surveys()), indent=1) + "\n")
