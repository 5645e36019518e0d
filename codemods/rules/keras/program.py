"""What the Keras rules need to know about a program as a whole."""

from codemods.analysis.memo import once_per_run
from codemods.engine import Module, version
from codemods.rules.tensorflow.dialect import Dialect, dialect_of, uses_rllib
from codemods.rules.tensorflow.process import Clue, program_has

NEEDLES = ("keras", "import *")
_ON_KERAS_2 = Clue("keras2 LEGACY_KERAS", r"tfshim\.keras2|TF_USE_LEGACY_KERAS")
_STANDALONE = Clue("keras", r"^[ \t]*(from|import) keras\b")
_KERAS_3 = Clue(
    "keras KERAS_BACKEND",
    r"\bkeras\.(ops|random)\.|from keras import .*\bops\b|\bKERAS_BACKEND\b.*\b(jax|torch)\b",
)


@once_per_run
def is_standalone(module: Module) -> bool:
    """Whether the file was written for the `keras` package, not for `tf.keras`."""
    return bool(_STANDALONE.search(module.original))


def is_old_standalone(module: Module) -> bool:
    """Whether the program ran on the `keras` package before 2.3, whose numbers were its own."""
    is_old = dialect_of(module) is Dialect.TF1 and not pins_keras_from(module, (2, 3))
    return is_old and program_has(module, _STANDALONE)


def pins_keras_from(module: Module, release: tuple[int, ...]) -> bool:
    clauses = [clause for pin in module.project.pins.get("keras", []) for clause in pin.split(",")]
    return any(clause[:1] in "=>~" and version(clause.lstrip("=>~")) >= release for clause in clauses)


def is_for_keras_3(module: Module) -> bool:
    return pins_keras_from(module, (3,)) or program_has(module, _KERAS_3)


def may_meet_keras_3(module: Module) -> bool:
    """Whether this is Keras 2 code in a process that nothing else keeps on Keras 2."""
    is_pinned = program_has(module, _ON_KERAS_2)
    return not (module.graph_mode or is_pinned or uses_rllib(module) or is_for_keras_3(module))
