"""Editing comma-separated lists with libcst, so that their layout and comments stay."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import libcst as cst

from codemods.edit import concrete

# Gives the libcst expression for some pieces of code.
Build = Callable[[Any], cst.BaseExpression]
NOTHING = cst.SimpleWhitespace("")
_LINE_LENGTH = 100
_TIGHT = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def call(
    node: cst.Call,
    build: Build,
    rename: Mapping[str | int, str],
    drop: Collection[str | int],
    put: Mapping[str | int, Any],
    func: Any = None,
) -> cst.Call:
    values = dict(put)
    slots: list[cst.Arg | None] = []
    for position, arg in enumerate(node.args):
        key: str | int = arg.keyword.value if arg.keyword else position
        if key in rename:
            arg = arg.with_changes(keyword=cst.Name(rename[key]), equal=arg.equal if arg.keyword else _TIGHT)
        if key not in drop and (name := rename.get(key, key) if key not in values else key) in values:
            arg = arg.with_changes(value=build(values.pop(name)))
        slots.append(None if key in drop else arg)
    added = [
        cst.Arg(build(value), cst.Name(key), _TIGHT) if isinstance(key, str) else cst.Arg(build(value))
        for key, value in values.items()
    ]
    closing = gap_after(node.args[-1], node.args[-1].whitespace_after_arg) if node.args else NOTHING
    slots = [arg and arg.with_changes(whitespace_after_arg=NOTHING) for arg in slots]
    opening, args, closing = relist(node.whitespace_before_args, node.args, slots, added, closing)
    if len(args) > 1:
        args = [_parenthesised(arg) for arg in args]
    if args:
        args[-1] = args[-1].with_changes(whitespace_after_arg=closing)
    callee = node.func if func is None else build(func)
    return node.with_changes(func=callee, args=args, whitespace_before_args=opening)


def dictionary(
    node: cst.Dict, build: Build, rename: Mapping[str, str], drop: Collection[str], put: Mapping[str, Any]
) -> cst.Dict:
    keys = [getattr(element, "key", None) for element in node.elements]
    quote = next((key.quote[0] for key in keys if isinstance(key, cst.SimpleString)), '"')
    values = dict(put)
    slots: list[cst.BaseDictElement | None] = []
    for element, written in zip(node.elements, keys, strict=True):
        key = str(written.evaluated_value) if isinstance(written, cst.SimpleString) else ""
        if key in rename:
            element = element.with_changes(key=_string(rename[key], quote))
        if key not in drop and rename.get(key, key) in put:
            values.pop(rename.get(key, key), None)
            element = element.with_changes(value=build(put[rename.get(key, key)]))
        slots.append(None if key in drop else element)
    added = [cst.DictElement(_string(key, quote), build(value)) for key, value in values.items()]
    opening, elements, closing = relist(
        node.lbrace.whitespace_after, node.elements, slots, added, node.rbrace.whitespace_before
    )
    return cst.Dict(elements, cst.LeftCurlyBrace(opening), cst.RightCurlyBrace(closing), node.lpar, node.rpar)


def aliases(line: Any, build: Build, drop: Collection[int], add: Sequence[str]) -> Any:
    node = line.body[0]
    slots = [None if position in drop else alias for position, alias in enumerate(node.names)]
    added = [_alias(build, *code.split(" as ")) for code in add]
    if not getattr(node, "lpar", None):
        kept = [alias.with_changes(comma=cst.MaybeSentinel.DEFAULT) for alias in (*slots, *added) if alias]
        if added and list(node.names) == sorted(node.names, key=_name):
            kept.sort(key=_name)
        node = node.with_changes(names=kept)
        if added and isinstance(node, cst.ImportFrom) and len(concrete.code_of(node)) > _LINE_LENGTH:
            node = _one_name_a_line(node, kept)
        return line.with_changes(body=[node])
    closing = gap_after(node.names[-1], node.rpar.whitespace_before)
    opening, kept, closing = relist(node.lpar.whitespace_after, node.names, slots, added, closing)
    node = node.with_changes(names=kept, lpar=cst.LeftParen(opening), rpar=cst.RightParen(closing))
    return line.with_changes(body=[node])


def _name(alias: cst.ImportAlias) -> str:
    return alias.evaluated_name


def _one_name_a_line(node: cst.ImportFrom, names: Sequence[cst.ImportAlias]) -> cst.ImportFrom:
    inside = _break(cst.SimpleWhitespace("    "))
    listed = [alias.with_changes(comma=cst.Comma(whitespace_after=inside)) for alias in names[:-1]]
    listed.append(names[-1].with_changes(comma=cst.Comma()))
    return node.with_changes(names=listed, lpar=cst.LeftParen(inside), rpar=cst.RightParen(_break(NOTHING)))


def _alias(build: Build, name: str, local: str | None = None) -> cst.ImportAlias:
    dotted: Any = build(name)
    return cst.ImportAlias(dotted, cst.AsName(cst.Name(local)) if local else None)


def comma_like(gap: Any) -> cst.Comma:
    """The comma after an item that is put in at a gap: it breaks the line if the gap does."""
    return cst.Comma(whitespace_after=_break(gap.last_line) if _is_break(gap) else cst.SimpleWhitespace(" "))


def gap_after(item: Any, otherwise: Any) -> Any:
    """libcst gives the space before a closing bracket to a trailing comma, or else to a neighbour."""
    has_own = isinstance(item.comma, cst.Comma) and not item.comma.whitespace_after.empty
    return item.comma.whitespace_after if has_own else otherwise


def relist(
    opening: Any, old: Sequence[Any], slots: Sequence[Any], added: Sequence[Any], closing: Any
) -> tuple[Any, list[Any], Any]:
    """The opening gap, the items and the closing gap of a list. A slot is None where an item goes."""
    trailing_comma = bool(old) and isinstance(old[-1].comma, cst.Comma)
    # gaps[i] is the space before items[i]; the last is the space before the closing bracket.
    items, gaps = [], [opening]
    for position, (before, after) in enumerate(zip(old, slots, strict=True)):
        last = position == len(old) - 1
        following = closing if last else before.comma.whitespace_after
        if after is None:
            gaps[-1] = _joined(gaps[-1], following, closes=last)
        else:
            items.append(after)
            gaps.append(following)
    if added:
        inner = [opening, *(item.comma.whitespace_after for item in old[:-1])]
        indent = inner[-1].last_line if old and _is_break(inner[-1]) else None
        closing = gaps.pop() if items or _is_break(gaps[-1]) else NOTHING
        if _is_break(closing) and (indent or _comments(closing)):
            gaps.append(closing.with_changes(last_line=indent or closing.last_line))
            closing = _break(closing.last_line)
        elif items:
            gaps.append(_break(indent) if indent else cst.SimpleWhitespace(" "))
        elif not gaps:
            gaps.append(NOTHING)
        gaps += [_break(indent) if indent else cst.SimpleWhitespace(" ") for _ in added[1:]]
        gaps.append(closing)
        items += added
    for position, item in enumerate(items):
        comma: Any = cst.Comma(whitespace_after=gaps[position + 1])
        if position == len(items) - 1:
            comma = cst.Comma() if trailing_comma else cst.MaybeSentinel.DEFAULT
        items[position] = item.with_changes(comma=comma)
    if not items:
        return gaps[0] if _comments(gaps[0]) else NOTHING, [], NOTHING
    return gaps[0], items, gaps[-1]


def _joined(before: Any, after: Any, closes: bool) -> Any:
    """One gap for the two around an item that goes, with the comments of both."""
    if not _comments(before) and not _comments(after):
        return (
            after if closes or (_is_break(after) and not _is_break(before) and not before.empty) else before
        )
    if not _is_break(before):
        return after
    if not _is_break(after):
        return before
    lines = [cst.EmptyLine(whitespace=before.last_line, comment=comment) for comment in _comments(after)]
    return before.with_changes(empty_lines=[*before.empty_lines, *lines], last_line=after.last_line)


def _is_break(gap: Any) -> bool:
    return isinstance(gap, cst.ParenthesizedWhitespace)


def _break(indent: cst.SimpleWhitespace) -> cst.ParenthesizedWhitespace:
    return cst.ParenthesizedWhitespace(indent=True, last_line=indent)


def _comments(gap: Any) -> list[cst.Comment]:
    return (
        [line.comment for line in (gap.first_line, *gap.empty_lines) if line.comment]
        if _is_break(gap)
        else []
    )


def _string(text: str, quote: str) -> cst.SimpleString:
    return cst.SimpleString(quote + text + quote if text.isidentifier() else repr(text))


def _parenthesised(arg: cst.Arg) -> cst.Arg:
    if isinstance(arg.value, cst.GeneratorExp):
        return arg.with_changes(value=concrete.bracketed(arg.value))
    return arg
