"""Whether a file was written for TensorFlow 1 or 2, which decides what `tf.where` and the like mean in it.

It is worked out once for a run, from the files as the user wrote them.
"""

import ast
import enum
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from codemods.analysis.memo import before_any_edit, once_per_run
from codemods.engine import Module, Project, version
from codemods.rules.tensorflow import api
from codemods.rules.tensorflow.api import V1
from codemods.rules.tensorflow.names import NEEDLES, ROOT, Use, head, uses
from codemods.rules.tensorflow.process import Clue, program_has

_ONLY_IN_TF1 = {"contrib", "examples"}
_TF2_HABITS = {"function", "GradientTape", "Module"}
_SESSION_HABITS = Clue(
    "feed_dict .run( .get_updates( K.placeholder(",
    r"\bfeed_dict\b|\bsess(ion)?\.run\(|\.get_updates\(|\bK\.placeholder\(",
)
_COMPAT = Clue("compat try_import_tf", r"\bcompat\b|\btry_import_tf\b")
_KERAS_OF_TF1 = Clue(
    "tensorflow_backend nb_epoch border_mode", r"\btensorflow_backend\b|\b(nb_epoch|border_mode) *="
)
# `import keras` with a spelling of the years in which it ran on TF1.
_OLD_KERAS_HABITS = Clue(
    "keras",
    r"^[ \t]*(from|import) keras\b(\.(layers\.[a-z]|engine\b|objectives\b)|.*\bnp_utils\b"
    r"|(?s:.*)(\(lr *=|\.predict_(classes|proba)\(|_generator\(|dim_ordering))",
)
_MIGRATED = Clue("tfshim", r"^[ \t]*(from|import) tfshim\.(eager|tf2)\b")
_OLD_RLLIB_IMPORT = Clue("try_import_tf(", r"^[ \t]*tf *= *try_import_tf\(")
_V1_BEHAVIOUR = Clue("disable_v2 disable_tensor", r"^[^#\n]*\bdisable_(v2_behavior|tensor_equality)\(")
_GRAPH_SWITCH = Clue("disable_v2 disable_eager", r"^[^#\n]*\bdisable_(v2_behavior|eager_execution)\(")
_EAGER_SWITCH = Clue("enable_v2 enable_eager", r"^[^#\n]*\benable_(v2_behavior|eager_execution)\(")
# PyTorch has `.numpy()` too.
_EAGER_HABITS = Clue(".numpy() GradientTape(", r"(?s)\A(?!.*torch).*(\.numpy\(\)|\bGradientTape\()")
_MAY_NEED_A_GRAPH = Clue(
    "compat try_import_tf feed_dict .run( tfshim.eager",
    r"^[^#\n]*\b(compat\b|try_import_tf\b|feed_dict\b|sess(ion)?\.run\(|tfshim\.eager\b)",
)
_IMPORTS_TENSORFLOW = Clue("tensorflow keras try_import_tf", r"\b(tensorflow|keras|try_import_tf)\b")
_RLLIB = re.compile(r"ray\.rllib\b")
_PACKAGES = ("tensorflow", "tensorflow-gpu", "tensorflow-cpu")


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
    marks = {each: _own_dialect(each) for each in list(project.modules) if each.mentions(NEEDLES)}
    return {each: mark for each, mark in marks.items() if mark}


@once_per_run
def _beside_a_mark(project: Project, dialect: Dialect) -> set[Module]:
    return set(project.beside(*(each for each, mark in _marked(project).items() if mark is dialect)))


@once_per_run
def _beside_a_user_of(project: Project, dialect: Dialect) -> set[Module]:
    users = [each for each in project.imports if _IMPORTS_TENSORFLOW.search(each.original)]
    return set(project.beside(*(each for each in users if dialect_of(each) is dialect)))


@once_per_run
def _marks_below(project: Project) -> dict[Path, set[Dialect]]:
    table = defaultdict(set)
    for module, mark in _marked(project).items():
        for folder in module.path.parents:
            table[folder].add(mark)
    return table


def means_tf1(module: Module, use: Use) -> bool:
    """Whether a use in the user's own text has its TF1 meaning."""
    return use.is_v1 or (not use.is_v2 and dialect_of(module) is Dialect.TF1)


def compares_by_identity(module: Module) -> bool:
    """Whether `==` on tensors meant `is` where this file ran."""
    is_tf1 = dialect_of(module) is Dialect.TF1
    return is_tf1 or program_has(module, _V1_BEHAVIOUR) or program_has(module, _OLD_RLLIB_IMPORT)


def _own_dialect(module: Module) -> Dialect | None:
    bare = [use for use in uses(module) if not use.is_v1 and not use.is_v2]
    if any(map(_fails_on_tf2, bare)) or _KERAS_OF_TF1.search(module.text):
        return Dialect.TF1
    if any(map(_fails_on_tf1, bare)) or _MIGRATED.search(module.text):
        return Dialect.TF2
    # TensorFlow 1.15 runs these too, and its warnings asked for `compat.v1`.
    spells_versions = any(
        (use.is_v1 or use.is_v2) and module.resolve(head(use.node)) == ROOT for use in uses(module)
    )
    if spells_versions or any(use.name in _TF2_HABITS for use in bare):
        return _pinned(module.project) or Dialect.TF2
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
        return any(each.arg in old and each.arg not in new for each in use.call.keywords)
    return False


def _fails_on_tf1(use: Use) -> bool:
    return not use.is_keras and api.exists(use.name) and not api.exists(V1 + use.name)


def _inferred(module: Module, marked: dict[Module, Dialect]) -> Dialect:
    """The dialect of a file that shows none: that of its process, its requirements, or its neighbours."""
    project = module.project
    of_importers = (marked[each] for each in project.importers[module] if each in marked)
    of_process = (each for each in Dialect if module in _beside_a_mark(project, each))
    if found := _agreed(of_importers) or _agreed(of_process):
        return found
    if found := _pinned(project) or _pinned_keras(project):
        return found
    if _SESSION_HABITS.search(module.original) and not _COMPAT.search(module.original):
        return Dialect.TF1
    if program_has(module, _OLD_KERAS_HABITS):
        return Dialect.TF1
    nearest = next(filter(None, map(_marks_below(project).get, module.path.parents)), ())
    return _agreed(nearest) or Dialect.UNKNOWN


def _agreed(dialects: Iterable[Dialect]) -> Dialect | None:
    found = set(dialects)
    return found.pop() if len(found) == 1 else None


def _pinned(project: Project) -> Dialect | None:
    clauses = [
        clause for name in _PACKAGES for pin in project.pins.get(name, []) for clause in pin.split(",")
    ]
    return _agreed(filter(None, map(_allowed_by, clauses)))


def _pinned_keras(project: Project) -> Dialect | None:
    """Keras 2.4 was the first that needed TF2."""
    exact = [version(pin.removeprefix("==")) for pin in project.pins.get("keras", []) if pin.startswith("==")]
    return _agreed(Dialect.TF1 if release < (2, 4) else Dialect.TF2 for release in exact)


def _allowed_by(clause: str) -> Dialect | None:
    number = clause.lstrip("<>=!~")
    operator, release = clause.removesuffix(number), version(number)
    if operator == "<":
        return Dialect.TF1 if release[:2] <= (2, 0) else None
    if release >= (2,):
        return None if operator in ("!=", "<=") else Dialect.TF2
    return Dialect.TF1 if operator in ("==", "~=", "<=") else None


def calls_old_importer(module: Module, call: ast.Call) -> bool:
    """Whether this is `try_import_tf()` of Ray 0.8.6 or older, which gave `compat.v1` alone."""
    dotted, statement = module.resolve(call.func) or "", module.parent(call)
    if not (
        dotted.startswith("ray.") and dotted.endswith(".try_import_tf") and isinstance(statement, ast.Assign)
    ):
        return False
    target = statement.targets[0]
    return not isinstance(target, ast.Tuple | ast.List) and f"{module.source(target)}[" not in module.text


def is_tf2_program(module: Module) -> bool:
    """Whether a file ran on TF2 as it was written, with every file of its process."""
    has_tf1, has_tf2 = (
        module in _beside_a_user_of(module.project, each) for each in (Dialect.TF1, Dialect.TF2)
    )
    return has_tf2 and not has_tf1 and not program_has(module, _OLD_RLLIB_IMPORT)


def has_graph_switch(module: Module) -> bool:
    return program_has(module, _GRAPH_SWITCH)


def ran_eagerly(module: Module) -> bool:
    """Whether the program had eager execution on, whatever graphs it may also have built."""
    if has_graph_switch(module):
        return False
    if program_has(module, _EAGER_SWITCH):
        return True
    return is_tf2_program(module) and program_has(module, _EAGER_HABITS) and not uses_rllib(module)


def serves_an_eager_program(module: Module) -> bool:
    """Whether the file has no graph switch, and one of the programs that load it runs eagerly."""
    is_shared = program_has(module, _EAGER_SWITCH) or module in _loaded_by_tf2_scripts(module.project)
    return is_shared and not _GRAPH_SWITCH.search(module.original)


@once_per_run
def _loaded_by_tf2_scripts(project: Project) -> set[Module]:
    """A script for TF2 alone ran eagerly, whatever TF1 code lies unused in the modules that it loads."""
    marked = _marked(project)
    scripts = [
        each
        for each in project.modules
        if not project.importers[each]
        and (marked[each] is Dialect.TF2 if each in marked else _EAGER_HABITS.search(each.original))
        and not _MAY_NEED_A_GRAPH.search(each.original)
        and not (has_graph_switch(each) or uses_rllib(each))
    ]
    return set(project.loaded_with(*scripts))


def uses_rllib(module: Module) -> bool:
    return program_has(module, _RLLIB)
