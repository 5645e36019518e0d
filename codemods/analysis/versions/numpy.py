"""Which NumPy a file was written for."""

from codemods.analysis.module import Module
from codemods.analysis.versions.clues import Clue, program_has
from codemods.analysis.versions.pins import is_pinned_before, is_pinned_since
from codemods.analysis.versions.ray import is_old
from codemods.analysis.versions.ray_clues import FOR_RLLIB
from codemods.analysis.versions.tensorflow import Dialect, dialect_of

_GONE = """int float complex object str unicode bool8 float_ complex_ string_ unicode_ int0 uint0 Inf Infinity
    infty PINF NINF NaN NAN product cumproduct alltrue sometrue round_ mat asscalar asfarray"""
_ONLY_IN_NUMPY_1 = Clue(names=" ".join(f"numpy.{name}" for name in _GONE.split()))
_GRAPH_CODE = Clue(names="tensorflow.Session tensorflow.placeholder gym")


def is_for_numpy_1(module: Module) -> bool:
    """Whether anything says that the program is from before NumPy 2. TensorFlow took that from 2.18 on."""
    if program_has(module, _ONLY_IN_NUMPY_1) or program_has(module, _is_tf1):
        return True
    if is_pinned_since(module, "numpy", (2,)):
        return False
    return (
        is_pinned_before(module, "numpy", (2,))
        or is_pinned_before(module, "tensorflow", (2, 18))
        or program_has(module, _GRAPH_CODE)
        or (program_has(module, FOR_RLLIB) and is_old(module))
    )


def _is_tf1(module: Module) -> bool:
    return module.mentions(("tensorflow", "keras", "tf")) and dialect_of(module) is Dialect.TF1
