"""Guesses whether an expression is one of RLlib's algorithms, workers or policies.

The helpers that these rules call look again at run time, and leave any other object to its own
methods. So a wrong yes only adds a call, and a name may count as evidence.
"""

import ast
import re

from codemods.engine import Module
from codemods.rules.rllib.policies.policy_classes import constructs_policy
from codemods.rules.rllib.syntax import is_super, last_name

_OWNER_NAME = re.compile(r"trainer|agent|algo|polic|worker|^(ppo|dqn|sac|a[23]c|impala|pol)$", re.IGNORECASE)
_OWNER_CLASS = re.compile(
    r"ray\.rllib\.(agents|algorithms|policy|evaluation)\.|tfshim\.eager\.rllib\.(policy|trainer|\w*ppo)"
)
_GIVES_OWNER = {"get_policy", "local_worker", "build", "build_algo", "get_agent_class", "get_trainable_cls"}
_MAX_HOPS = 6


def is_owner(module: Module, node: ast.expr, hops: int = 0) -> bool | None:
    """Whether `node` is an algorithm, a worker or a policy. None if nothing says."""
    if hops > _MAX_HOPS:
        return None
    if is_super(node) or (isinstance(node, ast.Name) and node.id == "self"):
        cls = module.enclosing(node, ast.ClassDef)
        return cls is not None and any(_OWNER_CLASS.match(base) for base in module.bases(cls))
    if isinstance(node, ast.Call):
        return constructs_policy(module, node) or _makes_owner(module, node.func, hops)
    if isinstance(node, ast.Subscript):
        return is_owner(module, node.value, hops + 1)
    if module.resolve(node):  # a class, a function or a library, not an instance
        return False
    verdicts = {is_owner(home, value, hops + 1) for home, value in assignments_to(module, node)}
    if True in verdicts or verdicts == {False}:
        return True in verdicts
    return _OWNER_NAME.search(last_name(node)) is not None or None


def _makes_owner(module: Module, function: ast.expr, hops: int) -> bool | None:
    if last_name(function) in _GIVES_OWNER:
        return True
    found = module.definition(function)
    if found and isinstance(found.node, ast.ClassDef):
        return any(_OWNER_CLASS.match(base) for base in found.module.bases(found.node))
    dotted = None if found else module.resolve(function)
    if dotted and dotted.startswith(("tensorflow.", "keras.", "torch.", "tfshim.", "ray.rllib.")):
        return _OWNER_CLASS.match(dotted) is not None
    return True if is_owner(module, function, hops + 1) else None


def assignments_to(module: Module, node: ast.expr) -> list[tuple[Module, ast.expr]]:
    """What a variable or an attribute is assigned, as far as plain assignments show."""
    if isinstance(node, ast.Name):
        stores = [binding.node for binding in module.bindings(node)]
    elif isinstance(node, ast.Attribute):
        stores = [each for each in same_attributes(module, node) if isinstance(each.ctx, ast.Store)]
    else:
        return []
    statements = map(module.parent, stores)
    values = [(module, each.value) for each in statements if isinstance(each, ast.Assign)]
    found = None if values else module.definition(node)
    return [(found.module, found.node)] if found and isinstance(found.node, ast.expr) else values


def same_attributes(module: Module, node: ast.Attribute) -> list[ast.Attribute]:
    """The attributes in the same class, or outside any, that are spelled as `node` is."""
    cls, text = module.enclosing(node, ast.ClassDef), ast.unparse(node)
    return [
        each
        for each in module.nodes(ast.Attribute)
        if each.attr == node.attr
        and ast.unparse(each) == text
        and module.enclosing(each, ast.ClassDef) is cls
    ]
