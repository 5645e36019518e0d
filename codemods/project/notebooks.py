"""A notebook as one module: its code cells under marker comments, with its magics as Python."""

import bisect
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from codemods.project import magics
from codemods.project.documents import Document, parsed
from codemods.refused import Refused

_CELL = re.compile(r"^[ \t]*# tfshim:cell (\d+)\n", re.MULTILINE)
_SPACE = re.compile(r"[\s,:]*")
_JSON = json.JSONDecoder()
# A JSON value, and where it starts and ends in the file.
Located = tuple[Any, int, int]


@dataclass(frozen=True)
class Cell:
    code: str
    # The span of its source in the JSON.
    start: int
    end: int
    # What IPython takes off before it runs the code: a first line such as `%%time`, and an even indent.
    header: str
    indent: str

    def source_for(self, code: str, typed: list[magics.Magic]) -> str:
        lines = magics.unmasked(_cell_magic_first(code.removesuffix("\n"), typed), typed).split("\n")
        source = "\n".join(self.indent + line if line else line for line in lines)
        # A cell magic over no code is an error.
        return self.header + source if parsed(code).body else source


def _cell_magic_first(code: str, typed: list[magics.Magic]) -> str:
    """Nothing can stand above a cell magic, nor below one that holds the whole cell."""
    lines = code.split("\n")
    for row, line in enumerate(lines):
        mark = magics.MARK.search(line)
        if mark and (magic := typed[int(mark[2])]).text.lstrip().startswith("%%"):
            others = lines[:row] + lines[row + 1 :]
            if not magic.timed and parsed("\n".join(others)).body:
                raise Refused(f"rewriting it would put code into a {magic.text.split()[0]} cell")
            return "\n".join([line, *others]) if magic.timed else line
    return code


@dataclass(frozen=True)
class Notebook:
    file: Document
    text: str
    # By the cell's number, from 1.
    cells: dict[int, Cell]
    magics: list[magics.Magic]

    @property
    def data(self) -> bytes:
        return self.file.data

    def cell_of(self, line: int) -> tuple[int, int] | None:
        before = bisect.bisect_right(self._markers, line, key=lambda marker: marker[0])
        if not before:
            return None
        start, cell = self._markers[before - 1]
        return cell, max(line - start, 1) + self.cells[cell].header.count("\n")

    def as_typed(self, line: str) -> str:
        """A line of `text` as the user knows it."""
        mark = magics.MARK.search(line)
        if not mark or int(mark[2]) >= len(self.magics):
            return line
        magic = self.magics[int(mark[2])]
        return line[: mark.start()] if magic.timed else magic.text.strip().partition("\n")[0]

    @cached_property
    def _markers(self) -> list[tuple[int, int]]:
        """The line of each cell's marker, and the cell's number."""
        matches = (_CELL.match(line + "\n") for line in self.text.split("\n"))
        return [(number, int(marker[1])) for number, marker in enumerate(matches, 1) if marker]

    def encode(self, text: str, _origins: list[int]) -> bytes:
        """The notebook with new code. Only the sources that changed are written again."""
        magics.check_all_are_there(text, self.magics)
        raw = self.data[len(self.file.mark) :].decode(self.file.encoding)
        pieces, done, ascii_only = [], 0, raw.isascii()
        for number, code in self._split(text).items():
            cell = self.cells[number]
            if code != cell.code:
                source = cell.source_for(code, self.magics)
                pieces += [raw[done : cell.start], _as_json(source, raw[cell.start : cell.end], ascii_only)]
                done = cell.end
        return self.file.mark + "".join([*pieces, raw[done:]]).encode(self.file.encoding)

    def _split(self, text: str) -> dict[int, str]:
        """The code of each cell. Code that now runs across cells goes to the first of them."""
        tree = parsed(text)
        inside = {row for node in tree.body for row in range(node.lineno + 1, (node.end_lineno or 0) + 1)}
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
        sources = _python_sources(raw)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Refused("it is not a notebook in format 4") from error
    typed: list[magics.Magic] = []
    cells = {number: _cell(number, *source, typed) for number, source in sources.items()}
    text = "".join(f"# tfshim:cell {number}\n{cell.code}" for number, cell in cells.items())
    return Notebook(file, text, cells, typed)


def _cell(number: int, source: str, start: int, end: int, typed: list[magics.Magic]) -> Cell:
    header, source = magics.split_header(source.replace("\r\n", "\n"))
    lines = source.split("\n")
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    indent = first[: len(first) - len(first.lstrip())]
    source = "\n".join(line.removeprefix(indent) for line in lines)
    return Cell(magics.masked(source, f"cell {number}, line", typed), start, end, header, indent)


def _python_sources(raw: str) -> dict[int, Located]:
    """The source of each code cell, by the cell's number. Outputs can be huge, so nothing is read twice."""
    notebook, _, end = _object(raw, _skip(raw, 0), lambda key: _cells if key == "cells" else _value)
    if raw[end:].strip():
        raise ValueError("there is more after the notebook")
    metadata = notebook.get("metadata", [None])[0] or {}
    language = (metadata.get("kernelspec") or {}).get("language") or "python"
    return {
        number: ("".join(cell["source"][0]), cell["source"][1], cell["source"][2])
        for number, cell in enumerate(notebook["cells"][0], 1)
        if cell["cell_type"][0] == "code" and language.lower().startswith("python")
    }


def _value(raw: str, start: int) -> Located:
    value, end = _JSON.raw_decode(raw, start)
    return value, start, end


def _skipped(raw: str, start: int) -> Located:
    return None, start, _value(raw, start)[2]


def _object(raw: str, start: int, reader_for: Callable[[str], Callable[[str, int], Located]]) -> Located:
    if raw[start] != "{":
        raise ValueError("an object was expected")
    fields, position = {}, start + 1
    while raw[position := _skip(raw, position)] != "}":
        key, _, position = _value(raw, position)
        fields[key] = reader_for(key)(raw, _skip(raw, position))
        position = fields[key][2]
    return fields, start, position + 1


def _cells(raw: str, start: int) -> Located:
    if raw[start] != "[":
        raise ValueError("a list was expected")
    cells, position = [], start + 1
    while raw[position := _skip(raw, position)] != "]":
        cell, _, position = _object(raw, position, lambda key: _skipped if key == "outputs" else _value)
        cells.append(cell)
    return cells, start, position + 1


def _skip(raw: str, position: int) -> int:
    space = _SPACE.match(raw, position)
    return space.end() if space else position


def _as_json(source: str, old: str, ascii_only: bool) -> str:
    """A cell's source, written the way that its old source was."""
    if "\\r\\n" in old and "\r\n" in "".join(json.loads(old)):
        source = source.replace("\n", "\r\n")
    if old.startswith('"'):
        return json.dumps(source, ensure_ascii=ascii_only)
    items = [json.dumps(line, ensure_ascii=ascii_only) for line in re.findall(r".*\n|.+", source)]
    opening, closing = old[1 : _skip(old, 1)], old[len(old[:-1].rstrip()) : -1]
    return "[" + opening + ("," + (opening or " ")).join(items) + closing + "]" if items else "[]"
