"""The copy of tfshim that `migrate --vendor` keeps in a project: what its code uses, and no more."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeGuard

import tfshim
from codemods.engine.vendoring import Uses
from codemods.project.changes import Change
from codemods.refused import Refused
from tfshim.patches.registry import FAMILIES

_HOME = Path(tfshim.__file__).parent
_INIT = Path("__init__.py")
_MARK = "# A copy of tfshim "
_OPENING = f"""{_MARK}{tfshim.__version__}, kept up to date by `tfshim migrate`. Do not edit it.
if __name__ != "tfshim":
    from ._vendored import stand_in

    stand_in(__name__, __file__)

"""
_RETIRED = b"# tfshim no longer has this file. It can be deleted.\n"
# Libraries that load another one, whose patches they then need.
_LOADS = {"ray": ("ray.rllib", "tensorflow"), "keras": ("tensorflow",), "tf_keras": ("tensorflow",)}
_FOR_ONE_TARGET = {"tf115": "1.13"}


def changes_for(copy: Path, uses: Uses, ray: str) -> list[Change]:
    """What makes the folder hold today's version of all that is used, and of all that it held before."""
    held = [file.relative_to(copy) for file in sorted(copy.rglob("*")) if _is_source(file)]
    if copy.is_symlink() or any(file.is_symlink() for file in copy.rglob("*")):
        raise Refused(f"{copy} is or holds a link, so tfshim did not make it: move it away, and try again")
    if held and not (_INIT in held and (copy / _INIT).read_bytes().startswith(_MARK.encode())):
        raise Refused(f"{copy} is not a copy of tfshim: move it away, and try again")
    # Files outside this run's paths may use what is there.
    kept = [file for file in held if (_HOME / file).is_file()]
    files = _with_imports([Path("_vendored.py"), *kept, *_patches(uses.packages, ray)], uses.names)
    contents = {file: _RETIRED for file in held if file.suffix == ".py"}
    contents |= {file: (_HOME / file).read_bytes() for file in files}
    contents[_INIT] = _OPENING.encode() + contents[_INIT]
    changes = []
    for file, after in sorted(contents.items()):
        before = (copy / file).read_bytes() if file in held else b""
        # git may have given the copy other line ends.
        if file not in held or before.splitlines() != after.splitlines():
            texts = before.decode(errors="replace"), after.decode()
            changes.append(Change(copy / file, before, after, *texts, is_new=file not in held))
    return changes


def _is_source(file: Path) -> bool:
    return file.is_file() and "__pycache__" not in file.parts and not file.name.startswith(".")


def _patches(packages: set[str], ray: str) -> Iterator[Path]:
    """The registry finds patches by listing their folders, so no import leads to them."""
    libraries = {*packages, *(loaded for package in packages for loaded in _LOADS.get(package, ()))}
    for library in libraries:
        for family in FAMILIES.get(library, ()):
            if _FOR_ONE_TARGET.get(family, ray) == ray:
                yield from (file.relative_to(_HOME) for file in (_HOME / "patches" / family).glob("*.py"))


def _with_imports(files: list[Path], names: Iterable[str]) -> set[Path]:
    found: set[Path] = set()
    pending = [*files, *(file for name in names for file in _files_behind(name))]
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            pending += _needs(file) if file.suffix == ".py" else ()
    return found


def _needs(file: Path) -> Iterator[Path]:
    """The modules that a file imports, also inside its functions, and the data files that it names."""
    yield from (folder / _INIT for folder in file.parents)
    for node in ast.walk(ast.parse((_HOME / file).read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                yield from _files_behind(prefix + alias.name)
        elif _is_a_name_beside_a_file(node):
            data = (_HOME / file).with_name(ast.literal_eval(node.args[0]))
            yield from (path.relative_to(_HOME) for path in (data, *data.rglob("*")) if _is_source(path))


def _is_a_name_beside_a_file(node: ast.AST) -> TypeGuard[ast.Call]:
    """True for `Path(__file__).with_name("table.txt")`."""
    is_call = isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "with_name"
    return is_call and all(isinstance(argument, ast.Constant) for argument in getattr(node, "args", ()))


def _files_behind(dotted: str) -> Iterator[Path]:
    """The files that are loaded on the way to a name of tfshim."""
    top, *parts = dotted.split(".")
    if top != "tfshim":
        return
    folder = Path()
    yield _INIT
    for part in parts:
        if (_HOME / folder / part / _INIT).is_file():
            folder /= part
            yield folder / _INIT
        elif (_HOME / folder / f"{part}.py").is_file():
            yield folder / f"{part}.py"
            return
        else:
            yield from _lazy_export(folder / _INIT, part)
            return


def _lazy_export(init: Path, name: str) -> Iterator[Path]:
    """A package may hold a table from each of its names to the module that it imports on first use."""
    for node in ast.walk(ast.parse((_HOME / init).read_bytes())):
        for key, module in zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ():
            if getattr(key, "value", None) == name and isinstance(module, ast.Constant):
                yield from _files_behind(str(module.value))
