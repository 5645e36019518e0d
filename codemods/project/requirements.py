"""The one reader of requirement lists.

It knows pip's files, setup.py, setup.cfg, pyproject.toml (also Poetry's), Pipfile, conda's environments, and
what a notebook installs. Each format is parsed by its own library, and then the entries are found in the
text, so that they can be rewritten in place.
"""

import ast
import configparser
import enum
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codemods.analysis.options import version
from codemods.analysis.releases import Releases, Version, padded
from codemods.analysis.syntax import text_of
from codemods.project.documents import parsed
from codemods.refused import Refused

# Our own line in a list. It keeps the old pins as evidence while some code is still written for them.
FORMER = "# tfshim: unfinished code was written for "

_NAMES = re.compile(
    r"(.*[-_.])?(requirements?|constraints|reqs).*\.(txt|in|pip)|setup\.(py|cfg)|pyproject\.toml|pipfile"
    r"|(.*[-_.])?(environment|conda).*\.ya?ml|env\.ya?ml"
)
# Experiment trackers save the packages of each run.
_RECORDS = {"wandb", "mlruns"}
_PIP_SUFFIXES = (".txt", ".in", ".pip")
_INCLUDE = re.compile(r"^[ \t]*(?:- +)?(?:-[rc]|--requirement|--constraint)[ \t=]*(?:file:)?([^\s#]+)", re.M)
_CLAUSE = r"(?:===?|[<>!~]=|[<>=^~])[ \t]*\d[\w.*+!]*"
_ENTRY = re.compile(
    r"(?:[\w-]+::)?(?P<name>[A-Za-z][\w.-]*)(?:[ \t]*\[(?P<extras>[\w, -]*)\])?"
    rf"(?:[ \t]*\(?(?P<versions>(?:{_CLAUSE}|\d[\w.*]*)(?:[ \t]*,[ \t]*{_CLAUSE})*)(?P<build>=[\w.*]+)?\)?)?"
    r"[ \t]*(?P<rest>[;@\\].*|--.*)?"
)
_WHEEL = re.compile(r"(?:^|/)(?P<name>\w+)-(?P<version>\d[\w.]*)-[\w.-]+\.whl\b")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_TOML_TABLES = ("packages", "dev-packages", "dependencies", "dev-dependencies")
_TOML_LISTS = ("dependencies", "optional-dependencies", "dependency-groups", "dev-dependencies")
_SETUP_LISTS = ("install_requires", "extras_require", "tests_require")


class Notation(enum.Enum):
    LINE = enum.auto()  # numpy<2
    STRING = enum.auto()  # "numpy<2", in a list of Python or TOML
    TABLE = enum.auto()  # numpy = "<2"
    CONDA = enum.auto()  # - numpy=1.16.4=py37_0
    FIXED = enum.auto()  # It has a hash or a URL, or is a notebook's command: we do not rewrite it.


@dataclass(frozen=True)
class Requirement:
    package: str
    # In pip's notation, whatever the file's is. It is empty if any release will do.
    specifier: str
    notation: Notation
    extras: tuple[str, ...] = ()
    # Offsets into the text: of the name, and of the versions or the place for them.
    name_span: tuple[int, int] = (0, 0)
    versions_span: tuple[int, int] = (0, 0)

    @property
    def releases(self) -> Releases:
        return allowed_by(self.specifier)


def allowed_by(specifier: str) -> Releases:
    found = Releases()
    for clause in filter(None, specifier.split(",")):
        found &= _allowed_by(clause)
    return found


def lists_them(path: Path) -> bool:
    """Whether a file is a list of requirements, by its name."""
    in_folder = path.parent.name == "requirements" and path.suffix in _PIP_SUFFIXES
    return (in_folder or bool(_NAMES.fullmatch(path.name.lower()))) and _RECORDS.isdisjoint(path.parts)


def may_list_them(path: Path) -> bool:
    """The same for a file of the run, which may have any name if another list includes it."""
    return path.suffix.lower() in _PIP_SUFFIXES or lists_them(path)


def included(path: Path, text: str) -> list[Path]:
    """The files that a list takes in with `-r` or `-c`."""
    names = _INCLUDE.findall(text) if path.suffix.lower() in (*_PIP_SUFFIXES, ".yml", ".yaml") else []
    return [path.parent / name.strip("'\"").replace("\\", "/") for name in names if "\0" not in name]


def read(path: Path, text: str) -> list[Requirement]:
    """The entries of a list. Raises `Refused` if it is not valid in its format."""
    suffix = path.suffix.lower()
    if suffix == ".py":
        return list(_of_setup_py(text))
    if suffix == ".cfg":
        return list(_of_setup_cfg(text))
    if suffix in (".toml", ""):
        return list(_of_toml(text))
    if suffix in (".yml", ".yaml"):
        return list(_of_conda(text))
    return list(_of_lines(text, 0))


def former(text: str) -> list[Requirement]:
    """The pins that an earlier run replaced, while it left work in the code."""
    lines = [line.removeprefix(FORMER) for line in text.split("\n") if line.startswith(FORMER)]
    return [found for line in lines for word in line.split() for found in _entry(word, 0, Notation.FIXED)]


def selected_by(call: ast.Call) -> Iterator[Requirement]:
    """The TensorFlow that Colab's `%tensorflow_version` selects."""
    texts = [text_of(argument) or "" for argument in call.args]
    if texts[:1] == ["tensorflow_version"] and (major := version(texts[-1].strip())[:1]):
        yield Requirement("tensorflow", f"=={major[0]}.*", Notation.FIXED)


def installed_by(call: ast.Call) -> Iterator[Requirement]:
    """What a notebook's magic installs. A magic is the call that IPython makes of it."""
    method = getattr(call.func, "attr", "")
    if method not in ("system", "getoutput", "run_line_magic", "run_cell_magic"):
        return
    texts = [text_of(argument) or "" for argument in call.args]
    command = texts[-1] if method == "run_cell_magic" and texts else " ".join(texts)
    for line in command.replace("\\\n", " ").split("\n"):
        try:
            words = shlex.split(line, comments=True)
        except ValueError:
            continue
        installs = False
        for word in words:
            if word in ("install", "uninstall", "&&", ";", "|", "||"):
                installs = word == "install"
            elif installs:
                yield from _entry(word, 0, Notation.FIXED)


# The formats


def _of_lines(text: str, offset: int) -> Iterator[Requirement]:
    for line in text.split("\n"):
        yield from _entry(_COMMENT.sub("", line), offset, Notation.LINE)
        offset += len(line) + 1


def _of_setup_py(text: str) -> Iterator[Requirement]:
    """Any string in a list may be one, since the lists are often put together before `setup` is called."""
    tree = parsed(text)
    line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
    keywords = [node for node in ast.walk(tree) if isinstance(node, ast.keyword)]
    others = {node.value for node in keywords if node.arg not in _SETUP_LISTS}
    for holder in ast.walk(tree):
        if holder in others:
            continue
        children = [holder.value] if isinstance(holder, ast.Assign) else ast.iter_child_nodes(holder)
        is_list = isinstance(holder, ast.List | ast.Tuple)
        for node in children if not isinstance(holder, ast.Expr | ast.Compare) else ():
            if not isinstance(node, ast.Constant) or not isinstance(node.value, str) or node in others:
                continue
            line_start = line_starts[node.lineno - 1]
            column = len(
                text[line_start:][: node.col_offset].encode()[: node.col_offset].decode(errors="ignore")
            )
            start = text.find(node.value, line_start + column)
            if start >= 0 and "\n" in node.value:
                yield from (found for found in _of_lines(node.value, start) if found.specifier)
            elif start >= 0 and is_list:
                yield from _entry(node.value, start, Notation.STRING)
            elif start >= 0:  # Nothing can be added beside it.
                yield from (found for found in _entry(node.value, start, Notation.LINE) if found.specifier)


def _of_setup_cfg(text: str) -> Iterator[Requirement]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise Refused(f"it is not a valid setup.cfg: {' '.join(str(error).split())}") from error
    values = [parser.get("options", key, fallback="") for key in _SETUP_LISTS]
    if parser.has_section("options.extras_require"):
        values += parser["options.extras_require"].values()
    entries = {_COMMENT.sub("", line).strip() for value in values for line in value.split("\n")}
    for entry, start in _places(text, entries, r"(?:^[ \t]+|^[\w-]+[ \t]*[=:][ \t]*)", r"[ \t]*(?:#.*)?$"):
        yield from _entry(entry, start, Notation.LINE)


def _of_toml(text: str) -> Iterator[Requirement]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Refused(f"it is not valid TOML: {error}") from error
    strings: set[str] = set()
    tables: dict[str, list[Any]] = {}
    _collect_toml(document, (), strings, tables)
    for entry, start in _places(text, strings, "[\"']", "[\"']"):
        yield from _entry(entry, start, Notation.STRING)
    for key, start in _places(text, tables, r"^[ \t]*[\"']?", r"[\"']?[ \t]*="):
        line = text[start : text.index("\n", start)]
        for value in tables[key]:
            if found := _table_entry(key, value, line, start):
                yield found
                break


def _collect_toml(table: dict[str, Any], path: tuple[str, ...], strings: set[str], tables: Any) -> None:
    for key, value in table.items():
        if isinstance(value, list) and not {*path, key}.isdisjoint(_TOML_LISTS):
            strings.update(entry for entry in value if isinstance(entry, str))
        elif path and path[-1] in _TOML_TABLES:
            tables.setdefault(key, []).append(value)
        elif isinstance(value, dict):
            _collect_toml(value, (*path, key), strings, tables)


def _table_entry(key: str, value: Any, line: str, start: int) -> Requirement | None:
    """Poetry's and Pipfile's `name = "^1.2"` and `name = {version = "1.2", extras = [...]}`."""
    details = value if isinstance(value, dict) else {"version": value}
    versions = details.get("version")
    written = (
        re.search(rf"=[ \t]*[\"']({re.escape(versions)})[\"']", line) if isinstance(versions, str) else None
    )
    if not written:
        return None
    clauses = re.findall(rf"{_CLAUSE}|\d[\w.*]*", written[1]) if "|" not in written[1] else []
    return Requirement(
        _normalised(key),
        ",".join(map(_in_pip_notation, clauses)),
        Notation.TABLE,
        tuple(details.get("extras", ())),
        (start, start + len(key)),
        (start + written.start(1), start + written.end(1)),
    )


def _of_conda(text: str) -> Iterator[Requirement]:
    if "dependencies" not in text:
        return
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        documents = list(YAML(typ="safe", pure=True).compose_all(text))
    except YAMLError as error:
        raise Refused(f"it is not valid YAML: {' '.join(str(error).split())}") from error
    for document in documents:
        for node in _sequence(document, "dependencies"):
            yield from _yaml_entry(node, text, Notation.CONDA)
            for inner in _sequence(node, "pip"):
                yield from _yaml_entry(inner, text, Notation.LINE)


def _sequence(mapping: Any, key: str) -> list[Any]:
    pairs = mapping.value if mapping.id == "mapping" else []
    return [
        node for name, value in pairs if name.value == key and value.id == "sequence" for node in value.value
    ]


def _yaml_entry(node: Any, text: str, notation: Notation) -> Iterator[Requirement]:
    if node.id == "scalar" and (start := text.find(node.value, node.start_mark.index)) >= 0:
        yield from _entry(node.value, start, notation)


# Single entries


def _places(text: str, entries: Iterable[str], before: str, after: str) -> Iterator[tuple[str, int]]:
    """Where the entries that a parser gave stand in the text, outside comments."""
    if alternatives := "|".join(map(re.escape, sorted(filter(None, entries), reverse=True))):
        for match in re.finditer(f"{before}({alternatives}){after}", text, re.MULTILINE):
            if not _COMMENT.search(text[text.rfind("\n", 0, match.start(1)) + 1 : match.start(1)]):
                yield match[1], match.start(1)


def _entry(text: str, offset: int, notation: Notation) -> Iterator[Requirement]:
    """The requirement that a text is, if it is one."""
    offset += len(text) - len(text.lstrip())
    if wheel := _WHEEL.search(text):
        found = Requirement(_normalised(wheel["name"]), f"=={wheel['version']}", Notation.FIXED)
        yield replace(found, name_span=(offset, offset))
    elif match := _ENTRY.fullmatch(text.strip()):
        if match["versions"]:
            start, end = match.start("versions"), max(match.end("versions"), match.end("build"))
        else:
            start = end = match.end("extras") + 1 if match["extras"] is not None else match.end("name")
        clauses = match["versions"].split(",") if match["versions"] else []
        is_locked = re.search(r"^@|--hash|\\$", match["rest"] or "")
        yield Requirement(
            _normalised(match["name"]),
            ",".join(map(_in_pip_notation, clauses)),
            Notation.FIXED if is_locked else notation,
            tuple(re.findall(r"[\w-]+", match["extras"] or "")),
            (offset + match.start("name"), offset + match.end("name")),
            (offset + start, offset + end),
        )


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.lower())


def _in_pip_notation(clause: str) -> str:
    clause = "".join(clause.split())
    if clause[:1].isdigit():
        return "==" + clause
    if re.match(r"=\d", clause):  # conda's "this, or a release of it"
        return "=" + clause.rstrip(".*") + ".*"
    if re.match(r"[\^~]\d", clause):
        fixed = clause[1:].split(".")[: 2 if clause[0] == "~" or clause[1] == "0" else 1]
        return f">={clause[1:]},=={'.'.join(fixed)}.*"
    return clause


def _allowed_by(clause: str) -> Releases:
    number = clause.lstrip("<>=!~")
    operator, release = clause.removesuffix(number), version(number)[:3]
    if not release or operator == "!=":
        return Releases()
    if operator == "~=":
        return Releases(release, _after(release[:-1] or release))
    end = _after(release if number.endswith("*") else padded(release))
    bounds = {
        "<": Releases(high=release),
        "<=": Releases(high=end),
        ">": Releases(end),
        ">=": Releases(release),
    }
    return bounds.get(operator, Releases(release, end))


def _after(prefix: Version) -> Version:
    """The first release that does not start with these numbers."""
    return (*prefix[:-1], prefix[-1] + 1)
