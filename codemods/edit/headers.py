"""Transforms of what stands before a block's colon: decorators, bases, parameters and contexts."""

from collections.abc import Collection
from typing import Any

import libcst as cst

from codemods.edit import lists
from codemods.edit.lists import Build

Definition = cst.FunctionDef | cst.ClassDef


def decorate(node: Definition, build: Build, code: Any) -> Definition:
    return node.with_changes(decorators=[cst.Decorator(build(code)), *node.decorators])


def undecorate(node: Definition, build: Build, code: Any) -> Definition:
    """The decorator's comments stay where it was."""
    gone = build(code)
    kept: list[cst.Decorator] = []
    lines: list[cst.EmptyLine] = []
    for decorator in node.decorators:
        lines += decorator.leading_lines
        if not decorator.decorator.deep_equals(gone):
            kept.append(decorator.with_changes(leading_lines=lines))
            lines = []
        elif comment := decorator.trailing_whitespace.comment:
            lines.append(cst.EmptyLine(comment=comment))
    return node.with_changes(decorators=kept, lines_after_decorators=[*lines, *node.lines_after_decorators])


def add_base(node: cst.ClassDef, build: Build, code: Any) -> cst.ClassDef:
    opening = node.lpar.whitespace_after if isinstance(node.lpar, cst.LeftParen) else lists.NOTHING
    base = cst.Arg(build(code))
    if node.bases or node.keywords:
        base = base.with_changes(comma=lists.comma_like(opening))
    return node.with_changes(bases=[base, *node.bases])


def drop_contexts(node: cst.With, _build: Build, positions: Collection[int]) -> cst.With:
    slots = [None if position in positions else item for position, item in enumerate(node.items)]
    if isinstance(node.lpar, cst.LeftParen) and isinstance(node.rpar, cst.RightParen):
        closing = lists.gap_after(node.items[-1], node.rpar.whitespace_before)
        opening, items, closing = lists.relist(node.lpar.whitespace_after, node.items, slots, [], closing)
        return node.with_changes(items=items, lpar=cst.LeftParen(opening), rpar=cst.RightParen(closing))
    return node.with_changes(items=lists.relist(lists.NOTHING, node.items, slots, [], lists.NOTHING)[1])


def drop_target(node: cst.With, _build: Build, name: str) -> cst.With:
    def binds_it(item: cst.WithItem) -> bool:
        return item.asname is not None and item.asname.name.deep_equals(cst.Name(name))

    items = [item.with_changes(asname=None) if binds_it(item) else item for item in node.items]
    return node.with_changes(items=items)


def drop_parameter(node: Any, _build: Build, name: str) -> Any:
    old = _parameters(node.params)
    slots = [None if isinstance(item, cst.Param) and item.name.value == name else item for item in old]
    kept = [item for item in slots if item]
    # A `/` needs a parameter before it, and a bare `*` one after it.
    markers = [
        item
        for before, item, after in zip([None, *kept], kept, [*kept[1:], None], strict=False)
        if (isinstance(item, cst.ParamSlash) and not before)
        or (isinstance(item, cst.ParamStar) and _star(after) != "")
    ]
    return _relisted(node, old, [None if item in markers else item for item in slots], [])


def add_parameters(node: Any, _build: Build, code: str, before: str | None) -> Any:
    function: Any = cst.parse_statement(f"def _({code}): pass")
    added = _parameters(function.params)
    old = _parameters(node.params)
    names = [item.name.value if isinstance(item, cst.Param) else None for item in old]
    if before is None and not (old and _star(old[-1]) == "**"):
        return _relisted(node, old, old, added)
    position = len(old) - 1 if before is None else names.index(before)
    comma = lists.comma_like(old[position - 1].comma.whitespace_after if position else lists.NOTHING)
    added = [item.with_changes(comma=comma) for item in added]
    return node.with_changes(params=_grouped([*old[:position], *added, *old[position:]]))


def _star(item: Any) -> object:
    return item.star if isinstance(item, cst.Param) else None


def _parameters(group: cst.Parameters) -> list[Any]:
    """All that stands between the commas, in order."""
    before_star = [*group.posonly_params, group.posonly_ind, *group.params]
    items = [*before_star, group.star_arg, *group.kwonly_params, group.star_kwarg]
    return [item for item in items if isinstance(item, cst.CSTNode)]


def _grouped(items: list[Any]) -> cst.Parameters:
    fields: dict[str, Any] = {"params": [], "kwonly_params": []}
    for item in items:
        if isinstance(item, cst.ParamSlash):
            fields.update(posonly_params=fields["params"], posonly_ind=item, params=[])
        elif isinstance(item, cst.ParamStar) or item.star == "*":
            fields["star_arg"] = item
        elif item.star == "**":
            fields["star_kwarg"] = item
        else:
            fields["kwonly_params" if "star_arg" in fields else "params"].append(item)
    return cst.Parameters(**fields)


def _relisted(node: Any, old: list[Any], slots: list[Any], added: list[Any]) -> Any:
    def spaced(item: Any, gap: Any) -> Any:
        field = "whitespace_after_param" if isinstance(item, cst.Param) else "whitespace_after"
        return item.with_changes(**{field: gap}) if hasattr(item, field) else item

    is_function = isinstance(node, cst.FunctionDef)
    opening = node.whitespace_before_params if is_function else lists.NOTHING
    closing = lists.NOTHING
    if old:
        closing = lists.gap_after(old[-1], getattr(old[-1], "whitespace_after_param", closing))
    slots = [item and spaced(item, lists.NOTHING) for item in slots]
    opening, items, closing = lists.relist(opening, old, slots, added, closing)
    if items:
        items[-1] = spaced(items[-1], closing)
    if is_function:
        return node.with_changes(params=_grouped(items), whitespace_before_params=opening)
    return node.with_changes(params=_grouped(items), whitespace_after_lambda=cst.MaybeSentinel.DEFAULT)
