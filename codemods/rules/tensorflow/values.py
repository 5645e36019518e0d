"""What the source shows about a value: where a variable is bound and read, and whether it is a tensor."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable

from codemods.analysis.memo import once_per_text
from codemods.analysis.tensorflow_uses import called_name
from codemods.engine import Module
from codemods.rules.tensorflow.arguments import keyword, method_name
from tfshim.tables import tensorflow_api as api

# A local or global name with its scope, or an attribute of `self` with its class.
Variable = tuple[ast.AST, str]

_CATCHES = re.compile(r"\b(AttributeError|Exception)\b")
_MAKE_TENSORS = api.words(
    """
    Variable get_variable get_local_variable placeholder placeholder_with_default constant convert_to_tensor
    zeros ones zeros_like ones_like fill range identity cast reshape concat stack squeeze expand_dims
    transpose gather one_hot matmul argmax argmin shape where stop_gradient clip_by_value random.normal
    random.uniform keras.Input keras.layers.Input keras.backend.variable keras.backend.placeholder
    layers.dense nn.relu nn.softmax nn.sigmoid nn.tanh
    """
)
_LIST_VARIABLES = api.words(
    """
    trainable_variables global_variables all_variables local_variables model_variables get_collection
    """
)
_VARIABLE_LISTS = {
    "trainable_variables",
    "trainable_weights",
    "non_trainable_variables",
    "non_trainable_weights",
}


def variable_of(module: Module, node: ast.AST) -> Variable | None:
    if isinstance(node, ast.Name):
        bindings = module.bindings(node)
        return (bindings[0].scope, node.id) if bindings else None
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self":
        owner = module.enclosing(node, ast.ClassDef)
        return (owner, f"self.{node.attr}") if owner else None
    return None


@once_per_text
def _by_spelling(module: Module) -> dict[str, list[ast.Name | ast.Attribute]]:
    table: dict[str, list[ast.Name | ast.Attribute]] = defaultdict(list)
    for name in module.nodes(ast.Name):
        table[name.id].append(name)
    for attribute in module.nodes(ast.Attribute):
        table[f"self.{attribute.attr}"].append(attribute)
    return table


@once_per_text
def _by_variable(module: Module, spelling: str) -> dict[Variable | None, list[ast.Name | ast.Attribute]]:
    table = defaultdict(list)
    for each in _by_spelling(module).get(spelling, []):
        table[variable_of(module, each)].append(each)
    return table


def _occurrences(module: Module, variable: Variable | None) -> list[ast.Name | ast.Attribute]:
    return _by_variable(module, variable[1]).get(variable, []) if variable else []


def reads(module: Module, node: ast.AST) -> list[ast.expr]:
    """Every place in this file that reads the variable which `node` is."""
    found = _occurrences(module, variable_of(module, node))
    return [each for each in found if not isinstance(each.ctx, ast.Store)]


def writes(module: Module, node: ast.AST) -> list[ast.AST]:
    """All that binds the variable which `node` is: targets, parameters, imports and definitions."""
    variable = variable_of(module, node)
    return _writes(module, variable) if variable else []


def _writes(module: Module, variable: Variable) -> list[ast.AST]:
    scope, spelling = variable
    if spelling.startswith("self."):
        return [each for each in _occurrences(module, variable) if isinstance(each.ctx, ast.Store)]
    return [binding.node for binding in module.index.bindings[spelling][scope]]


def is_private(module: Module, node: ast.AST) -> bool:
    """Whether `reads` gives all the reads of a variable in the project."""
    variable = variable_of(module, node)
    if isinstance(node, ast.Attribute):
        own = len(reads(module, node)) + len(writes(module, node))
        others = [each for each in module.project.importers[module] if f".{node.attr}" in each.text]
        return not others and own == sum(each.attr == node.attr for each in module.nodes(ast.Attribute))
    if variable is None or isinstance(variable[0], ast.ClassDef):
        return False
    return variable[0] is not module.tree or not module.project.is_taken_from(module, variable[1])


def assigned(module: Module, target: ast.AST) -> ast.expr | None:
    """The value that an assignment gives to one of its targets."""
    parent = module.parent(target)
    if isinstance(parent, ast.Tuple | ast.List):
        whole = assigned(module, parent)
        if isinstance(whole, ast.Tuple | ast.List) and len(whole.elts) == len(parent.elts):
            return next(value for each, value in zip(parent.elts, whole.elts, strict=True) if each is target)
    return parent.value if isinstance(parent, ast.Assign | ast.AnnAssign) else None


def only_value(module: Module, node: ast.AST) -> ast.AST | None:
    """The one value that a variable is ever given, or the expression itself if it is no variable."""
    if variable_of(module, node) is None:
        return node
    targets = writes(module, node)
    return assigned(module, targets[0]) if len(targets) == 1 else None


def is_tensor(module: Module, node: ast.AST | None, seen: frozenset[ast.AST] = frozenset()) -> bool:
    """Whether an expression is a tensor or a TensorFlow variable, whichever way the program goes."""
    if isinstance(node, ast.Call):
        name = api.surviving_name(called_name(module, node))
        is_math = name.islower() and (name.startswith("math.") or name in api.members("math"))
        return is_math or name in _MAKE_TENSORS
    if isinstance(node, ast.BinOp):
        return not isinstance(node.op, ast.Mod) and any(
            is_tensor(module, x, seen) for x in (node.left, node.right)
        )
    if isinstance(node, ast.Subscript):
        is_element = not isinstance(node.slice, ast.Slice) and holds_tensors(module, node.value, seen)
        return is_element or is_tensor(module, node.value, seen)
    return _all_bindings(module, node, seen, _binds_tensor)


def holds_tensors(module: Module, node: ast.AST | None, seen: frozenset[ast.AST] = frozenset()) -> bool:
    """Whether an expression is a sequence of tensors or variables."""
    if isinstance(node, ast.List | ast.Tuple):
        return bool(node.elts) and all(is_tensor(module, each, seen) for each in node.elts)
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        return is_tensor(module, node.elt, seen)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return holds_tensors(module, node.left, seen) and holds_tensors(module, node.right, seen)
    if isinstance(node, ast.Call):
        # A lifted program asks its store, and an RLlib program its model.
        return (method_name(node) or called_name(module, node)) in _LIST_VARIABLES and not keyword(
            node, "as_dict"
        )
    if isinstance(node, ast.Attribute) and node.attr in _VARIABLE_LISTS:
        return True
    return _all_bindings(module, node, seen, _binds_tensors)


_Test = Callable[[Module, ast.AST, frozenset[ast.AST]], bool]


def _all_bindings(module: Module, node: ast.AST | None, seen: frozenset[ast.AST], test: _Test) -> bool:
    # `seen` ends the cycle in `x = x + 1`, and the search in a long chain of variables.
    variable = variable_of(module, node) if node and len(seen) < 12 else None
    return variable is not None and _all_targets(module, variable, seen, test)


@once_per_text
def _all_targets(module: Module, variable: Variable, seen: frozenset[ast.AST], test: _Test) -> bool:
    targets = [each for each in _writes(module, variable) if each not in seen]
    seen = seen.union(targets)
    return bool(targets) and all(test(module, each, seen) for each in targets)


def _binds_tensor(module: Module, target: ast.AST, seen: frozenset[ast.AST]) -> bool:
    parent = module.parent(target)
    if isinstance(parent, ast.For | ast.comprehension):
        return holds_tensors(module, parent.iter, seen)
    loop = module.parent(parent) if isinstance(parent, ast.Tuple) else None
    if isinstance(parent, ast.Tuple) and isinstance(loop, ast.For | ast.comprehension):
        position = next(number for number, each in enumerate(parent.elts) if each is target)
        return _yields_tensor(module, loop.iter, position, seen)
    return is_tensor(module, assigned(module, target), seen)


def _yields_tensor(module: Module, pairs: ast.AST, position: int, seen: frozenset[ast.AST]) -> bool:
    """Whether one place of the tuples that a loop goes through holds tensors."""
    source = only_value(module, pairs)
    if not isinstance(source, ast.Call):
        return False
    function = module.resolve(source.func)
    if function == "builtins.zip":
        return position < len(source.args) and holds_tensors(module, source.args[position], seen)
    if function == "builtins.enumerate":
        return position == 1 and bool(source.args) and holds_tensors(module, source.args[0], seen)
    return position == 1 and method_name(source) == "compute_gradients"


def _binds_tensors(module: Module, target: ast.AST, seen: frozenset[ast.AST]) -> bool:
    return holds_tensors(module, assigned(module, target), seen)


def is_hashed(module: Module, node: ast.AST) -> bool:
    """Whether an expression is a dict or a set."""
    value = only_value(module, node)
    if isinstance(value, ast.Call):
        return module.resolve(value.func) in _HASHED
    return isinstance(value, ast.Dict | ast.DictComp | ast.Set | ast.SetComp)


_HASHED = {
    "builtins.dict",
    "builtins.set",
    "builtins.frozenset",
    "collections.OrderedDict",
    "collections.defaultdict",
}


def has_fallback(module: Module, node: ast.expr) -> bool:
    """Whether a `try` gives this a name that its handler gives to something else, for other versions."""
    statement = module.parent(node)
    attempt = statement and module.parent(statement)
    if (
        not isinstance(statement, ast.Assign)
        or not isinstance(attempt, ast.Try)
        or statement not in attempt.body
    ):
        return False
    catching = (
        each for each in attempt.handlers if not each.type or _CATCHES.search(module.source(each.type))
    )
    rebound = (each for handler in catching for each in handler.body if isinstance(each, ast.Assign))
    return ast.unparse(statement.targets[0]) in {ast.unparse(each.targets[0]) for each in rebound}
