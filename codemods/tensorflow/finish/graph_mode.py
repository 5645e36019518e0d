import ast
from collections.abc import Iterator

from codemods.engine import Finding, Mode, Module, Phase, edits, rule
from codemods.tensorflow.dialect import Dialect, compares_by_identity, dialect_of, ran_eagerly
from codemods.tensorflow.finish.graph_left import EXAMPLE
from codemods.tensorflow.names import NEEDLES, Use, head, is_root, spell, uses

_SWITCHES = {"disable_v2_behavior", "disable_eager_execution"}


@rule("TF304", Phase.FINISH, needles=NEEDLES, mode=Mode.GRAPH, example=EXAMPLE)
def graph_mode(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Switch graph mode on, in each file of a program that stays in it.

    TF1 code gets `disable_v2_behavior()`, which also brings back TF1's variables, shapes, control flow and
    `==`. A program that ran eagerly beside its graphs gets no switch.
    """
    if ran_eagerly(module):
        return
    is_tf2 = dialect_of(module) is Dialect.TF2 and not compares_by_identity(module)
    switch = "compat.v1.disable_eager_execution" if is_tf2 else "compat.v1.disable_v2_behavior"
    for block, found in _uses_by_importing_block(module).items():
        if any(use.name in _SWITCHES and use.call and module.scope_of(use.node) is block for use in found):
            continue
        first = min(found, key=lambda use: module.span(use.node))
        through_root = next((use for use in found if is_root(module, head(use.node))), first)
        call = f"{spell(module, switch, through_root.node)}()"
        body: list[ast.stmt] = block.body
        user = next(each for each in body if each in module.ancestors(first.node))
        if imports := [each for each in body if _loads(module, each) and each.lineno < user.lineno]:
            change = edits.insert_after(imports[-1], f"\n{call}")
        else:
            change = edits.insert_before(module.statement_of(first.node), call)
        yield Finding(first.node, "the program stays in graph mode", [change])


def _uses_by_importing_block(module: Module) -> dict[ast.Module | ast.FunctionDef, list[Use]]:
    """A function that imports TensorFlow itself may be all that a process runs, so it gets its own switch."""
    blocks: dict[ast.Module | ast.FunctionDef, list[Use]] = {}
    for use in uses(module):
        scopes = [
            binding.scope
            for binding in module.bindings(head(use.node))
            if _loads(module, module.statement_of(binding.node))
        ]
        block = scopes[0] if scopes and isinstance(scopes[0], ast.FunctionDef) else module.tree
        blocks.setdefault(block, []).append(use)
    return blocks


def _loads(module: Module, statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Try):
        return any(_loads(module, each) for each in statement.body)
    is_importer = isinstance(statement, ast.Assign) and "try_import_tf(" in module.source(statement)
    return is_importer or isinstance(statement, ast.Import | ast.ImportFrom)
