"""Whether an attribute is that of one of RLlib's objects."""

import ast

from codemods.analysis import classes, kinds
from codemods.analysis.library import ValueKind
from codemods.analysis.refs import Ref
from codemods.engine import Module
from codemods.rules.rllib.programs import uses_rllib


def is_member_of(kind: ValueKind, module: Module, attribute: ast.Attribute, alone: bool = True) -> bool:
    """Whether the owner is of this kind, or is used like one while no class of the project has the member.

    `alone` is false for a member that many other objects have, so that it takes a second one to tell.
    """
    owner = Ref(module, attribute.value)
    verdict = kinds.may_be(owner, kind) if uses_rllib(module) else False
    if verdict is not None:
        return verdict
    others = {name for name in kinds.members_used(owner) if name.partition(".")[0] != attribute.attr}
    return (alone or bool(others)) and kinds.fits(owner, kind) and not classes.defines(module, attribute.attr)
