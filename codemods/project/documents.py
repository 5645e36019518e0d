"""Bytes to text and back. What was not edited comes back byte for byte."""

import ast
import codecs
import io
import re
import tokenize
from dataclasses import dataclass
from pathlib import Path

from codemods.analysis.module import parse
from codemods.refused import Refused

DATA_SUFFIXES = (".yaml", ".yml", ".json")
MAX_BYTES = 4 * 2**20
MAX_NOTEBOOK_BYTES = 128 * 2**20
_LINE_END = re.compile(r"\r\n|\r|\n")
_PYTHON_2 = re.compile(
    r"""^\s*(print\s+[^\s(=]|exec\s+["'\w]|except\s+[\w.]+\s*,\s*\w+\s*:|raise\s+\w+\s*,)|<>|\b(\d+L|0\d+)\b|\bur["']|`"""
    r"|\blambda\s*\(",
)
_PORT_IT = "port the file to Python 3 first, for example with `pip install fissix` and `python -m fissix -w`"
_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


@dataclass(frozen=True)
class Document:
    """A file whose `text` has plain line feeds, a final one included."""

    data: bytes
    text: str
    encoding: str
    mark: bytes
    line_ends: list[str]

    def encode(self, text: str, origins: list[int]) -> bytes:
        """New text in the file's own encoding, each line with the line end of the line it came from."""
        usual = max(("\n", "\r\n", "\r"), key=self.line_ends.count)
        known = dict(enumerate(self.line_ends, 1))
        lines = text.split("\n")[:-1]
        ends = [known.get(origin) or usual for origin in origins[: len(lines)]]
        if ends and self.line_ends[-1:] == [""]:
            ends[-1] = ""
        try:
            return self.mark + "".join(map("".join, zip(lines, ends, strict=True))).encode(self.encoding)
        except UnicodeError as error:
            raise Refused(f"the result cannot be written in the file's encoding, {self.encoding}") from error

    def cell_of(self, line: int) -> tuple[int, int] | None:
        return None


def decode(path: Path, data: bytes) -> Document:
    python = path.suffix.lower() not in (".yaml", ".yml", ".json", ".txt", ".toml", ".in", ".cfg", ".ipynb")
    if len(data) > (limit := MAX_NOTEBOOK_BYTES if path.suffix.lower() == ".ipynb" else MAX_BYTES):
        raise Refused(f"it is larger than the limit of {limit // 2**20} MiB")
    mark = next((bom for bom in (codecs.BOM_UTF8, *_UTF16) if data.startswith(bom)), b"")
    if python and mark in _UTF16:
        raise Refused("it is UTF-16, which Python cannot run: save it as UTF-8")
    encoding = _UTF16.get(mark, "utf-8")
    try:
        if python and not mark:
            encoding = _declared_encoding(data)
        raw = data[len(mark) :].decode(encoding)
    except (SyntaxError, UnicodeError, LookupError) as error:
        if python or path.suffix.lower() == ".ipynb":
            raise Refused(f"it is not valid {encoding} and declares no encoding that fits") from error
        encoding = "latin-1"  # gives every byte back
        raw = data[len(mark) :].decode(encoding)
    if mark + raw.encode(encoding) != data:
        raise Refused(f"its bytes do not survive a round trip through {encoding}")
    text = raw.replace("\r\n", "\n").replace("\r", "\n")
    line_ends = _LINE_END.findall(raw) if "\r" in raw else ["\n"] * raw.count("\n")
    if text and not text.endswith("\n"):
        text, line_ends = text + "\n", [*line_ends, ""]
    return Document(data, text, encoding, mark, line_ends)


def _declared_encoding(data: bytes) -> str:
    head = re.sub(rb"[\x80-\xff]", b"?", data[:1000]).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return tokenize.detect_encoding(io.BytesIO(head).readline)[0]


def parsed(text: str, where: str = "line") -> ast.Module:
    """The syntax tree, or a refusal that says what is wrong."""
    try:
        return parse(text)
    except SyntaxError as error:
        line = error.lineno or 1
        source = "".join(text.split("\n")[line - 1 : line])
        if isinstance(error, TabError) or _PYTHON_2.search(source) or "parentheses in call" in error.msg:
            raise Refused(f"{where} {line} looks like Python 2: {_PORT_IT}") from error
        raise Refused(f"{where} {line} does not parse: {error.msg}") from error
    except (RecursionError, MemoryError) as error:
        raise Refused("it is nested too deeply to parse") from error
    except ValueError as error:
        raise Refused(f"it does not parse: {error}") from error
