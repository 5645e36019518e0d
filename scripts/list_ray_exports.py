"""Print what the installed Ray and gymnasium offer, in the format of tfshim/tables/ray_exports/*.txt.

Run it with the Python of a target's stack. Each line is `module: name name ...`, read from the
source, since importing every module would need every optional dependency. The line `config` holds
the top-level keys of the default configs, and the line `top` all that is directly under `ray`.
"""

from __future__ import annotations

import ast
import importlib.util
import os
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path

PACKAGES = {"ray": ("rllib", "tune", "train", "air"), "gymnasium": (".",)}
UNLISTED = re.compile(
    r"\.(tests?|tuned_examples|benchmarks|core|connectors|_internal|v2)\b(?<!gymnasium\.core)"
)
LISTED_EXAMPLES = re.compile(r"\.examples\.(_old_api_stack\.)?(envs?|models|policy)\b")


def raises(node: ast.AST) -> bool:
    """Whether this is one of Ray's `Deprecated(error=True)`: the name is there, but cannot be used."""
    return re.search(r"(?i)deprecat.*'error', value=\w+\(value=True", ast.dump(node)) is not None


def bound_names(body: list[ast.stmt], package: str, with_imports: bool) -> Iterator[str]:
    for node in body:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            if not any(map(raises, node.decorator_list)):
                yield node.name
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    yield target.id
        elif isinstance(node, ast.ImportFrom):
            if with_imports and (node.level or str(node.module).startswith(package)):
                yield from (alias.asname or alias.name for alias in node.names)
        elif isinstance(node, (ast.If, ast.Try)) and "TYPE_CHECKING" not in ast.dump(node)[:80]:
            yield from bound_names(node.body + node.orelse, package, with_imports)


def module_lines() -> Iterator[str]:
    for package, folders in PACKAGES.items():
        spec = importlib.util.find_spec(package)
        if spec is None or spec.origin is None:
            continue
        root = Path(spec.origin).parent
        for file in sorted(file for folder in folders for file in (root / folder).rglob("*.py")):
            module = ".".join(file.relative_to(root.parent).with_suffix("").parts).replace(".__init__", "")
            example = ".examples." in module
            if UNLISTED.search(module) or (example and not LISTED_EXAMPLES.search(module)):
                continue
            body = ast.parse(file.read_bytes()).body
            if any(raises(node) for node in body if isinstance(node, ast.Expr)):
                continue
            names = set(bound_names(body, package, not example))
            listed = sorted(name for name in names - {"logger"} if not name.startswith("__"))
            if module == "gymnasium":
                listed.append("__version__")
            yield " ".join([module + ":", *listed])


def config_keys() -> set[str]:
    os.environ.update(RLLIB_TEST_NO_TF_IMPORT="1", RLLIB_TEST_NO_TORCH_IMPORT="1")
    old = importlib.util.find_spec("ray.rllib.algorithms") is None
    registry = importlib.import_module("ray.rllib.%s.registry" % ("agents" if old else "algorithms"))
    keys: set[str] = set()
    for name, load in registry.ALGORITHMS.items():
        if name != "DreamerV3":  # It needs pillow, and has no legacy users.
            config = load()[1]
            keys.update(config if old else {**vars(config), **config.to_dict()})
    return keys


def top_level() -> set[str]:
    ray = importlib.import_module("ray")
    modules = {each.name for each in pkgutil.iter_modules(ray.__path__)}
    folders = {each.name for each in Path(ray.__path__[0]).iterdir() if each.name.isidentifier()}
    return {*vars(ray), *ray.__all__, *modules, *folders} - {"__pycache__", "__warningregistry__"}


if __name__ == "__main__":
    print(" ".join(["top:", *sorted(top_level())]))
    print(" ".join(["config:", *sorted(config_keys())]))
    print("\n".join(module_lines()))
