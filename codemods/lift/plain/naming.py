"""The third stage: a name for every symbol and function, the user's wherever it is free."""

from __future__ import annotations

import ast
import re
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from codemods.lift.plain.model import (
    TAPE,
    Block,
    Body,
    Code,
    Decline,
    Function,
    Program,
    Slice,
    Stage,
    Symbol,
    symbols_of,
)
from codemods.lift.plain.slicing import Sliced
from codemods.lift.plain.source import DEFINITIONS, Source, path_of
from codemods.lift.plain.steps import Unit, defines_of, steps_of, uses_of
from codemods.lift.syntax import first_free

_SELF = "self."
_THE_USERS = (Stage.PYTHON, Stage.OBJECT)
_THREAD_MEMBERS = frozenset(dir(threading.Thread))


def _bare(hint: str) -> str:
    return hint.removeprefix(_SELF)


def _claim(wishes: Sequence[str], taken: set[str]) -> str:
    name = first_free(wishes, wishes[-1], taken)
    taken.add(name)
    return name


def _wishes_for(function: Slice) -> list[str]:
    names = [re.sub(r"_?ops?$", "", name.strip("_")) or "step" for name in function.fetch.names] or [
        "outputs"
    ]
    if any(step.differentiates for step in function.steps) and function.fetch.has_effect:
        first = "train_step" if names[0] in ("train", "optimizer", "optimiser", "opt", "step") else names[0]
        return [first, "_and_".join([first, *names[1:3]])] if len(names) > 1 else [first]
    joined = "_and_".join(names[:3])
    return [joined, f"run_{joined}" if function.fetch.has_effect else f"compute_{joined}"]


@dataclass(frozen=True)
class _Namespace:
    """What one body has to name, and the names that are taken there. Outside a class the two sets are one."""

    body: Body
    slices: list[Slice]
    state: list[Symbol]
    in_functions: set[Symbol]
    local: set[str]
    attributes: set[str]

    def taken(self, on_self: bool) -> set[str]:
        return self.attributes if on_self else self.local

    def wishes(self, symbol: Symbol, on_self: bool) -> list[str]:
        bare, scope = _bare(symbol.hint), re.sub(r"\W+", "_", symbol.scope).strip("_")
        has_prefix = scope and f"{scope}_".isidentifier() and not bare.startswith(scope)
        scoped = f"{scope}_{bare}" if has_prefix else bare
        wishes = [scoped] if self._rivals[bare] > 1 else [bare, scoped]
        if symbol.lazy and symbol.depth is None and not on_self and bare in self._tensors:
            wishes = [f"{bare}_layer"]
        return [*wishes, symbol.second_choice] if symbol.second_choice and wishes[-1] == bare else wishes

    @cached_property
    def _rivals(self) -> Counter[str]:
        return Counter(_bare(symbol.hint) for symbol in self.state)

    @cached_property
    def _tensors(self) -> set[str]:
        return {symbol.hint for each in self.slices for step in each.steps for symbol in step.defines}


class Names:
    """`of` spells symbols outside functions and feeds; `functions` names slices and blocks."""

    def __init__(self, source: Source, program: Program, sliced: Sliced) -> None:
        self._source, self._program, self._sliced = source, program, sliced
        self.of: dict[Symbol, str] = {}
        self.functions: dict[Slice | Block, str] = {}
        self.methods: dict[Slice, str] = {}
        self.captures: dict[Body, dict[str, str]] = {}  # a constructor's locals, as attributes
        self._emitted = [*sliced.built, *(step for each in sliced.slices for step in each.steps)]
        spelled = {self._import(s) for step in self._emitted for s in step.uses if s.stage is Stage.IMPORT}
        pieces = [piece for patch in program.patches for piece in patch.pieces if isinstance(piece, Symbol)]
        spelled |= {self._import(piece) for piece in pieces if piece.stage is Stage.IMPORT}
        self.traced = source.module.name_for("tfshim.eager.traced") if sliced.slices else ""
        self._everywhere = (
            {name.partition(".")[0] for name in spelled}
            | program.reserved
            | {self.traced, "zip", "list", "self"}
        )
        self._readers: dict[Symbol, set[Body]] = {}
        for symbol, reader in (
            *program.readers,
            *((s, step.body) for step in self._emitted for s in step.uses),
        ):
            self._readers.setdefault(symbol, set()).add(reader)
        self._given: dict[Body, set[str]] = {}
        for body in sorted(program.bodies, key=lambda body: len(list(source.ancestors(body.node)))):
            self._name_body(body)
        self._name_feeds()

    def _import(self, symbol: Symbol) -> str:
        return self._source.module.name_for(symbol.hint)

    def _staying(self, scope: ast.AST) -> list[ast.AST]:
        return [node for node in ast.walk(scope) if node not in self._program.consumed]

    def _taken_names(self, body: Body, inner_scopes: bool) -> set[str]:
        """The names that something made in this body must not have."""
        taken = set(self._everywhere)
        around = [body.node, *self._source.ancestors(body.node)]
        for node in self._staying(body.node):
            if isinstance(node, ast.Name) and (inner_scopes or self._source.home(node) in around):
                taken.add(node.id)
            elif isinstance(node, (ast.arg, ast.alias, *DEFINITIONS)) and (
                inner_scopes or self._source.module.scope_of(node) is body.node
            ):
                taken.add(
                    getattr(node, "asname", None) or getattr(node, "arg", None) or getattr(node, "name", "")
                )
        for step in self._emitted:
            if step.body.node is body.node or body.node in self._source.ancestors(step.body.node):
                taken.update(s.hint for s in (*step.uses, *step.defines) if s.stage in _THE_USERS)
        return taken.union(*(names for other, names in self._given.items() if other.node in around))

    def _taken_attributes(self, body: Body) -> set[str]:
        assert body.owner
        taken = self._source.bound_in(body.owner) - {
            f.name for f in self._source.functions if f in self._program.replaced
        }
        taken |= {
            _bare(path) for node in self._staying(body.owner) if (path := path_of(node)) and "." in path
        }
        taken |= {
            n.attr
            for n in self._staying(self._source.tree)
            if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store) and not path_of(n)
        }
        if any(path_of(base) != "object" for base in body.owner.bases):
            taken |= {*_THREAD_MEMBERS, "_target", "_args", "_kwargs", "_name", "_started"}
        symbols = (s for step in self._emitted if step.body is body for s in (*step.uses, *step.defines))
        return taken | {
            _bare(s.hint) for s in symbols if s.stage is Stage.PYTHON and s.hint.startswith(_SELF)
        }

    def _hiding(self, symbol: Symbol, body: Body) -> set[str]:
        """The names of the inner functions that read `symbol`."""
        readers = [] if body.owner else self._readers.get(symbol, set()) - {body}
        scopes = {each for reader in readers for each in (reader.node, *self._source.ancestors(reader.node))}
        scopes -= {body.node, *self._source.ancestors(body.node)}
        return {name for each in scopes if isinstance(each, Function) for name in self._source.bound_in(each)}

    def _name_body(self, body: Body) -> None:
        slices = [each for each in self._sliced.slices if each.body is body]
        built = (step for step in self._sliced.built if step.body is body)
        state = [symbol for step in built for symbol in step.defines if symbol.stage is Stage.BUILD]
        if not slices and not state:
            return
        in_functions = {s for each in slices for step in each.steps for s in step.uses}
        in_functions.update(s for each in slices for s in symbols_of(each.fetch.code))
        in_functions.update(self._sliced.exposed)
        local = self._taken_names(body, inner_scopes=False)
        before = set(local)
        attributes = self._taken_attributes(body) if body.owner else local
        space = _Namespace(body, slices, state, in_functions, local, attributes)

        named_by_the_user = (symbol for symbol in state if symbol.depth is not None or symbol.pinned)
        for symbol in sorted(named_by_the_user, key=lambda symbol: (not symbol.pinned, symbol.depth)):
            self._name_state(space, symbol)
        # A function takes the name of the tensor that it stands for, ahead of what the user never named.
        self._name_functions(space)
        for symbol in state:
            if symbol not in self.of:
                self._name_state(space, symbol)
        self._name_methods_and_blocks(space)
        if body.owner:
            self._name_captures(space)
        self._given[body] = local - before

    def _name_state(self, space: _Namespace, symbol: Symbol) -> None:
        is_attribute = symbol.hint.startswith(_SELF)
        on_self = bool(space.body.owner) and (symbol in space.in_functions or is_attribute)
        if not symbol.pinned:
            name = _claim(
                space.wishes(symbol, on_self), space.taken(on_self) | self._hiding(symbol, space.body)
            )
        elif on_self == is_attribute and sum(s.pinned and s.hint == symbol.hint for s in space.state) == 1:
            name = _bare(symbol.hint)
        else:
            raise Decline(f"{symbol.hint} has to keep its name, and cannot")
        space.taken(on_self).add(name)
        self.of[symbol] = _SELF + name if on_self else name

    def _name_functions(self, space: _Namespace) -> None:
        body = space.body
        taken = space.attributes if body.owner else self._taken_names(body, inner_scopes=True) | space.local
        for each in sorted(space.slices, key=lambda each: len(each.fetch.names)):
            self.functions[each] = _claim(_wishes_for(each), taken)
            space.attributes.add(self.functions[each])

    def _name_methods_and_blocks(self, space: _Namespace) -> None:
        owner = space.body.owner
        for each in space.slices if owner else ():
            name = self.functions[each]
            self.methods[each] = _claim([f"_{name}", f"_trace_{name}"], space.attributes)
        for block in self._sliced.blocks:
            if block.steps[0].body is space.body:
                name = "_and_".join(_bare(symbol.hint).strip("_") for symbol in block.outputs[-2:])
                wishes = [f"_{name}", f"_{name}_of"] if owner else [f"{name}_of"]
                whole = next((each for each in space.slices if owner and is_just(each, block)), None)
                self.functions[block] = self.methods[whole] if whole else _claim(wishes, space.attributes)

    def _name_captures(self, space: _Namespace) -> None:
        body = space.body
        locals_read = {s.hint for s in space.in_functions if s.stage is Stage.PYTHON and s.body is body}
        self.captures[body] = {
            name: body.copy_of(name) or _SELF + _claim([name, f"_{name}"], space.attributes)
            for name in sorted(locals_read)
        }

    def _name_feeds(self) -> None:
        for body in self._program.bodies:
            slices = [each for each in self._sliced.slices if each.body is body]
            feeds = sorted({feed for each in slices for feed in each.parameters}, key=lambda feed: feed.time)
            taken = self._read_by(body, [step for each in slices for step in each.steps]) | {"jit_compile"}
            taken |= {self.of[feed] for feed in feeds if feed in self.of}
            for feed in feeds:
                if feed not in self.of:
                    self.of[feed] = _claim([_bare(feed.hint)], taken)
                elif self.of[feed] in self._read_by(body, [step for each in slices for step in each.steps]):
                    raise Decline(f"{feed.hint} means two things in one function")

    def _read_by(self, body: Body, units: Iterable[Unit]) -> set[str]:
        """The outer names that code inside a function reads, and that its own names must not hide."""
        taken = set(self._everywhere)
        for unit in units:
            if isinstance(unit, Block):
                taken.add(self.functions[unit] if not body.owner else "self")
            else:
                outer = (s for s in unit.uses if s.stage in (*_THE_USERS, Stage.BUILD) and not s.attribute_of)
                taken.update(self.spell((symbol,), body).partition(".")[0] for symbol in outer)
        return taken

    def locals_of(
        self, body: Body, inputs: list[Symbol], units: list[Unit], result: Code
    ) -> dict[Symbol, str]:
        """Names inside one function. As in the user's code, a name is used again once its value is dead."""
        outer = self._read_by(body, units) | {
            self.spell((s,), body) for s in symbols_of(result) if s.stage is Stage.BUILD
        }
        last_use = {
            symbol: index
            for index, unit in enumerate(units)
            for symbol in (*uses_of(unit), *defines_of(unit))
        }
        last_use |= dict.fromkeys(symbols_of(result), len(units))
        names = {s: self.of[s] for s in inputs if s.stage is Stage.FEED and s in self.of}
        for symbol in inputs:
            if symbol not in names:
                names[symbol] = _claim([_bare(symbol.hint)], outer | set(names.values()))
        if any(step.differentiates for step in steps_of(units)):
            hints = {_bare(s.hint) for unit in units for s in defines_of(unit)}
            outer.add(names.setdefault(TAPE, _claim(["tape"], outer | hints | set(names.values()))))
        for index, unit in enumerate(units):
            live = outer | {name for symbol, name in names.items() if last_use.get(symbol, -1) > index}
            if getattr(unit, "is_statement", False):
                live |= {names[symbol] for symbol in uses_of(unit) if symbol in names}
            for symbol in defines_of(unit):
                if symbol not in names:
                    names[symbol] = _claim([_bare(symbol.hint)], live)
        return names

    def spell(self, code: Code, inside: Body | None = None, local: dict[Symbol, str] | None = None) -> str:
        """The text of `code`, in a function of the body `inside`, or else where the graph is built."""
        return "".join(p if isinstance(p, str) else self._spell(p, inside, local or {}) for p in code)

    def _spell(self, symbol: Symbol, inside: Body | None, local: dict[Symbol, str]) -> str:
        if symbol.stage is Stage.UNSEEN:
            return ""
        if symbol.stage is Stage.IMPORT:
            return self._import(symbol)
        if symbol.stage is Stage.OBJECT:
            return symbol.hint
        if symbol.attribute_of:
            return self.of[symbol.attribute_of].removeprefix("self")
        if symbol.member_of:
            return self.spell(symbol.member_of, inside, local)
        if symbol.stage is Stage.PYTHON:
            captured = inside and inside.owner and symbol.body is inside
            return self.captures[inside][symbol.hint] if inside and captured else symbol.hint
        return local.get(symbol) or self.of[symbol]


def is_just(function: Slice, block: Block) -> bool:
    """Whether a function does nothing but call a block, which can then take its place."""
    same = function.parameters == block.inputs and function.fetch.code == tuple(block.outputs)
    return same and [*function.taped, *function.rest] == [block]
