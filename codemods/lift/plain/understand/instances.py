"""The variables of other objects: `target.params`, and what a constructor added to the collections.

A constructor is read once, with `{name}` for a scope that its caller names. Each call of it then adds
the same members again, under the name that it gives and spelled through the object that it makes.
"""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from codemods.lift.plain.model import Body, Code, Decline, Function, Stage, Symbol, symbols_of
from codemods.lift.plain.source import path_of
from codemods.lift.plain.understand.builder import Builder, Construction
from codemods.lift.plain.understand.graph import GLOBALS, Entry, Saved
from codemods.lift.plain.understand.values import Kind, Value, Variable
from codemods.lift.syntax import defaults_of

_LENDABLE = (Kind.VARIABLE, Kind.VARIABLES, Kind.KERAS, Kind.OPTIMIZER)


def is_built(b: Builder, value: Value) -> bool:
    """Whether `value` exists outside the traces, or `outside` can make it so."""
    if value.kind not in _LENDABLE and not value.lists_variables:
        return False
    return not (value.partial or value.effect or value.prerequisites) and _needs_no_trace(b, value.code)


def _needs_no_trace(b: Builder, code: Code) -> bool:
    return all(
        symbol in b.listings and _needs_no_trace(b, b.steps_of(symbol)[0].value)
        for symbol in symbols_of(code)
        if symbol.stage in (Stage.TRACE, Stage.FEED)
    )


def outside(b: Builder, code: Code) -> Code:
    """`code` for use outside the traces. A list of layers' variables is made again once they exist."""
    return tuple(
        _built_copy(b, piece) if isinstance(piece, Symbol) and piece in b.listings else piece
        for piece in code
    )


def _built_copy(b: Builder, listing: Symbol) -> Symbol:
    if (copy := b.listings[listing]) is None:
        (step,) = b.steps_of(listing)
        copy = b.listings[listing] = replace(listing, stage=Stage.BUILD)
        built = replace(
            step, stage=Stage.BUILD, value=outside(b, step.value), target=(copy,), defines=(copy,), late=True
        )
        built.comments, built.trailing = [], ""
        b.program.steps.insert(b.program.steps.index(step) + 1, built)
    return copy


def _through(b: Builder, receiver: Code, code: Code) -> Code | None:
    """A constructor's `code`, with `receiver` for `self`. None if it reads more than its own attributes."""
    pieces: Code = ()
    for piece in code:
        if isinstance(piece, str) or piece.stage is Stage.IMPORT:
            pieces += (piece,)
        elif piece.member_of:
            if (member := _through(b, receiver, piece.member_of)) is None:
                return None
            pieces += member
        elif piece.stage is Stage.OBJECT and piece.hint.startswith("self."):
            pieces += (*receiver, piece.hint.removeprefix("self"))
        elif piece.stage is Stage.BUILD and piece.body and piece.body.owner:
            original = piece.attribute_of or piece
            attribute = Symbol(f".{original.hint}", Stage.BUILD, b.at.body, b.now(), attribute_of=original)
            pieces += (attribute,) if piece.attribute_of else (*receiver, attribute)
        else:
            return None
    return pieces


def foreign(value: Value, code: Code) -> Value:
    """What is known of a built object wherever it came from: not its members, nor their names."""
    held = value.variables or ([Variable("", code, None)] if value.kind is Kind.KERAS else [])
    variables = frozenset(replace(variable, is_foreign=True) for variable in held)
    kind = Kind.VARIABLES if value.lists_variables else value.kind
    return Value(kind, code, atomic=True, dotted=value.dotted, variables=variables, has_weights=True)


def attribute(b: Builder, node: ast.Attribute, value: Value) -> Value:
    """`target.params`, where `value` is `self.params` in the only class that has one."""
    receiver = b.evaluate(b, node.value)
    usable = is_built(b, value) and receiver.is_plain and receiver.drawn is None
    if not usable or (code := _through(b, receiver.code, outside(b, value.code))) is None:
        raise Decline(f"another object's `{node.attr}` is used", node)
    return foreign(value, code)


def sizes(b: Builder) -> tuple[dict[str, int], int]:
    return {key: len(entries) for key, entries in b.graph.collections.items()}, len(b.graph.saved)


def take_out(b: Builder, body: Body, before: tuple[dict[str, int], int]) -> Construction:
    """Move what a constructor has just added out of the graph, so that each of its calls can add it."""
    lengths, saved = before
    added = {key: entries[lengths.get(key, 0) :] for key, entries in b.graph.collections.items()}
    made = Construction(body, added, b.graph.saved[saved:])
    for key, entries in b.graph.collections.items():
        del entries[lengths.get(key, 0) :]
    del b.graph.saved[saved:]
    return made


def adopt(b: Builder, made: Construction, call: ast.Call) -> None:
    """Add an object's variables to the collections: by value if it has a name of its own."""
    receiver = _name_of(b, call)
    fields = _literal_arguments(b, call)
    names = [entry.name for entries in made.collections.values() for entry in entries if entry.name]
    used = {match[0] for name in names if (match := re.match(r"\{\w+\}", name))}
    others = [entry.name or "" for entry in b.graph.collections.get(GLOBALS, [])]
    filters = {scope for body, scope in b.lives.filtered_by if body is made.body}
    # A filter matches by prefix, and a scope that is opened again gives its variables other names.
    prefixes = [_filled(scope, fields) for scope in (*filters, *(f"{field}/" for field in used))]
    if receiver and not any(
        "{" in prefix or "{" in name or re.match(prefix, name)
        for prefix in prefixes
        for name in ("", *others)
    ):
        made.adopted.add(call)
    else:
        receiver = None
    for key, entries in made.collections.items():
        b.graph.collections.setdefault(key, []).extend(_entry(b, each, receiver, fields) for each in entries)
    for saved in made.saved:
        spelled = all(isinstance(piece, str) for piece in saved.renaming)
        code = _through(b, receiver, saved.code) if receiver and saved.code and spelled else None
        # Adam's powers are numbered across objects.
        b.graph.saved.append(
            Saved(None if len(made.adopted) > 1 and _is_slots(saved) else code, saved.renaming)
        )


def _is_slots(saved: Saved) -> bool:
    return bool(saved.code) and ".variables()" in (saved.code or ())


def _name_of(b: Builder, call: ast.Call) -> Code | None:
    """The name that only this object ever has."""
    parent = b.source.parent(call)
    statement = b.source.statement_of(call)
    if not isinstance(statement, ast.Assign) or statement is not b.at.statement or len(statement.targets) > 1:
        return None
    target = statement.targets[0]
    if isinstance(parent, ast.Tuple) and parent is statement.value and isinstance(target, ast.Tuple):
        target = target.elts[parent.elts.index(call)] if len(target.elts) == len(parent.elts) else target
    elif parent is not statement:
        return None
    place = b.source.place(target)
    if place is None or b.source.stores(place) != [target] or not b.is_own(place[0]):
        return None
    if b.at.body.owner and isinstance(target, ast.Name):
        return None  # the methods that are traced cannot see it
    return (Symbol(path_of(target) or "", Stage.OBJECT, b.at.body, b.now()),)


def _literal_arguments(b: Builder, call: ast.Call) -> dict[str, str]:
    if (passing := b.sessions.passings.get(call)) is None or any(k.arg is None for k in call.keywords):
        return {}
    defaults = {parameter.arg: value for parameter, value in defaults_of(passing.function.args).items()}
    given = defaults | passing.arguments
    values = {name: getattr(node, "value", None) for name, node in given.items()}
    return {
        f"{{{name}}}": value
        for name, value in values.items()
        if isinstance(value, str) and re.fullmatch(r"[\w-]+", value)
    }


def _filled(name: str, fields: dict[str, str]) -> str:
    return re.sub(r"\{\w+\}", lambda match: fields.get(match[0], match[0]), name)


def _entry(b: Builder, entry: Entry, receiver: Code | None, fields: dict[str, str]) -> Entry:
    name = entry.name and _filled(entry.name, fields)
    value = entry.value
    code = _through(b, receiver, value.code) if receiver and value and value.kind is Kind.VARIABLE else None
    if value is None or code is None:
        return Entry(name, None, b.at.body)
    variables = frozenset(replace(v, name=_filled(v.name, fields), code=code) for v in value.variables)
    return Entry(name, Value(Kind.VARIABLE, code, atomic=True, variables=variables), b.at.body)


def is_passed_to(b: Builder, function: Function) -> bool:
    return any(receiver is function for receiver, _ in b.passed)


def passed_value(b: Builder, function: Function, parameter: str) -> Value | None:
    """A parameter that was given a model, an optimizer or variables."""
    given = b.passed.get((function, parameter))
    if not given:
        return None
    if b.source.stores((function, parameter)):
        raise Decline(f"{parameter} holds different things at different times", function)
    return foreign(next(iter(given.values())), (Symbol(parameter, Stage.PYTHON, b.at.body, b.now()),))


def check_passed(b: Builder) -> None:
    """A function was read for its first caller, so all the others have to pass the same kind of thing."""
    for (function, parameter), given in b.passed.items():
        kinds = {
            (value.kind, value.dotted, frozenset((not each.name, each.trainable) for each in value.variables))
            for value in (foreign(each, ()) for each in given.values())
        }
        seen = b.frame(function).values.get(parameter)
        if len(given) != len(b.sessions.callers_of(function)) or len(kinds) > 1 or not seen or seen.is_plain:
            raise Decline(f"{parameter} is a part of the graph for some callers", function)
