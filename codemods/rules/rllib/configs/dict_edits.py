"""Carrying out a plan on the source of a config whose keys are all visible."""

import ast
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from codemods.analysis.refs import Ref
from codemods.analysis.syntax import text_of, walk
from codemods.analysis.values import constants
from codemods.edit.edits import Piece
from codemods.engine import Edit, Finding, Level, Module, edits
from codemods.rules.rllib.configs import structure
from codemods.rules.rllib.configs.structure import Choice, Config, Entry, Merge, Part, Written
from codemods.rules.rllib.rewrites import quoted, replace_string
from tfshim.tables.rllib_plan import REASONS, Change


class NeedsRunTime(Exception):
    """The change cannot be written into the source without knowing more."""


@dataclass
class _DictChanges:
    rename: dict[str, str] = field(default_factory=dict)
    drop: set[str] = field(default_factory=set)
    put: dict[str, Piece | dict[str, Piece]] = field(default_factory=dict)


def literal(module: Module, value: Any, near: ast.AST) -> str:
    """A constant, quoted as the code around it quotes."""
    if not isinstance(value, str):
        return repr(value)
    like = next((node for node in walk(near) if text_of(node) is not None), None)
    return quoted(module, value, like) if like else json.dumps(value)


@dataclass
class ConfigEdits:
    """The edits for one config."""

    config: Config
    _dicts: dict[Ref, _DictChanges] = field(default_factory=dict)
    _others: list[tuple[Module, Edit]] = field(default_factory=list)
    # The entries that will stand under a key once the moves are made.
    _arriving: dict[str, list[Entry]] = field(default_factory=dict)
    # What was done, in words.
    said: list[str] = field(default_factory=list)
    # Where a value of the user's was replaced.
    notes: list[tuple[Module, Finding]] = field(default_factory=list)

    def carry_out(self, changes: list[Change]) -> None:
        for change in sorted(
            changes, key=lambda change: (change.action != "set", change.action == "default")
        ):
            if change.action == "default":
                self._default(change.key, change.value)
            elif change.action in ("set", "remove", "move", "copy"):
                for entry in self.config.under(change.key):
                    getattr(self, f"_{change.action}")(entry, change.value)
                if change.action in ("remove", "move"):
                    self._follow_reads(change)

    def edits(self) -> Iterator[tuple[Module, Edit]]:
        yield from self._others
        for (module, node), changes in self._dicts.items():
            assert isinstance(node, ast.Dict | ast.Call)
            put = {key: _pieces(module, value, node) for key, value in changes.put.items()}
            yield module, edits.edit_dict(node, rename=changes.rename, drop=changes.drop, put=put)
            if isinstance(node, ast.Dict) and len(put) > 2 and node.lineno == node.end_lineno:
                yield module, edits.transform(node, _OneEntryALine(_margin(module, node)))

    def _changes(self, module: Module, holder: ast.AST) -> _DictChanges:
        return self._dicts.setdefault(Ref(module, holder), _DictChanges())

    def _set(self, entry: Entry, value: Any) -> None:
        module, node = entry.value
        # The framework's strings have a rule of their own, which leaves "torch" alone.
        if constants(entry.value) != [value] and (entry.key != "framework" or value == "torch"):
            self._others.append((module, edits.replace(node, literal(module, value, node))))
            self.said.append(f"{entry.key} is {value}")
            if entry.key in REASONS:
                message = f'"{entry.key}" is set to {value}: {REASONS[entry.key]}'
                self.notes.append((module, Finding(node, message, level=Level.NOTE)))

    def _remove(self, entry: Entry, _value: None) -> None:
        module = entry.value.module
        if isinstance(entry.holder, ast.Subscript):
            self._others.append((module, edits.delete(_own_statement(module, entry.holder))))
        else:
            self._changes(module, entry.holder).drop.add(_name(entry.key))
        self.said.append(f"{entry.key} is gone")

    def _copy(self, entry: Entry, new: str) -> None:
        if isinstance(entry.holder, ast.Subscript):
            raise NeedsRunTime
        self._changes(entry.value.module, entry.holder).put[_name(new)] = entry.value.node

    def _move(self, entry: Entry, new: str) -> None:
        module, holder = entry.value.module, entry.holder
        self._arriving.setdefault(new, []).append(entry)
        self.said.append(f"{entry.key} is now {new}")
        if self.config.under(new):
            raise NeedsRunTime
        if _section(new) != _section(entry.key):
            self._move_into_section(entry, new)
        elif isinstance(holder, ast.Subscript):
            self._others.append((module, replace_string(module, holder.slice, _name(new))))
        else:
            self._changes(module, holder).rename[_name(entry.key)] = _name(new)

    def _move_into_section(self, entry: Entry, new: str) -> None:
        (module, value), holder, section = entry.value, entry.holder, _section(new)
        rivals = self.config.under(section)
        if _section(entry.key) or isinstance(holder, ast.Subscript):
            if _section(entry.key) or rivals or not self.config.starts_from_defaults:
                raise NeedsRunTime
            assert isinstance(holder, ast.Subscript)
            keys = "".join(f"[{quoted(module, name, holder.slice)}]" for name in new.split("."))
            self._others.append((module, edits.replace(holder, holder.value, keys)))
            return
        # Dicts are merged key by key, so one section would hide another.
        if any(entry.holder is not holder for entry in (*rivals, *self._moving_into(section))):
            raise NeedsRunTime
        self._changes(module, holder).drop.add(entry.key)
        if not rivals:
            self._put(module, holder, new, value)
        elif isinstance(rivals[0].value.node, ast.Dict):
            self._changes(module, rivals[0].value.node).put[_name(new)] = value
        else:
            raise NeedsRunTime

    def _moving_into(self, section: str) -> list[Entry]:
        return [
            entry for key, entries in self._arriving.items() if _section(key) == section for entry in entries
        ]

    def _put(self, module: Module, holder: ast.AST, key: str, value: Piece) -> None:
        put = self._changes(module, holder).put
        section = put.setdefault(_section(key), {}) if _section(key) else put
        assert isinstance(section, dict)
        section[_name(key)] = value

    def _default(self, key: str, value: Any) -> None:
        section = _section(key)
        if arriving := self._arriving.get(key):
            if section or any(structure.always_has(self.config.whole, entry.key) for entry in arriving):
                return
            raise NeedsRunTime
        places = [(place, key) for place in self._places(self.config.whole, section or key)]
        movers = {Ref(entry.value.module, entry.holder) for entry in self._moving_into(section) if section}
        if movers and places and {holder for holder, _ in places} != movers:
            raise NeedsRunTime
        if movers and not places and not self.config.under(section):  # The new section hides the default one.
            places = [(mover, key) for mover in movers if not isinstance(mover.node, ast.Subscript)]
        for entry in self.config.under(section) if section else ():
            places += [(place, _name(key)) for place in self._places(self.config.sections[entry], key)]
        for (module, holder), name in places:
            self._put(module, holder, name, literal(module, value, holder))
        self.said += [f"{key} is set to {value}"] * bool(places)

    def _places(self, part: Part, key: str) -> list[Ref]:
        """The dicts that must get a key for `part` always to have it, without hiding the user's own value."""
        if structure.always_has(part, key):
            return []
        if isinstance(part, Choice):
            return [place for inner in part.parts for place in self._places(inner, key)]
        if isinstance(part, Merge) and part.parts:
            mentioned = any(entry.key == key for entry in structure.entries(part))
            roomy = [inner for inner in part.parts if _has_room(inner)] or part.parts
            return self._places(part.parts[0] if mentioned else max(roomy, key=_size), key)
        if isinstance(part, Written) and not isinstance(part.holder.node, ast.Subscript):
            return [part.holder]
        raise NeedsRunTime

    def _follow_reads(self, change: Change) -> None:
        for section, (module, key) in self.config.reads:
            if section + str(text_of(key)) == change.key:
                if change.action == "remove" or _section(change.value) != _section(change.key):
                    raise NeedsRunTime
                self._others.append((module, replace_string(module, key, _name(change.value))))


@dataclass(frozen=True)
class _OneEntryALine:
    """Lays out a dict that has outgrown its line."""

    margin: str

    def __call__(self, display: Any) -> Any:
        import libcst as cst

        def line_break(indent: str) -> Any:
            return cst.ParenthesizedWhitespace(last_line=cst.SimpleWhitespace(indent))

        inner = self.margin + "    "
        *most, last = (
            entry.with_changes(comma=cst.Comma(whitespace_after=line_break(inner)))
            for entry in display.elements
        )
        return display.with_changes(
            elements=[*most, last.with_changes(comma=cst.Comma())],
            lbrace=cst.LeftCurlyBrace(line_break(inner)),
            rbrace=cst.RightCurlyBrace(line_break(self.margin)),
        )


def _margin(module: Module, node: ast.expr) -> str:
    line = module.lines[node.lineno - 1]
    return line[: len(line) - len(line.lstrip())]


def _section(key: str) -> str:
    return key.rpartition(".")[0]


def _name(key: str) -> str:
    return key.rpartition(".")[2]


def _size(part: Part) -> int:
    return len(structure.entries(part))


def _has_room(part: Part) -> bool:
    """Whether a part is a whole dict of its own, and no change to one or to one of its sections."""
    written = [leaf for leaf in structure.leaves(part) if isinstance(leaf, Written)]
    inner = bool(written) and all("." in entry.key for entry in written[0].entries) and _size(part) > 0
    return bool(written) and not isinstance(written[0].holder.node, ast.Subscript) and not inner


def _own_statement(module: Module, target: ast.Subscript) -> ast.stmt:
    statement = module.statement_of(target)
    if len(getattr(statement, "targets", ())) != 1:
        raise NeedsRunTime
    return statement


def _pieces(module: Module, value: Piece | dict[str, Piece], near: ast.AST) -> list[Piece]:
    if not isinstance(value, dict):
        return [value]
    pieces: list[Piece] = []
    for key, inner in value.items():
        pieces += [", " if pieces else "{", f"{literal(module, key, near)}: ", inner]
    return [*pieces, "}"]
