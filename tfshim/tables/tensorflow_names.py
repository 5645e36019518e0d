"""What we know about TensorFlow's names: one row for each, in tensorflow_names.txt.

A name has no `tensorflow.` and no `compat.v1.` in front, and every Keras is `keras`. A row for a package or
a class holds for all that lies under it, in the columns `role`, `graph`, `lifted` and `advice`. Which names
exist, and with which parameters, is surveyed on the real stacks: see `tensorflow_api`.
"""

import functools
import re
from pathlib import Path
from typing import Any, Dict, NamedTuple, Optional

from tfshim.tables.tensorflow_api import prefixes, short_name

TABLE = Path(__file__).with_name("tensorflow_names.txt")

# Why a name needs graph mode, by the value of its column `graph`.
REASONS = {
    "runs": "it runs a graph",
    "fed": "it is fed by a session",
    "variables": "it makes new variables on each eager call",
    "collections": "collections are empty in eager mode",
    "initializer": "eager variables have no initializer to run",
    "default": "it works on the default graph",
    "summaries": "TF1's summaries are written by a session",
    "queues": "it is an input pipeline of a graph",
    "gradients": "eager code needs a GradientTape",
}


class Row(NamedTuple):
    # What a call of it does in a graph. "op" makes tensors and nothing else, and "host" is plain Python. The
    # others are effect, variable, variables, collection, global_step, placeholder, initializer, session,
    # default_session, set_session, graph, scope, switch, optimizer, schedule, builder, saver, writer, keras,
    # keras_input and keras_function.
    role: str = ""
    # TF1's fails under eager execution, or silently does something else. It is a key of REASONS.
    graph: str = ""
    # It runs eagerly, but is there for a graph, so a lift has to deal with it.
    lifted: bool = False
    # TF2 takes the same call, and gives another result.
    differs: bool = False
    # TF2's computes the same; only its parameters were renamed, moved or dropped.
    same_meaning: bool = False
    # The result has the shape of the arguments, broadcast together.
    elementwise: bool = False
    # It only casts to this type.
    cast: str = ""
    # The public name of the same thing, for one in `contrib`, a private module or an early release.
    public: str = ""
    # TF2's name for it, and the parameters that line up, each with its new name.
    renamed: str = ""
    parameters: Dict[str, str] = {}
    # What takes its place, with the same argument order and defaults; what that needs (see `eager_names`);
    # and the keywords that it refuses, each with its position.
    stand_in: str = ""
    needs: str = ""
    unsupported: Dict[str, str] = {}
    # What to do where TF2 has nothing.
    advice: str = ""


_INHERITED = ("role", "graph", "lifted", "advice")


@functools.lru_cache(maxsize=None)
def rows() -> Dict[str, Row]:
    """Each row as it is written, without what it inherits."""
    table = {}
    for line in TABLE.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            name, _, cells = line.partition(": ")
            table[name] = Row(**dict(map(_cell, cells.split("; "))))
    return table


def _cell(text: str) -> Any:
    """`flag`, `column=value` or `column=old>new,kept`."""
    column, has_value, value = text.partition("=")
    if column in ("parameters", "unsupported"):
        return column, {pair.partition(">")[0]: pair.rpartition(">")[2] for pair in value.split(",")}
    return column, value if has_value else True


@functools.lru_cache(maxsize=None)
def row(name: str) -> Row:
    """The row of a short name, such as `train.Saver`. It is empty if we know nothing."""
    found = rows().get(name, Row())
    if "." not in name:
        return found
    outer = row(prefixes(name)[-2])
    return found._replace(**{key: getattr(found, key) or getattr(outer, key) for key in _INHERITED})


def row_of(dotted: Optional[str]) -> Row:
    """The row of a resolved name, such as `tensorflow.compat.v1.train.Saver`."""
    return row(_name(dotted))


@functools.lru_cache(maxsize=None)
def _name(dotted: Optional[str]) -> str:
    """The `keras` package had its backend in a module of its own, and `tf_keras` is Keras 2."""
    name = short_name(re.sub(r"^tf_keras\b", "keras", dotted or "")) or ""
    return name.replace("keras.backend.tensorflow_backend.", "keras.backend.")


def why_graph_only(dotted: Optional[str]) -> Optional[str]:
    """Why a resolved name does not work under eager execution, if it does not."""
    return REASONS.get(row_of(dotted).graph) if _means_tf1(dotted) else None


def is_graph_only(dotted: Optional[str]) -> bool:
    return why_graph_only(dotted) is not None


def belongs_to_a_graph(dotted: Optional[str]) -> bool:
    """Whether a lift has to deal with a resolved name: it needs a graph, or is there for one."""
    return is_graph_only(dotted) or (row_of(dotted).lifted and _means_tf1(dotted))


def _means_tf1(dotted: Optional[str]) -> bool:
    """TF2 has other things under some of these names, such as `summary.scalar`."""
    name = _name(dotted)
    return dotted == "tensorflow.compat.v1." + name or name.startswith("keras.")
