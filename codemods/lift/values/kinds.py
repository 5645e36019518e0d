"""What an expression may hold, as far as lifting cares."""

import ast
import enum
from collections.abc import Iterable
from typing import NamedTuple

from codemods.analysis.classes import ancestry
from codemods.analysis.refs import Ref
from codemods.analysis.signatures import FunctionNode
from codemods.engine import Module
from codemods.lift.values.catalogue import Role, role_of


class Kind(enum.Enum):
    DATA = enum.auto()  # plain Python, or nothing that we know
    SPEC = enum.auto()  # a placeholder, which becomes a tf.TensorSpec
    TENSOR = enum.auto()
    EFFECT = enum.auto()  # a tensor or operation that changes variables
    OUTPUT = enum.auto()  # a tensor that code only keeps, to fetch or export it: a function's `Output`
    VARIABLE = enum.auto()
    INITIALIZER = enum.auto()  # the operation that initializes variables
    BUILDER = enum.auto()  # an optimizer, cell or distribution: its methods make operations
    KERAS = enum.auto()  # a Keras layer, model or optimizer
    KERAS_TENSOR = enum.auto()
    KERAS_FUNCTION = enum.auto()  # calling it runs the graph
    GRAPH = enum.auto()
    SCOPE = enum.auto()
    DATASET = enum.auto()
    ITERATOR = enum.auto()
    SAVER = enum.auto()
    WRITER = enum.auto()

    # Enum's own hash is written in Python, and the analysis spends its time in sets.
    __hash__ = object.__hash__


class Session(NamedTuple):
    """`site` made it. None stands for whichever session is the default."""

    site: ast.Call | None


class Library(NamedTuple):
    dotted: str


class Class(NamedTuple):
    module: Module
    node: ast.ClassDef

    @property
    def ref(self) -> Ref:
        return Ref(self.module, self.node)


class Instance(NamedTuple):
    of: Class


class Function(NamedTuple):
    """With `is_bound`, a call fills its parameters from the second on."""

    module: Module
    node: FunctionNode
    is_bound: bool = False


class Box(NamedTuple):
    """All the lists, tuples or dicts that one origin makes. `level` tells apart those that it nests."""

    origin: Ref
    is_dict: bool = False
    level: int = 0

    @property
    def site(self) -> ast.AST:
        """The expression, parameter or generator in the source."""
        node: ast.AST = getattr(self.origin.node, "site", self.origin.node)
        return node


Value = Kind | Session | Library | Class | Instance | Function | Box
Values = frozenset[Value]

NOTHING: Values = frozenset()
DATA: Values = frozenset([Kind.DATA])
TENSOR: Values = frozenset([Kind.TENSOR])
VARIABLE: Values = frozenset([Kind.VARIABLE])
OUTPUT: Values = frozenset([Kind.OUTPUT])
# What stands for a tensor, but is none until a trace takes it as an argument.
INPUTS: Values = frozenset([Kind.SPEC, Kind.KERAS_TENSOR])
SYMBOLIC: Values = frozenset([Kind.SPEC, Kind.TENSOR, Kind.EFFECT, Kind.VARIABLE])


def union(sets: Iterable[Iterable[Value]]) -> Values:
    return NOTHING.union(*sets)


def boxes(values: Values) -> list[Box]:
    return [value for value in values if type(value) is Box]


def lineage(cls: Class) -> list[Class]:
    return [Class(*base) for base in ancestry(cls.ref)]  # type: ignore[arg-type]


def library_base(cls: Class) -> Kind | None:
    """What an object of the class is to TensorFlow, if it inherits from an optimizer, a cell or a layer."""
    roles = {role_of(base) for base in cls.module.bases(cls.node)}
    return Kind.KERAS if Role.KERAS in roles else Kind.BUILDER if roles - {None, Role.HOST} else None
