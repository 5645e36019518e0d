"""Print what a stack's Ray and gymnasium accept, in the format of tfshim/tables/ray_signatures/*.txt.

Usage: python scripts/list_ray_signatures.py SITE_PACKAGES. The source is read, and nothing is imported.

    members KIND: name ...         the attributes of a trainer, policy, worker or set of workers
    OWNER.name POSITIONS: name ... how many arguments it takes by position (`*` for any), and its keywords
    names MODULE: name ...         what a package of Ray's core offers

An OWNER is a package or a KIND. Definitions of one name count as one that takes what any of them takes, so a
call that fits no line is wrong whichever is meant. What takes any keyword is left out.
"""

import ast
import math
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

PACKAGES = {"ray": ("ray/rllib", "ray/tune"), "gymnasium": ("gymnasium",)}
CORE_PACKAGES = ("util", "experimental")
# The files whose classes make up each kind of object.
KINDS = {
    "trainer": r"ray/(tune/(trainable/)?trainable|rllib/utils/checkpoints"
    r"|rllib/(agents|algorithms)/(trainer|algorithm|\w+/\w+(?<!policy)))",
    "policy": r"ray/rllib/(policy/(?!sample_batch|policy_map|view_)\w+|(agents|algorithms)/\w+/\w*policy)",
    "worker": r"ray/(rllib/(evaluation/rollout_worker|env/env_runner|utils/actor_manager)|util/iter)",
    "worker_set": r"ray/rllib/(evaluation/worker_set|env/env_runner_group)",
}
LISTED = re.compile(r"ray\.rllib|ray\.tune|gymnasium")
UNLISTED = re.compile(r"/(tests?|examples|tuned_examples|benchmarks)/")


class Signature(NamedTuple):
    positions: float
    keywords: frozenset[str] | None  # None for any


ANYTHING = Signature(math.inf, None)


def is_retired(node: ast.FunctionDef | ast.ClassDef) -> bool:
    """Whether it is only there to raise an error that names its successor."""
    calls = (decorator for decorator in node.decorator_list if isinstance(decorator, ast.Call))
    return any(ast.unparse(keyword) == "error=True" for call in calls for keyword in call.keywords)


def signature_of(function: ast.FunctionDef, is_method: bool) -> Signature:
    arguments = function.args
    is_bound = is_method and "staticmethod" not in map(ast.unparse, function.decorator_list)
    positional = [*arguments.posonlyargs, *arguments.args][is_bound:]
    names = frozenset(parameter.arg for parameter in (*positional, *arguments.kwonlyargs))
    return Signature(math.inf if arguments.vararg else len(positional), None if arguments.kwarg else names)


def constructor_of(cls: ast.ClassDef) -> Signature:
    """An inherited constructor is not followed."""
    own = [node for node in cls.body if isinstance(node, ast.FunctionDef) and node.name == "__init__"]
    return signature_of(own[0], True) if len(own) == 1 and not cls.keywords else ANYTHING


def signature_lines(owner: str, definitions: dict[str, list[Signature]]) -> Iterator[str]:
    for name, signatures in sorted(definitions.items()):
        if not name.startswith("_") and all(signature.keywords is not None for signature in signatures):
            most = max(signature.positions for signature in signatures)
            keywords = sorted({keyword for signature in signatures for keyword in signature.keywords or ()})
            yield " ".join([f"{owner}.{name} {'*' if most == math.inf else most}:", *keywords])


def package_lines(package: str, trees: Iterable[ast.Module]) -> Iterator[str]:
    definitions = defaultdict(list)
    for node in (node for tree in trees for node in tree.body):
        if isinstance(node, ast.FunctionDef):
            definitions[node.name].append(signature_of(node, False))
        elif isinstance(node, ast.ClassDef):
            definitions[node.name].append(constructor_of(node))
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            definitions[node.targets[0].id].append(ANYTHING)
        elif isinstance(node, ast.ImportFrom) and not node.level and not LISTED.match(str(node.module)):
            for alias in node.names:
                definitions[alias.asname or alias.name].append(ANYTHING)
    return signature_lines(package, definitions)


def kind_lines(kind: str, trees: list[ast.Module]) -> Iterator[str]:
    members, methods = set(), defaultdict(list)
    classes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    classes = [cls for cls in classes if not cls.name.endswith("Config")]
    retired = set()
    for node in (node for cls in classes for node in cls.body):
        if isinstance(node, ast.FunctionDef) and is_retired(node):
            retired.add(node.name)
        elif isinstance(node, ast.FunctionDef):
            members.add(node.name)
            is_property = any("property" in ast.unparse(decorator) for decorator in node.decorator_list)
            methods[node.name].append(ANYTHING if is_property else signature_of(node, True))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            members.add(ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target))
    # A policy's loss functions leave attributes on it too.
    for holder in trees if kind == "policy" else classes:
        for node in ast.walk(holder):
            if (
                isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and node.attr not in retired
            ):
                members.add(node.attr)
    yield " ".join([f"members {kind}:", *sorted(members)])
    yield from signature_lines(kind, methods)


def core_line(folder: Path) -> str:
    names = {path.stem for path in folder.iterdir() if not path.name.startswith("__")}
    for node in ast.walk(ast.parse((folder / "__init__.py").read_bytes())):
        if isinstance(node, ast.ImportFrom):
            names.update(alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.FunctionDef):
            names.add(node.name)
    return " ".join([f"names ray.{folder.name}:", *sorted(names)])


def lines(root: Path) -> Iterator[str]:
    folders = [folder for package in PACKAGES.values() for folder in package]
    files = [
        root / "ray/util/iter.py",
        *(file for folder in folders for file in (root / folder).rglob("*.py")),
    ]
    paths = {file.relative_to(root).with_suffix("").as_posix(): file for file in sorted(files)}
    trees = {path: ast.parse(file.read_bytes()) for path, file in paths.items() if not UNLISTED.search(path)}
    for package, prefixes in PACKAGES.items():
        yield from package_lines(package, (tree for path, tree in trees.items() if path.startswith(prefixes)))
    for kind, pattern in KINDS.items():
        yield from kind_lines(kind, [tree for path, tree in trees.items() if re.fullmatch(pattern, path)])
    yield from (core_line(root / "ray" / name) for name in CORE_PACKAGES)


if __name__ == "__main__":
    print("\n".join(lines(Path(sys.argv[1]))))
