"""Changing the entries of a requirement list, each in its own notation, and nothing around them."""

from collections.abc import Iterator
from typing import NamedTuple

from codemods.project.needs import Need
from codemods.project.requirements import Notation, Requirement


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


def repinned(text: str, entry: Requirement, need: Need) -> Iterator[Replacement]:
    """Make an entry ask for `need`. Its markers, other extras and comment stay."""
    if need.package != entry.package:
        yield Replacement(*entry.name_span, need.package)
    extras = [extra for extra in need.extras if extra not in entry.extras]
    start, end = entry.versions_span
    if entry.notation is Notation.TABLE:
        versions = need.specifier or "*"
        if extras and not text[entry.name_span[1] : start].count("{"):
            quote = text[end]
            listed = ", ".join(f"{quote}{extra}{quote}" for extra in extras)
            yield Replacement(
                start - 1, end + 1, f"{{version = {quote}{versions}{quote}, extras = [{listed}]}}"
            )
        else:
            yield Replacement(start, end, versions)
        return
    if extras and entry.notation is not Notation.CONDA:
        inside = text.find("[", entry.name_span[1], start) + 1
        at = inside or entry.name_span[1]
        added = ",".join(extras)
        if inside or at < start:
            yield Replacement(at, at, f"{added}," if inside else f"[{added}]")
        else:
            yield Replacement(start, end, f"[{added}]{need.specifier}")
            return
    if not need.specifier:
        start = len(text[:start].rstrip(" \t("))
        end += text[end] == ")"
    yield Replacement(start, end, need.specifier)


def added_after(text: str, entry: Requirement, needs: list[Need]) -> Replacement | None:
    """New entries beside one that is there, laid out as it is. None if it stands in no list."""
    line_start = text.rfind("\n", 0, entry.name_span[0]) + 1
    line_end = text.index("\n", entry.name_span[1])
    before = text[line_start : entry.name_span[0]]
    indent = before[: len(before) - len(before.lstrip())]
    if entry.notation is Notation.TABLE:
        lines = [f'{indent}{need.package} = "{need.specifier or "*"}"{_comment(need)}' for need in needs]
    elif entry.notation is Notation.STRING:
        quote = before[-1]
        end = text.index(quote, entry.versions_span[1]) + 1
        if before.strip() != quote or not text[end:line_end].lstrip().startswith(","):
            return Replacement(end, end, "".join(f", {quote}{need}{quote}" for need in needs))
        lines = [f"{indent}{quote}{need}{quote},{_comment(need)}" for need in needs]
    elif entry.notation is Notation.FIXED or (before.strip(" \t'\"") not in ("", "-") and "::" not in before):
        return None
    else:
        dash = "- " if before.lstrip().startswith("-") else ""
        is_conda = entry.notation is Notation.CONDA
        written = (f"{need.package}{need.specifier}" if is_conda else str(need) for need in needs)
        lines = [f"{indent}{dash}{new}{_comment(need)}" for new, need in zip(written, needs, strict=True)]
    return Replacement(line_end + 1, line_end + 1, "".join(f"{line}\n" for line in lines))


def _comment(need: Need) -> str:
    """The reason may hold a file's name, which must not end the comment or fail to encode."""
    return f"  # {need.reason.encode('unicode_escape').decode()}" if need.reason else ""
