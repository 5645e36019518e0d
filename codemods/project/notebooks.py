"""A notebook as one module: its code cells under marker comments, with magics masked as `pass`."""

import bisect
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from codemods.project.documents import Document, parsed
from codemods.refused import Refused

_CELL = re.compile(r"^[ \t]*# tfshim:cell (\d+)\n", re.MULTILINE)
_MASK = re.compile(r"^([ \t]*)(?:pass +)?# tfshim:magic (\d+).*$", re.MULTILINE)
_MAGIC = re.compile(r"(\s*)([%!?].*|[\w, ]+=\s*[%!].*|[\w.]+\?\??\s*|(?:pip|cd|ls|pwd|conda) [\w./~-].*)$")
_PYTHON_CELL_MAGICS = re.compile(r"%%(time|timeit|capture|prun|debug)\b")
_SPACE = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class Notebook:
    file: Document
    text: str
    # By the cell's number, from 1: its masked code, and the span of its source in the JSON.
    cells: dict[int, tuple[str, int, int]]
    magics: list[str]

    @property
    def data(self) -> bytes:
        return self.file.data

    def cell_of(self, line: int) -> tuple[int, int] | None:
        before = bisect.bisect_right(self._markers, line, key=lambda marker: marker[0])
        if not before:
            return None
        start, cell = self._markers[before - 1]
        return cell, max(line - start, 1)

    @cached_property
    def _markers(self) -> list[tuple[int, int]]:
        """The line of each cell's marker, and the cell's number."""
        matches = (_CELL.match(line + "\n") for line in self.text.split("\n"))
        return [(number, int(marker[1])) for number, marker in enumerate(matches, 1) if marker]

    def encode(self, text: str, _origins: list[int]) -> bytes:
        """The notebook with new code. Only the sources that changed are written again."""
        if sorted(int(mask[2]) for mask in _MASK.finditer(text)) != list(range(len(self.magics))):
            raise Refused("rewriting it would lose or repeat one of its magics")
        raw = self.data[len(self.file.mark) :].decode(self.file.encoding)
        for number, code in sorted(self._split(text).items(), reverse=True):
            old, start, end = self.cells[number]
            if code != old:
                source = _MASK.sub(lambda mask: mask[1] + self.magics[int(mask[2])], code)
                raw = raw[:start] + _as_json(source, raw[start:end], raw.isascii()) + raw[end:]
        return self.file.mark + raw.encode(self.file.encoding)

    def _split(self, text: str) -> dict[int, str]:
        """The code of each cell. Code that now runs across cells goes to the first of them."""
        tree = parsed(text)
        inside = {n for each in tree.body for n in range(each.lineno + 1, (each.end_lineno or 0) + 1)}
        code = dict.fromkeys(self.cells, "")
        current = min(self.cells)
        for number, line in enumerate(text.split("\n")[:-1], 1):
            if marker := _CELL.match(line + "\n"):
                current = current if number in inside else max(current, int(marker[1]))
            else:
                code[current] += line + "\n"
        return code


def read_notebook(file: Document) -> Notebook:
    raw = file.data[len(file.mark) :].decode(file.encoding)
    try:
        notebook = json.loads(raw)
        metadata = notebook.get("metadata") or {}
        language = (metadata.get("kernelspec") or {}).get("language") or "python"
        sources = list(_code_cells(raw)) if language.lower().startswith("python") else []
        if not isinstance(notebook["cells"], list):
            raise TypeError
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Refused("it is not a notebook in format 4") from error
    magics: list[str] = []
    cells = {n: (_masked(source, n, magics), start, end) for n, source, start, end in sources}
    text = "".join(f"# tfshim:cell {number}\n{code}" for number, (code, _, _) in cells.items())
    return Notebook(file, text, cells, magics)


def _members(raw: str, start: int) -> Iterator[tuple[Any, int, int]]:
    """The keys and values of the JSON object, or the items of the array, at `start`, with their spans."""
    position = start + 1
    while raw[position := _skip(raw, position)] not in "]}":
        value, end = json.JSONDecoder().raw_decode(raw, position)
        yield value, position, end
        position = end


def _skip(raw: str, position: int) -> int:
    space = _SPACE.match(raw, position)
    return space.end() if space else position


def _field(raw: str, start: int, name: str) -> tuple[Any, int, int]:
    members = list(_members(raw, start))
    return {key[0]: value for key, value in zip(members[::2], members[1::2], strict=True)}[name]


def _code_cells(raw: str) -> Iterator[tuple[int, str, int, int]]:
    for number, (cell, start, _) in enumerate(_members(raw, _field(raw, _skip(raw, 0), "cells")[1]), 1):
        if cell["cell_type"] == "code":
            source, first, last = _field(raw, start, "source")
            yield number, "".join(source), first, last


def _masked(source: str, number: int, magics: list[str]) -> str:
    def mask(indent: str, magic: str) -> str:
        magics.append(magic)
        return f"{indent}pass  # tfshim:magic {len(magics) - 1}"

    source = source.replace("\r\n", "\n")
    if source.lstrip().startswith("%%") and not _PYTHON_CELL_MAGICS.match(source.lstrip()):
        return mask("", source) + "\n"
    lines = source.split("\n") if source else []
    # Mask only the lines at which parsing stops: a line that begins with % may be half of a sum.
    while True:
        code = "".join(line + "\n" for line in lines)
        try:
            parsed(code, f"cell {number}, line")
            return code
        except Refused as refusal:
            at = (getattr(refusal.__cause__, "lineno", None) or 1) - 1
            suspects = [n for n in (at, *range(len(lines))) if n < len(lines) and _MAGIC.match(lines[n])]
            if not suspects:
                raise
            first = last = suspects[0]
            while lines[last].endswith("\\") and last + 1 < len(lines):
                last += 1
            magic = "\n".join(lines[first : last + 1])
            lines[first : last + 1] = [mask(magic[: len(magic) - len(magic.lstrip())], magic.lstrip())]


def _as_json(code: str, old: str, ascii_only: bool) -> str:
    """A cell's source, written the way that its old source was."""
    source = code.removesuffix("\n")
    if "\\r\\n" in old and "\r\n" in "".join(json.loads(old)):
        source = source.replace("\n", "\r\n")
    if old.startswith('"'):
        return json.dumps(source, ensure_ascii=ascii_only)
    items = [json.dumps(line, ensure_ascii=ascii_only) for line in re.findall(r".*\n|.+", source)]
    opening, closing = old[1 : _skip(old, 1)], old[len(old[:-1].rstrip()) : -1]
    return "[" + opening + ("," + (opening or " ")).join(items) + closing + "]" if items else "[]"
