import ast
from collections.abc import Iterator

from codemods.analysis.memo import once_per_project_text
from codemods.analysis.tensorflow_uses import Use
from codemods.engine import Finding, Mode, Module, Phase, Project, rule
from codemods.rules.tensorflow.forms import Form, made_plain, translates

_DATASETS = "data.Dataset data.TFRecordDataset data.TextLineDataset data.FixedLengthRecordDataset"
# What TF1's datasets, checkpoints and tables have, and TF2's lack.
_TF1_MEMBERS = (
    *("make_one_shot_iterator", "make_initializable_iterator", "from_sparse_tensor_slices", "initializer"),
    *("output_types", "output_shapes", "output_classes"),
    *("map_with_legacy_function", "filter_with_legacy_function"),
)

EXAMPLE = """\
import tensorflow as tf

tf.enable_eager_execution()
result = list(tf.compat.v1.data.Dataset.from_tensor_slices([1, 2, 3]).batch(2))
"""


@rule("TF207", Phase.MODERNISE, needles=("Dataset", "Checkpoint", "lookup"), mode=Mode.EAGER, example=EXAMPLE)
def same_classes(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Use TF2's datasets, checkpoints and lookup tables, unless the program uses what only TF1's have."""
    yield from made_plain(module, _if_members_remain, "the program needs nothing of TF1's {old}")


@translates(f"{_DATASETS} data.experimental.CsvDataset train.Checkpoint lookup.StaticHashTable")
def _if_members_remain(module: Module, _use: Use, name: str) -> Form | None:
    return None if module in _beside_tf1_members(module.project) else Form(name)


@once_per_project_text
def _beside_tf1_members(project: Project) -> set[Module]:
    """By the present text, since a lift takes iterators and initializers away."""
    return set(project.beside(*filter(_uses_tf1_members, project.imports)))


def _uses_tf1_members(module: Module) -> bool:
    if not module.mentions((*_TF1_MEMBERS, "session")):
        return False
    takes_a_session = any(keyword.arg == "session" for keyword in module.nodes(ast.keyword))
    return takes_a_session or any(node.attr in _TF1_MEMBERS for node in module.nodes(ast.Attribute))
