import ast
from collections.abc import Iterator

from codemods.analysis.versions.tensorflow import Dialect, dialect_of
from codemods.engine import Finding, Level, Module, Phase, rule
from tfshim.tables.tensorflow_api import prefixes

# Each uses `tf.contrib` or private modules that are gone, in every release. The value is the way out.
_ONLY_FOR_TF1 = {
    "tflearn": "port its layers to tf.keras",
    "stable_baselines": "migrate a copy of it with your code, or use stable-baselines3",
    "baselines": "migrate a copy of it with your code",
    "prettytensor": "port its layers to tf.keras",
}
# The parts of baselines that programs for any framework borrow.
_WITHOUT_TENSORFLOW = ("baselines.bench", "baselines.logger", "baselines.common")
# These have releases for TensorFlow 2, with another API.
_REWRITTEN_FOR_TF2 = ("sonnet", "tensorlayer", "tensorforce")

EXAMPLE = """\
import tflearn

net = tflearn.fully_connected(tflearn.input_data([None, 2]), 1)
"""


@rule("TF307", Phase.FINISH, needles=(*_ONLY_FOR_TF1, *_REWRITTEN_FOR_TF2), example=EXAMPLE)
def third_party(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Report a library that was built on TensorFlow 1, such as tflearn.

    `migrate` rewrites your code, not what you install. A copy of the library in your project is migrated
    with the rest.
    """
    seen = set()
    for statement in module.import_statements:
        package = _library(module, statement)
        if package in seen:
            continue
        seen.add(package)
        if package in _ONLY_FOR_TF1:
            message = f"{package} needs TensorFlow 1: {_ONLY_FOR_TF1[package]}"
            yield Finding(statement, message, level=Level.BLOCKED)
        elif package in _REWRITTEN_FOR_TF2 and dialect_of(module) is Dialect.TF1:
            yield Finding(statement, f"the releases of {package} for TensorFlow 2 have another API")


def _library(module: Module, statement: ast.Import | ast.ImportFrom) -> str:
    """The first of those libraries that a statement imports, unless the project has its own."""
    if isinstance(statement, ast.ImportFrom):
        names = [f"{statement.module}.{alias.name}" for alias in statement.names if not statement.level]
    else:
        names = [alias.name for alias in statement.names]
    names = [name for name in names if not name.startswith(_WITHOUT_TENSORFLOW)]
    packages = (name.partition(".")[0] for name in names if not _is_own(module, name))
    return next((name for name in packages if name in (*_ONLY_FOR_TF1, *_REWRITTEN_FOR_TF2)), "")


def _is_own(module: Module, dotted: str) -> bool:
    return any(module.project.find(prefix, module) for prefix in prefixes(dotted))
