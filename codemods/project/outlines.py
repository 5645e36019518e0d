"""What can still be known of a file that does not parse: what it loads."""

import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path

from codemods.project import magics
from codemods.project.documents import parsed
from codemods.refused import Refused

_IMPORT = re.compile(
    r"""(?:^|[;:])[ \t]*(
        from[ \t]+[\w.]+[ \t]+import[ \t]*(?:\([^()]*\)|(?:[\w*, \t]|\\\n)+)
        |import[ \t](?:[\w., \t]|\\\n)+
    )""",
    re.MULTILINE | re.VERBOSE,
)
_RUN_MAGIC = re.compile(r"^[ \t]*(%run[ \t].*)", re.MULTILINE)


def loading_statements(path: Path, data: bytes) -> str:
    """Python code with the file's imports and `%run` magics, and nothing else."""
    return "".join(_statements(_code(path, data)))


def _code(path: Path, data: bytes) -> str:
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    if path.suffix.lower() != ".ipynb":
        return text
    sources: list[str] = []

    def note_source(fields: dict[str, object]) -> None:
        source = fields.get("source", fields.get("input"))  # the latter in format 3
        if fields.get("cell_type") == "code" and isinstance(source, str | list):
            sources.append("".join(map(str, source)))

    try:
        json.loads(text, object_hook=note_source)
    except (ValueError, RecursionError):  # as with the marks of a merge conflict
        return re.sub(r'\\n|"', "\n", text)
    return "\n".join(sources)


def _statements(code: str) -> Iterator[str]:
    for line in [*_IMPORT.findall(code), *_RUN_MAGIC.findall(code)]:
        try:
            python = magics.masked(line, "line", []) if line.startswith("%") else line
            yield ast.unparse(parsed(python)) + "\n"
        except Refused:
            continue
