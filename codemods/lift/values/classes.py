"""What the project's classes inherit from, and how their methods are decorated."""

import ast

from codemods.lift.values.catalogue import Role, role_of
from codemods.lift.values.kinds import Class, FunctionNode, Kind


def lineage(cls: Class) -> list[Class]:
    """The class and those of the project that it inherits from, nearest first."""
    found = [cls]
    for each in found:
        for base in each.node.bases:
            own = each.module.definition(base)
            if own and isinstance(own.node, ast.ClassDef) and Class(own.module, own.node) not in found:
                found.append(Class(own.module, own.node))
    return found


def library_base(cls: Class) -> Kind | None:
    """What an object of the class is to TensorFlow, if it inherits from an optimizer, a cell or a layer."""
    roles = {role_of(base) for base in cls.module.bases(cls.node)}
    return Kind.KERAS if Role.KERAS in roles else Kind.BUILDER if roles - {None, Role.HOST} else None


def decorated(node: FunctionNode, *decorators: str) -> bool:
    written = getattr(node, "decorator_list", ())
    return any((getattr(each, "id", None) or getattr(each, "attr", None)) in decorators for each in written)
