import ast
from collections.abc import Iterator

from codemods.analysis.tensorflow_uses import Use, tf_name, uses
from codemods.analysis.variables import is_private, reads
from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.tensorflow.fallbacks import has_fallback
from codemods.rules.tensorflow.names import respell
from tfshim.tables import tensorflow_api as api
from tfshim.tables.tensorflow_api import V1
from tfshim.tables.tensorflow_names import rows

SUCCESSORS = {
    name: row.public for name, row in rows().items() if row.public and not name.startswith("keras.")
}
_ITERATOR = "contrib.eager.Iterator"
_PACKAGES = {name.rpartition(".")[0] for name in SUCCESSORS if name.startswith("contrib.")}

EXAMPLE = """\
import tensorflow as tf

tfe = tf.contrib.eager
tfe.enable_eager_execution()
rows = tfe.Iterator(tf.data.Dataset.from_tensor_slices([3.0, 4.0]))
result = tfe.Variable(2.0) * rows.next()
"""


@rule("TF105", Phase.NORMALISE, needles=("tensorflow", "tf."), example=EXAMPLE)
def successors(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Use the public name of what `tf.contrib` and the private modules only passed on."""
    for use in uses(module):
        if use.name in _PACKAGES and _has_served(module, use):
            yield Finding(
                use.node, f"TF2 has no tf.{use.name}", [edits.delete(module.statement_of(use.node))]
            )
        elif use.name in SUCCESSORS and not _is_version_probe(module, use):
            name = SUCCESSORS[use.name]
            # `contrib.eager.Variable` was a resource variable, as TF2's is.
            same = name == "Variable" or (api.exists(name) and not api.is_changed(name))
            spelled = name if same else V1 + name
            yield Finding(use.node, f"tf.{use.name} is tf.{spelled}", [respell(module, use, spelled)])
        elif use.name == _ITERATOR:
            yield Finding(use.node, "a dataset is iterable in TF2", [edits.replace(use.node, "iter")])


def _is_version_probe(module: Module, use: Use) -> bool:
    """Whether this is a name from before TensorFlow 1.0, in a `try` that has the newer one ready."""
    return not use.name.startswith(("contrib.", "python.")) and has_fallback(module, use.node)


def _has_served(module: Module, use: Use) -> bool:
    """Whether this is an alias of a package, like `tfe`, all of whose uses are being replaced."""
    statement = module.parent(use.node)
    if not isinstance(statement, ast.Assign) or not is_private(module, statement.targets[0]):
        return False
    members = [tf_name(module, module.parent(read) or read) for read in reads(module, statement.targets[0])]
    return len(statement.targets) == 1 and all(name in SUCCESSORS or name == _ITERATOR for name in members)
