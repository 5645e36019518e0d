"""Whether a file was written for TensorFlow 1 or 2, which decides what `tf.where` and the like mean in it.

It is worked out once for a run, from the files as the user wrote them.
"""

import ast
import enum
from collections.abc import Iterable

from codemods.analysis.memo import before_any_edit, once_per_run
from codemods.analysis.module import Module
from codemods.analysis.project import Project
from codemods.analysis.syntax import last_name
from codemods.analysis.tensorflow_uses import NEEDLES, ROOT, Use, head, uses
from codemods.analysis.versions import keras
from codemods.analysis.versions.clues import Clue, file_has, program_has, showing
from codemods.analysis.versions.pins import is_pinned_before, is_pinned_since
from tfshim.tables import tensorflow_api as api
from tfshim.tables.tensorflow_api import V1

USES_TENSORFLOW = Clue(names="tensorflow tf_keras", members="try_import_tf")
_ONLY_IN_TF1 = {"contrib", "examples"}
_TF2_HABITS = {"function", "GradientTape", "Module"}
_SESSION_HABITS = Clue(
    names="tensorflow.keras.backend.placeholder", keywords="feed_dict", attributes="get_updates"
)
_COMPAT = Clue(names="tensorflow.compat", members="try_import_tf")
_KERAS_OF_TF1 = Clue(members="tensorflow_backend", keywords="nb_epoch border_mode")
_MIGRATED = Clue(names="tfshim.eager tfshim.tf2")
_V1_BEHAVIOUR = Clue(members="disable_v2_behavior disable_tensor_equality")
_GRAPH_SWITCH = Clue(members="disable_v2_behavior disable_eager_execution")
_EAGER_SWITCH = Clue(members="enable_v2_behavior enable_eager_execution")
_EAGER_HABITS = Clue(members="GradientTape", attributes="numpy")
_TORCH = Clue(names="torch", members="try_import_torch")
_MAY_NEED_A_GRAPH = Clue(
    names="tensorflow.compat tensorflow.Session tfshim.eager", members="try_import_tf", keywords="feed_dict"
)
_RLLIB = Clue(names="ray.rllib")


class Dialect(enum.Enum):
    TF1 = 1
    TF2 = 2
    # Nothing tells. The file keeps the meaning that it has on TF2.
    UNKNOWN = 3


@once_per_run
def dialect_of(module: Module) -> Dialect:
    marked = _marked(module.project)
    return marked.get(module) or _inferred(module, marked)


@before_any_edit
def _marked(project: Project) -> dict[Module, Dialect]:
    """The files that show a dialect by themselves."""
    marks = {module: _own_dialect(module) for module in list(project.modules) if module.mentions(NEEDLES)}
    return {module: mark for module, mark in marks.items() if mark}


@once_per_run
def _beside_a_mark(project: Project, dialect: Dialect) -> set[Module]:
    return set(project.beside(*(module for module, mark in _marked(project).items() if mark is dialect)))


@once_per_run
def _beside_a_user_of(project: Project, dialect: Dialect) -> set[Module]:
    users = showing(project, USES_TENSORFLOW)
    return set(project.beside(*(user for user in users if dialect_of(user) is dialect)))


def is_in_doubt(module: Module) -> bool:
    """Whether a file is taken for TF2 for want of evidence. Beside TF1 code that is worth a note."""
    return dialect_of(module) is Dialect.UNKNOWN


def has_tf1_code(project: Project) -> bool:
    return Dialect.TF1 in _marked(project).values()


def means_tf1(module: Module, use: Use) -> bool:
    """Whether a use in the user's own text has its TF1 meaning."""
    return use.is_v1 or (not use.is_v2 and dialect_of(module) is Dialect.TF1)


def compares_by_identity(module: Module) -> bool:
    """Whether `==` on tensors meant `is` where this file ran."""
    is_tf1 = dialect_of(module) is Dialect.TF1
    return is_tf1 or program_has(module, _V1_BEHAVIOUR) or program_has(module, has_old_importer)


def _own_dialect(module: Module) -> Dialect | None:
    bare = [use for use in uses(module) if not use.is_v1 and not use.is_v2]
    if any(map(_fails_on_tf2, bare)) or (uses(module) and file_has(module, _KERAS_OF_TF1)):
        return Dialect.TF1
    if any(map(_fails_on_tf1, bare)) or file_has(module, _MIGRATED):
        return Dialect.TF2
    # TensorFlow 1.15 runs these too, and its warnings asked for `compat.v1`.
    spells_versions = any(
        (use.is_v1 or use.is_v2) and module.resolve(head(use.node)) == ROOT for use in uses(module)
    )
    if spells_versions or any(use.name in _TF2_HABITS for use in bare):
        return _pinned(module) or Dialect.TF2
    return None


def _fails_on_tf2(use: Use) -> bool:
    if use.is_keras:
        return (
            use.name in ("keras.backend.get_session", "keras.backend.set_session")
            and "python" not in use.dotted
        )
    if api.is_under(use.name, _ONLY_IN_TF1) or (not api.exists(use.name) and api.exists(V1 + use.name)):
        return True
    if use.call and api.is_changed(use.name) and not use.name.startswith("initializers."):
        old, new = api.parameters(use.name)
        return any(keyword.arg in old and keyword.arg not in new for keyword in use.call.keywords)
    return False


def _fails_on_tf1(use: Use) -> bool:
    return not use.is_keras and api.exists(use.name) and not api.exists(V1 + use.name)


def _inferred(module: Module, marked: dict[Module, Dialect]) -> Dialect:
    """The dialect of a file that shows none: that of its process, or of its requirements."""
    project = module.project
    of_importers = (marked[user] for user in project.importers[module] if user in marked)
    of_process = (dialect for dialect in Dialect if module in _beside_a_mark(project, dialect))
    if found := _agreed(of_importers) or _agreed(of_process):
        return found
    # Keras 2.4 was the first that needed TF2.
    if found := _pinned(module) or _pinned(module, "keras", (2, 4)):
        return found
    has_session_habits = file_has(module, _SESSION_HABITS) and not file_has(module, _COMPAT)
    return Dialect.TF1 if has_session_habits or program_has(module, keras.has_old_habits) else Dialect.UNKNOWN


def _agreed(dialects: Iterable[Dialect]) -> Dialect | None:
    found = set(dialects)
    return found.pop() if len(found) == 1 else None


def _pinned(module: Module, package: str = "tensorflow", first: tuple[int, ...] = (2,)) -> Dialect | None:
    if is_pinned_before(module, package, first):
        return Dialect.TF1
    return Dialect.TF2 if is_pinned_since(module, package, first) else None


def calls_old_importer(module: Module, call: ast.Call) -> bool:
    """Whether this is `try_import_tf()` of Ray 0.8.6 or older, which gave `compat.v1` alone."""
    if not isinstance(statement := module.parent(call), ast.Assign):
        return False
    dotted = module.resolve(call.func) or ""
    if not (dotted.startswith("ray.") and dotted.endswith(".try_import_tf")):
        return False
    target = statement.targets[0]
    alike = (item.value for item in module.nodes(ast.Subscript) if last_name(item.value) == last_name(target))
    return not isinstance(target, ast.Tuple | ast.List) and ast.unparse(target) not in map(ast.unparse, alike)


def has_old_importer(module: Module) -> bool:
    return module in _with_old_importer(module.project)


@before_any_edit
def _with_old_importer(project: Project) -> set[Module]:
    importers = showing(project, Clue(members="try_import_tf"))
    return {
        module for module in importers for call in module.nodes(ast.Call) if calls_old_importer(module, call)
    }


def is_tf2_program(module: Module) -> bool:
    """Whether a file ran on TF2 as it was written, with every file of its process."""
    has_tf1, has_tf2 = (
        module in _beside_a_user_of(module.project, dialect) for dialect in (Dialect.TF1, Dialect.TF2)
    )
    return has_tf2 and not has_tf1 and not program_has(module, has_old_importer)


def _has_eager_habits(module: Module) -> bool:
    """PyTorch has `.numpy()` too."""
    return file_has(module, _EAGER_HABITS) and not file_has(module, _TORCH)


def has_graph_switch(module: Module) -> bool:
    return program_has(module, _GRAPH_SWITCH)


def ran_eagerly(module: Module) -> bool:
    """Whether the program had eager execution on, whatever graphs it may also have built."""
    if has_graph_switch(module):
        return False
    if program_has(module, _EAGER_SWITCH):
        return True
    return is_tf2_program(module) and program_has(module, _has_eager_habits) and not uses_rllib(module)


def serves_an_eager_program(module: Module) -> bool:
    """Whether the file has no graph switch, and one of the programs that load it runs eagerly."""
    is_shared = program_has(module, _EAGER_SWITCH) or module in _loaded_by_tf2_scripts(module.project)
    return is_shared and not file_has(module, _GRAPH_SWITCH)


@once_per_run
def _loaded_by_tf2_scripts(project: Project) -> set[Module]:
    """A script for TF2 alone ran eagerly, whatever TF1 code lies unused in the modules that it loads."""
    marked = _marked(project)
    scripts = [
        module
        for module in project.modules
        if not project.importers[module]
        and (marked[module] is Dialect.TF2 if module in marked else _has_eager_habits(module))
        and not file_has(module, _MAY_NEED_A_GRAPH)
        and not (has_graph_switch(module) or uses_rllib(module))
    ]
    return set(project.loaded_with(*scripts))


def uses_rllib(module: Module) -> bool:
    return program_has(module, _RLLIB)
