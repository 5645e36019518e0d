import ast
from collections.abc import Iterator

from codemods.analysis.tensorflow_uses import ROOT_V1, head
from codemods.analysis.versions.tensorflow import calls_old_importer
from codemods.engine import Edit, Finding, Module, Phase, edits, rule

EXAMPLE = """\
import tensorflow.compat.v1 as tf

result = tf.reduce_sum(tf.log([1.0, 2.0]))
"""


@rule("TF102", Phase.NORMALISE, needles=("v1 as tf", "try_import_tf", "compat.v1\n"), example=EXAMPLE)
def root_import(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Make `tf` the root package, where it was `compat.v1`.

    That is what `import tensorflow.compat.v1 as tf` gives, and `tf = try_import_tf()` of old RLlib, which
    now gives three values. TF101 keeps the meaning of each use.
    """
    changes: list[tuple[ast.AST, Edit | None]] = [
        (each, _import(module, each)) for each in module.nodes(ast.alias)
    ]
    for statement in module.nodes(ast.Assign):
        if isinstance(statement.value, ast.Call):
            changes.append((statement, _importer(module, statement, statement.value)))
        elif isinstance(statement.value, ast.Attribute):
            changes.append((statement, _alias(module, statement)))
    yield from (Finding(node, "tf is compat.v1 here", [change]) for node, change in changes if change)


def _alias(module: Module, statement: ast.Assign) -> Edit | None:
    if module.source(statement.targets[0]) != "tf" or module.resolve(statement.value) != ROOT_V1:
        return None
    root = head(statement.value)
    return edits.delete(statement) if root.id == "tf" else edits.replace(statement.value, root)


def _import(module: Module, alias: ast.alias) -> Edit | None:
    if alias.asname != "tf" or module.resolve(alias) != ROOT_V1:
        return None
    statement = module.statement_of(alias)
    if isinstance(statement, ast.Import):
        return edits.replace(alias, "tensorflow as tf")
    if isinstance(statement, ast.ImportFrom) and statement.module == "tensorflow.compat":
        others = [ast.unparse(each) for each in statement.names if each is not alias]
        kept = f"\nfrom tensorflow.compat import {', '.join(others)}" if others else ""
        return edits.replace_statement(statement, "import tensorflow as tf" + kept)
    return None


def _importer(module: Module, statement: ast.Assign, call: ast.Call) -> Edit | None:
    if "try_import_tf" not in module.lines[call.lineno - 1]:
        return None
    target = statement.targets[0]
    if calls_old_importer(module, call):
        if module.source(target) == "tf":
            return edits.replace(target, f"{_free(module, 'tf1')}, tf, {_free(module, 'tfv')}")
        return edits.replace(call, call, "[0]")
    if module.source(target) == "tf, _, _" and module.source(call.func).endswith("try_import_tf"):
        return edits.replace(target, "_, tf, _")
    return None


def _free(module: Module, name: str) -> str:
    return name if module.fresh_name(name) == name else "_"
