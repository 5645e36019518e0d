import ast
from collections.abc import Iterator

from codemods.analysis.syntax import text_of
from codemods.analysis.tensorflow_uses import uses
from codemods.analysis.versions.clues import Clue, program_has
from codemods.engine import Finding, Mode, Module, Phase, edits, rule
from codemods.rules.keras.program import NEEDLES, may_meet_keras_3
from codemods.rules.tensorflow.arguments import keyword

_GOES_BY_NAME = Clue(
    names="tfshim", members="load_model Saver", attributes="load_weights get_layer restore name"
)

EXAMPLE = """\
import tensorflow as tf

result = tf.keras.layers.Dense(1, kernel_initializer="ones", name="actor/out")(tf.ones([1, 2]))
"""


@rule("KR204", Phase.MODERNISE, needles=NEEDLES, mode=Mode.EAGER, example=EXAMPLE)
def slashes(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Replace `/` in the name of a layer, which Keras 3 rejects.

    If anything may depend on the name, such as saved weights, KR205 keeps the program on Keras 2 instead.
    """
    for name in names_with_slashes(module) if may_meet_keras_3(module) else []:
        if can_rename(module, name):
            change = edits.replace(name, module.source(name).replace("/", "_"))
            yield Finding(name, "Keras 3 takes no / in a name", [change])


def names_with_slashes(module: Module) -> list[ast.expr]:
    names = [
        keyword(use.call, "name")
        for use in uses(module)
        if use.call and use.is_keras and not use.name.islower()
    ]
    return [name for name in names if name and any("/" in (text_of(part) or "") for part in ast.walk(name))]


def can_rename(module: Module, name: ast.expr) -> bool:
    text = text_of(name) or ""
    written_once = (
        bool(text) and sum(text in (text_of(node) or "") for node in module.nodes(ast.Constant)) == 1
    )
    return written_once and not program_has(module, _GOES_BY_NAME)
