"""Following an expression back to a training result."""

import ast
import re

from codemods.analysis.syntax import text_of
from codemods.engine import Module
from codemods.rules.rllib import values
from codemods.rules.rllib.syntax import called_name, last_name, receiver
from codemods.rules.rllib.tune.calls import tunes_own_code
from codemods.rules.rllib.values import Ref

_GIVE_A_RESULT = ("train", "evaluate", "_evaluate")
_HOLD_A_RESULT = ("last_result", "best_result", "metrics")
_DEEPEST = 8
# Among the paths of a variable that may also hold a dict of the program's own, whose keys have not moved.
OWN_DICT = ("{}",)


def paths(ref: Ref, depth: int = 0) -> set[tuple[str, ...]]:
    """Where in a training result an expression may point: `()` is the result itself."""
    found: set[tuple[str, ...]] = set()
    for source in values.origins(ref) if depth < _DEEPEST else ():
        module, node = source
        inner, key = lookup(node)
        if isinstance(node, ast.Dict) or called_name(node) == "dict":
            found.add(OWN_DICT)
        elif key == "result" or _is_result(module, node):
            found.add(())
        elif inner is not None:
            found.update((*path, key or "*") for path in paths(source.to(inner), depth + 1))
            found.update(_element_paths(source.to(inner), depth) if key is None else ())
        elif isinstance(node, ast.Name):
            for binding in module.bindings(node):
                loop = module.parent(binding.node)
                if isinstance(loop, ast.For | ast.comprehension):
                    found.update(_element_paths(source.to(loop.iter), depth))
    return found


def _is_result(module: Module, node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        own = module.definition(node.func)
        return last_name(node.func) in _GIVE_A_RESULT and own is None
    # What the user's own trainable reports has keys of its own.
    of_a_trial = last_name(node) in _HOLD_A_RESULT or _is_result_parameter(module, node)
    return of_a_trial and not tunes_own_code(module)


def lookup(node: ast.AST) -> tuple[ast.expr | None, str | None]:
    """`d`, and the key if it is a plain string, for `d[key]` and `d.get(key)`."""
    if isinstance(node, ast.Subscript):
        return node.value, text_of(node.slice)
    if isinstance(node, ast.Call) and node.args and (mapping := receiver(node, "get")):
        return mapping, text_of(node.args[0])
    return None, None


def _element_paths(sequence: Ref, depth: int) -> set[tuple[str, ...]]:
    """The same for what a list holds, by what is appended to it."""
    module, name = sequence.module, last_name(sequence.node)
    appends = [each for each in module.nodes(ast.Call) if last_name(each.func) == "append" and each.args]
    elements = [
        each.args[0] for each in appends if name and last_name(getattr(each.func, "value", None)) == name
    ]
    elements += [
        each.node.elt
        for each in values.origins(sequence)
        if isinstance(each.node, ast.ListComp) and each.module is module
    ]
    return {path for each in elements for path in paths(sequence.to(each), depth + 1)}


def _is_result_parameter(module: Module, node: ast.AST) -> bool:
    """`result` in a callback, a stopper or a logger."""
    is_parameter = isinstance(node, ast.Name) and any(
        isinstance(b.node, ast.arg) for b in module.bindings(node)
    )
    return is_parameter and re.fullmatch(r"(train_)?results?", last_name(node)) is not None
