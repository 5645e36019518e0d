"""Imports and aliases of TensorFlow's parts that nothing reads, and which the target may lack."""

import ast
from collections.abc import Iterator

from codemods.analysis.tensorflow_uses import NEEDLES, uses
from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.tensorflow.finish.unused_imports import is_dead_alias, is_missing, is_unread
from tfshim.tables import tensorflow_api as api
from tfshim.tables.tensorflow_api import V1
from tfshim.tables.tensorflow_names import is_graph_only

EXAMPLE = """\
import tensorflow as tf
from tensorflow.contrib import rnn

slim = tf.contrib.slim
result = tf.constant(2) + 3
"""


@rule("TF301", Phase.FINISH, needles=NEEDLES, example=EXAMPLE)
def leftovers(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Remove an unused import or alias of something that TF2 lacks."""
    for statement in module.import_statements:
        dead = [
            at
            for at, alias in enumerate(statement.names)
            if is_missing(module, alias) and is_unread(module, alias)
        ]
        if dead:
            yield Finding(
                statement, "TF2 lacks this, and nothing uses it", [edits.drop_aliases(statement, dead)]
            )
    for use in uses(module):
        is_unwanted = not api.exists(V1 + use.name) or (is_graph_only(use.dotted) and not module.graph_mode)
        if is_unwanted and not api.exists(use.name) and is_dead_alias(module, use):
            yield Finding(
                use.node, "nothing uses this alias any more", [edits.delete(module.statement_of(use.node))]
            )
