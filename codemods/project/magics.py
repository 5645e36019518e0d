"""IPython's magics as Python that the rules can read, and back.

A magic becomes the call that IPython makes of it, `%run helper.py` a star import, and the code after `%time`
and its like stays code. A comment at the end of the line holds the number of what was there.
"""

import ast
import keyword
import posixpath
import re
from dataclasses import dataclass

from codemods.project.documents import parsed
from codemods.refused import Refused

MARK = re.compile(r"[ \t]*# tfshim:(magic|timed) (\d+).*$", re.MULTILINE)
_MAGIC = re.compile(
    r"\s*([%!?].*|[\w, ]+=\s*[%!].*|[\w.]+\?\??\s*|(?:pip|cd|ls|pwd|conda|run|time|timeit) [\w./~-].*)$"
)
_PARTS = re.compile(r"(?P<target>[\w, ]+=\s*)?(?P<sign>[%!?]*)(?P<name>\S*)\s*(?P<rest>.*)", re.DOTALL)
# The magics that run the code after them, and the options that come first.
_TIMED = re.compile(
    r"(?P<target>[\w, ]+=\s*)?%{0,2}(?P<name>time|timeit|prun|debug)\s+"
    r"(?:-[nrplsTDbv]\s*\S+\s+|--?[a-z-]+\s+)*(?=[^\s-])"
)
_AROUND_PYTHON = re.compile(r"\s*%%(time|timeit|capture|prun|debug)\b.*\n?")


@dataclass(frozen=True)
class Magic:
    """What was typed. Of a timed statement it is the part before the code."""

    text: str
    timed: bool = False
    # In `loss = %time step()` the assignment is part of the code, and the magic goes back after it.
    assigns: bool = False


def split_header(source: str) -> tuple[str, str]:
    """The first line of a cell, if it is a cell magic that runs the rest as Python, and that rest."""
    header = _AROUND_PYTHON.match(source)
    if not header or _TIMED.match(header[0].lstrip()):
        return "", source
    return header[0], source[header.end() :]


def masked(source: str, where: str, magics: list[Magic]) -> str:
    """A cell as Python. What is taken out of it is added to `magics`."""
    if source.lstrip().startswith("%%") and not _AROUND_PYTHON.match(source):
        heading, _, body = source.lstrip()[2:].partition("\n")
        name, _, rest = heading.partition(" ")
        code = f"get_ipython().run_cell_magic({name.strip()!a}, {rest.strip()!a}, {body!a})"
        return _marked(code, Magic(source), magics) + "\n"
    lines = source.split("\n") if source else []
    # Mask only the lines at which parsing stops: a line that begins with % may be half of a sum.
    while True:
        code = "".join(line + "\n" for line in lines)
        try:
            parsed(code, where)
            return code
        except Refused as refusal:
            at = (getattr(refusal.__cause__, "lineno", None) or 1) - 1
            rows = (row for row in (at, *range(len(lines))) if row < len(lines))
            first = next(
                (row for row in rows if _MAGIC.match(lines[row]) and not MARK.search(lines[row])), None
            )
            if first is None:
                raise
            last = first
            while lines[last].endswith("\\") and last + 1 < len(lines):
                last += 1
            typed = "\n".join(lines[first : last + 1])
            indent = typed[: len(typed) - len(typed.lstrip())]
            lines[first : last + 1] = [indent + _marked(*_translated(typed.lstrip()), magics)]


def _marked(code: str, magic: Magic, magics: list[Magic]) -> str:
    magics.append(magic)
    return f"{code}  # tfshim:{'timed' if magic.timed else 'magic'} {len(magics) - 1}"


def _translated(typed: str) -> tuple[str, Magic]:
    if (timed := _TIMED.match(typed)) and _parses(code := typed[timed.end() :]):
        if timed["target"] and timed["name"] == "time":
            return timed["target"] + code, Magic(typed[timed.end("target") : timed.end()], True, True)
        return code, Magic(timed[0], timed=True)
    parts = _PARTS.match(typed.replace("\\\n", " "))
    assert parts
    target = parts["target"] if parts["target"] and _parses(parts["target"] + "0") else ""
    if parts["sign"].startswith("!"):
        command = f"{parts['name']} {parts['rest']}".strip()
        return f"{target}get_ipython().{'getoutput' if target else 'system'}({command!a})", Magic(typed)
    if parts["name"] == "run" and (module := _module_run(parts["rest"])):
        return f"from {module} import *", Magic(typed)
    return f"{target}get_ipython().run_line_magic({parts['name']!a}, {parts['rest']!a})", Magic(typed)


def _parses(code: str) -> bool:
    try:
        return bool(parsed(code).body)
    except Refused:
        return False


def _module_run(arguments: str) -> str | None:
    """The file that `%run` runs, as an import would name it."""
    words = [word.strip("'\"") for word in arguments.split()]
    path = next((word for word in words if not word.startswith("-")), "")
    parts = posixpath.normpath(path).removesuffix(".py").split("/")
    names = [
        name for part in parts if part != ".." for name in (part.split(".") if "-m" in words else [part])
    ]
    if not names or not all(name.isidentifier() and not keyword.iskeyword(name) for name in names):
        return None
    above = parts.count("..")
    return "." * (above + 1 if above else 0) + ".".join(names)


def check_all_are_there(text: str, magics: list[Magic]) -> None:
    """A timed statement may have gone with its session, unless the magic itself gave a name a value."""
    kept = [int(mark[2]) for mark in MARK.finditer(text)]
    needed = {number for number, magic in enumerate(magics) if not magic.timed or "=" in magic.text}
    if len(kept) != len(set(kept)) or not needed <= set(kept) <= set(range(len(magics))):
        raise Refused("rewriting it would lose or repeat one of its magics")


def unmasked(code: str, magics: list[Magic]) -> str:
    lines = code.split("\n")
    # The statements on each last line, the outermost first.
    ending: dict[int | None, list[ast.stmt]] = {}
    for node in ast.walk(parsed(code)) if "# tfshim:timed" in code else ():
        if isinstance(node, ast.stmt):
            ending.setdefault(node.end_lineno, []).append(node)
    for row in reversed(range(len(lines))):
        if mark := MARK.search(lines[row]):
            magic, line = magics[int(mark[2])], lines[row][: mark.start()]
            if not magic.timed:
                lines[row] = lines[row][: len(lines[row]) - len(lines[row].lstrip())] + magic.text
                continue
            lines[row] = line
            _put_back(magic, ending.get(row + 1, []), lines, row)
    return "\n".join(lines)


def _put_back(magic: Magic, statements: list[ast.stmt], lines: list[str], row: int) -> None:
    """Time the statement that ends in this row again. A magic takes one line, and no `return`."""
    statement = next((node for node in statements if node.lineno == row + 1), None) or next(
        (node for node in statements if isinstance(node, (ast.Expr, ast.Assign))), None
    )
    if statement is None or isinstance(statement, ast.Return):
        if "=" in magic.text:
            raise Refused(f"rewriting it would lose the value of `{magic.text.strip()}`")
        if not lines[row].strip():
            del lines[row]
        return
    first = lines[statement.lineno - 1]
    indent = first[: len(first) - len(first.lstrip())]
    code = first.lstrip() if statement.lineno == row + 1 else ast.unparse(statement)
    target = re.match(r"[\w, ]+=\s*", code) if magic.assigns else None
    cut = target.end() if target else 0
    lines[statement.lineno - 1 : row + 1] = [indent + code[:cut] + magic.text + code[cut:]]
