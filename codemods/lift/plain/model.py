"""The data that the stages of the plain form hand to each other."""

from __future__ import annotations

import ast
import bisect
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

_READS_VARIABLES = re.compile(r"\.(?!zero_state|apply\()")
_SEED = re.compile(r"\bseed\s*=")

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Decline(Exception):
    """The plain form cannot prove that it would keep the program's meaning."""

    def __init__(self, reason: str, node: ast.AST | None = None) -> None:
        super().__init__(f"line {getattr(node, 'lineno', '?')}: {reason}")


class Stage(Enum):
    """When a symbol gets its value."""

    IMPORT = auto()  # a dotted name that the output needs
    UNSEEN = auto()  # stands for what a helper reads by itself, and is spelled as nothing
    PYTHON = auto()  # one reading of a name of the program's own
    OBJECT = auto()  # the name of an object that plain code constructs once
    BUILD = auto()  # once, where the graph was built: variables, layers, optimizers, specs
    FEED = auto()  # on each call
    TRACE = auto()  # inside a traced function


@dataclass(eq=False)
class Symbol:
    """A value that is assigned once. `hint` is the name that it should get, such as `self.loss`."""

    hint: str
    stage: Stage
    body: Body | None = None
    time: int = 0
    depth: int | None = None  # how many helpers deep the user named it; None if we did
    scope: str = ""  # the variable scope, which tells apart two symbols of one name
    second_choice: str = ""  # the name that we gave it before the user did
    pinned: bool = False  # code that stays as it is spells it by its hint
    lazy: bool = False  # a layer: its variables exist once it has been called
    spec: Symbol | None = None  # of a feed
    member_of: Code = ()  # for a variable that is made inside a list or dict: `weights["h1"]`
    attribute_of: Symbol | None = None  # `.w` in `agent.w`, and the symbol that is `self.w` in its class

    def __repr__(self) -> str:
        return f"<{self.hint}>"


Code = tuple[str | Symbol, ...]
TAPE = Symbol("tape", Stage.TRACE)


def imported(dotted: str) -> Symbol:
    return Symbol(dotted, Stage.IMPORT)


def symbols_of(code: Code) -> Iterator[Symbol]:
    for piece in code:
        if isinstance(piece, Symbol):
            yield from symbols_of(piece.member_of) if piece.member_of else (piece,)


def has_a_seed(code: Code) -> bool:
    return any(isinstance(piece, str) and _SEED.search(piece) for piece in code)


def joined(codes: Iterable[Code], separator: str = ", ") -> Code:
    return tuple(piece for code in codes for piece in (separator, *code))[1:]


def indented(code: Code) -> Code:
    return tuple(piece.replace("\n", "\n    ") if isinstance(piece, str) else piece for piece in code)


def sketch(code: Code) -> str:
    """The code with each symbol under its hint: for printing, and for asking about its syntax."""
    return "".join(piece if isinstance(piece, str) else piece.hint for piece in code)


@dataclass(eq=False)
class Step:
    """One statement of the output. A step without a value only waits for `after`."""

    stage: Stage
    body: Body
    time: int
    statement: ast.stmt  # the statement of the body that it came from
    value: Code
    target: Code = ()
    after: frozenset[Symbol] = frozenset()  # control dependencies
    effect: bool = False
    differentiates: Symbol | None = None
    as_loop: Code = ()  # the same effect as a statement, for when nothing reads its value
    is_statement: bool = False  # the value is a whole `if` or `for`, which assigns `defines`
    optional: bool = False  # a build step that is left out if nothing needs it
    late: bool = False  # a build step that has to wait until layers and slots exist
    comments: list[str] = field(default_factory=list)
    trailing: str = ""
    defines: tuple[Symbol, ...] = ()

    @property
    def uses(self) -> list[Symbol]:
        return [*symbols_of(self.value), *sorted(self.after, key=lambda symbol: symbol.time)]

    @property
    def assigned(self) -> set[Symbol]:
        """The variables that it assigns by name, or counts its steps in."""
        pieces = ("", *self.value, "")
        return {
            piece
            for before, piece, after in zip(pieces, pieces[1:], pieces[2:], strict=False)
            if isinstance(piece, Symbol)
            and (sketch((after,)).startswith(".assign") or sketch((before,)).endswith("global_step="))
        }

    def layers(self, called: bool) -> set[Symbol]:
        """The layers that this step calls, or else those whose variables it reads."""
        return {
            piece
            for piece, following in zip(self.value, (*self.value[1:], ""), strict=False)
            if isinstance(piece, Symbol)
            and piece.lazy
            and bool(_READS_VARIABLES.match(sketch((following,)))) != called
        }

    def __repr__(self) -> str:
        target = f"{sketch(self.target)} = " if self.target else ""
        return f"{self.stage.name.lower()}: {target}{sketch(self.value)}"


@dataclass(frozen=True)
class Point:
    """A place where functions can be traced: the end of a stretch of building code."""

    statement: ast.stmt
    time: int
    before: bool = False


@dataclass(eq=False)
class Body:
    """A module, function or constructor, read from top to bottom."""

    node: ast.Module | Function
    owner: ast.ClassDef | None = None  # set for a constructor, whose state goes on `self`
    points: list[Point] = field(default_factory=list)
    changes: list[tuple[int, frozenset[str]]] = field(default_factory=list)  # to plain Python names
    mutations: list[tuple[int, frozenset[str]]] = field(default_factory=list)  # those made in place
    # What a layer reads only when it is traced: through a function of the user's, or in an array it holds.
    closed_over: list[Symbol] = field(default_factory=list)
    held: list[Symbol] = field(default_factory=list)
    copies: dict[str, tuple[int, str]] = field(default_factory=dict)  # `self.x = x`: when, and where to

    def is_changed(self, symbol: Symbol, until: int, in_place: bool = False) -> bool:
        """Whether a name of the program's may have another value by then."""
        changes = self.mutations if in_place else self.changes
        start = bisect.bisect_right(changes, symbol.time, key=lambda change: change[0])
        between = itertools.takewhile(
            lambda change: change[0] < until, itertools.islice(changes, start, None)
        )
        return symbol.stage is Stage.PYTHON and any(symbol.hint in names for _, names in between)

    def copy_of(self, local: str) -> str | None:
        """The attribute that has a local's value wherever functions are traced."""
        time, path = self.copies.get(local, (0, None))
        changed = any(when > time and {local, path} & names for when, names in self.changes)
        return None if changed or time > self.points[0].time else path

    def __repr__(self) -> str:
        return getattr(self.owner or self.node, "name", "<module>")


@dataclass(frozen=True)
class Fetch:
    """What a run asks for: `code` gives its result, and `leaves` are the symbols that must be computed."""

    code: Code
    leaves: tuple[Symbol, ...]
    names: tuple[str, ...]
    has_effect: bool


@dataclass(frozen=True)
class Run:
    call: ast.Call
    fetch: Fetch
    feeds: dict[Symbol, ast.expr]
    receiver: str  # the object whose graph this is, as the call site spells it
    time: int
    whole_feed: ast.expr | None = None  # a dict that stays, with names for its keys
    kept_targets: tuple[ast.expr, ...] | None = None  # `_, loss = run(...)` keeps only `loss`


@dataclass(eq=False)
class Block:
    """Steps that several functions need, and that become one function of their own."""

    steps: list[Step]
    inputs: list[Symbol]
    outputs: list[Symbol]
    point: Point


@dataclass(eq=False)
class Slice:
    """One traced function, and the runs that it stands for."""

    body: Body
    point: Point
    fetch: Fetch
    parameters: list[Symbol]
    steps: list[Step]
    runs: list[Run]
    taped: list[Step | Block] = field(default_factory=list)
    rest: list[Step | Block] = field(default_factory=list)


@dataclass(frozen=True)
class Patch:
    """New text for `start:end` of the source. A range among the pieces is source that is kept."""

    start: int
    end: int
    pieces: tuple[str | Symbol | range, ...] = ()


@dataclass
class Program:
    bodies: list[Body] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    replaced: set[ast.stmt] = field(default_factory=set)  # give way to their build steps, if any
    unwrapped: set[ast.With] = field(default_factory=set)
    consumed: set[ast.AST] = field(default_factory=set)  # every node that is not in the output as it stands
    moved_comments: set[int] = field(default_factory=set)  # by line
    patches: list[Patch] = field(default_factory=list)
    feed_keys: dict[ast.expr, Symbol] = field(default_factory=dict)  # in feed dicts that stay
    pinned: list[Symbol] = field(default_factory=list)  # built objects that running code names
    exposed: dict[Symbol, int] = field(default_factory=dict)  # those that other code reads, and from when
    readers: set[tuple[Symbol, Body]] = field(default_factory=set)  # where that code is
    reserved: set[str] = field(default_factory=set)  # variables of comprehensions and lambdas
    eager_tensors: set[Symbol] = field(default_factory=set)  # initial values, computed once

    def consume(self, node: ast.AST) -> None:
        self.consumed.update(ast.walk(node))

    def __str__(self) -> str:
        runs = (
            f"line {run.call.lineno}: {sketch(run.fetch.code)} from {list(run.feeds)}" for run in self.runs
        )
        return "\n".join([*(f"{step.body}: {step}" for step in self.steps), *runs])
