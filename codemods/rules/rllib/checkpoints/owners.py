"""Whether an expression is one of RLlib's algorithms, workers or policies.

The helpers that these rules call look again at run time, and leave any other object to its own
methods. So a wrong yes only adds a call.
"""

import ast

from codemods.analysis import flow, kinds
from codemods.analysis.library import ValueKind
from codemods.analysis.refs import Ref
from codemods.engine import Module

_HOLD_POLICIES = (ValueKind.TRAINER, ValueKind.WORKER)
_OWNERS = (*_HOLD_POLICIES, ValueKind.POLICY)


def is_owner(module: Module, node: ast.expr) -> bool | None:
    """None if nothing says."""
    ref = Ref(module, node)
    verdict = kinds.may_be(ref, *_OWNERS)
    return any(kinds.fits(ref, kind) for kind in _OWNERS) or None if verdict is None else verdict


def holds_policies(module: Module, node: ast.expr) -> bool:
    """Whether it is an algorithm or a worker, whose weights are keyed by policy first."""
    ref = Ref(module, node)
    return not kinds.fits(ref, ValueKind.POLICY) and any(kinds.fits(ref, kind) for kind in _HOLD_POLICIES)


def made_by(module: Module, node: ast.expr) -> list[ast.AST]:
    """The expressions that may have made the value."""
    return [origin.node for origin in flow.origins(Ref(module, node))]
