"""What is known of an expression without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from codemods.lift.plain.model import Code, Stage, Step, Symbol, joined, symbols_of


class Kind(Enum):
    PYTHON = auto()
    KEY = auto()  # a collection's name, or a list with one: plain Python that only a graph has use for
    TENSOR = auto()  # also whatever else exists only inside a trace: shapes, distributions, lists of tensors
    VARIABLE = auto()
    VARIABLES = auto()  # a list of variables whose members may be unknown
    CONTAINER = auto()  # a list, tuple or dict with known members, some of them the graph's
    OPERATION = auto()  # an effect without a value
    INITIALIZER = auto()  # the operation that initializes variables
    OPTIMIZER = auto()
    SCHEDULE = auto()
    AVERAGES = auto()
    KERAS = auto()  # a layer or model: Keras's own, or one that stands for a function of tf.layers
    SYMBOLIC = auto()  # a tensor of Keras's functional API, which only describes a model
    CELL = auto()
    SAVER = auto()
    SCOPE = auto()
    LOST = auto()  # a tensor that exists only under some settings


@dataclass(frozen=True, eq=False)
class Variable:
    """A variable under its legacy name. `trainable` is None when only the running program knows."""

    name: str
    code: Code
    trainable: bool | None
    is_foreign: bool = False  # it came from a caller or another object


class _Unknown(Enum):
    UNKNOWN = auto()


UNKNOWN = _Unknown.UNKNOWN


@dataclass(frozen=True)
class Value:
    kind: Kind
    code: Code
    atomic: bool = False  # the code can be repeated, and needs no parentheses
    const: object = UNKNOWN
    firm: bool = False  # const and items come from literals, not from a setting that someone may edit
    constant_of: object = UNKNOWN  # the literal in `tf.constant(False)`
    dotted: str | None = None  # the TensorFlow function that this is
    items: tuple[Value, ...] | None = None
    keys: tuple[object, ...] | None = None  # of a dict
    partial: bool = False  # optimizer slots may follow the items
    element: Value | None = None  # what iterating gives, where the items are unknown
    unrolled: tuple[Value, ...] | None = None  # what iterating gives, for a `range` or `zip` that is known
    variables: frozenset[Variable] = frozenset()  # those that it may hold, or have a gradient for
    effect: bool = False
    drawn: int | None = None  # when it called Python that must not be called again, or in another order
    dims: Dims | None = None  # a tensor's static shape, with None for each size that is not known
    field: str | None = None  # "{name}" for a parameter, which may be the name of a scope
    is_unnamed: bool = False  # the variable of an unrolled loop
    is_instance: bool = False  # surely neither None nor a class: an op's output, an initializer
    has_weights: bool = False  # a Keras model that makes its variables without being called
    prerequisites: frozenset[Symbol] = frozenset()  # of an optimizer: the assignments of its rates
    as_loop: Code = ()  # a comprehension of effects, as a statement
    origin: ast.AST | Step | None = None  # `name = []`, until something reads the name

    @property
    def is_plain(self) -> bool:
        return self.kind is Kind.PYTHON

    @property
    def has_keras_variables(self) -> bool:
        """Keras names its own variables, and in Keras 3 they are not TensorFlow's."""
        return any(not variable.name for variable in self.variables)

    @property
    def lists_variables(self) -> bool:
        members = self.items if self.keys is None else None
        return self.kind is Kind.VARIABLES or bool(members and all(m.kind is Kind.VARIABLE for m in members))

    @property
    def variable_name(self) -> str | None:
        """The legacy name of a single variable, if the source settles it."""
        if self.kind is not Kind.VARIABLE or len(self.variables) != 1:
            return None
        (variable,) = self.variables
        return None if variable.is_foreign or "{" in variable.name else variable.name or None

    @property
    def symbol(self) -> Symbol | None:
        return self.code[0] if len(self.code) == 1 and isinstance(self.code[0], Symbol) else None

    @property
    def is_traced(self) -> bool:
        """Whether it can be computed only inside a function."""
        if self.kind in (Kind.TENSOR, Kind.OPERATION):
            return True
        if self.items is not None and any(item.is_traced for item in self.items):
            return True
        return any(s.stage in (Stage.TRACE, Stage.FEED) or s.lazy for s in symbols_of(self.code)) and (
            self.kind not in LAZY
        )


LAZY = (Kind.KERAS, Kind.CELL, Kind.AVERAGES)  # these make their variables when they are first traced

Dims = tuple[Value | None, ...]


def literal(const: object) -> Value:
    text = (
        f'"{const}"' if isinstance(const, str) and repr(const) == f"'{const}'" and '"' not in const else None
    )
    return Value(
        Kind.PYTHON, (text or repr(const),), atomic=not repr(const).startswith("-"), const=const, firm=True
    )


def derived(kind: Kind, code: Code, parts: Iterable[Value]) -> Value:
    """A value that is computed from `parts`."""
    parts = list(parts)
    return Value(
        kind,
        code,
        variables=frozenset().union(*(part.variables for part in parts)),
        effect=any(part.effect for part in parts),
        drawn=min((part.drawn for part in parts if part.drawn is not None), default=None),
    )


def container(
    items: Iterable[Value], keys: tuple[object, ...] | None = None, code: Code = (), is_tuple: bool = False
) -> Value:
    """A list, tuple or dict of `items`, spelled out unless `code` is given."""
    items = tuple(items)
    kinds = {item.kind for item in items}
    kind = (
        Kind.CONTAINER if kinds - {Kind.PYTHON, Kind.KEY} else Kind.KEY if Kind.KEY in kinds else Kind.PYTHON
    )
    code = code or display([item.code for item in items], keys, is_tuple)
    return replace(derived(kind, code, items), items=items, keys=keys, firm=True)


def display(codes: list[Code], keys: tuple[object, ...] | None = None, is_tuple: bool = False) -> Code:
    if keys is not None:
        return (
            "{",
            *joined((*literal(k).code, ": ", *code) for k, code in zip(keys, codes, strict=True)),
            "}",
        )
    return ("(", *joined(codes), ",)" if len(codes) == 1 else ")") if is_tuple else ("[", *joined(codes), "]")


def element_of(iterable: Value) -> Value:
    if iterable.is_plain:
        return Value(Kind.PYTHON, ("?",))
    if iterable.element:
        return replace(iterable.element, variables=iterable.element.variables or iterable.variables)
    kind = Kind.VARIABLE if iterable.lists_variables else Kind.TENSOR
    return Value(kind, ("?",), variables=iterable.variables)


def is_tuple(value: Value) -> bool:
    first = value.code[0]
    return value.keys is None and not (isinstance(first, str) and first.startswith("["))
