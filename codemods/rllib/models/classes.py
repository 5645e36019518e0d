"""The project's RLlib model classes, and the code that a piece of code can reach."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import TypeVar, cast

from codemods.engine import Module, Project
from codemods.rllib.models.syntax import callee, inside, own_attribute

Result = TypeVar("Result")

OLD_MODEL = re.compile(r"ray\.rllib\.models(\.model|\.catalog)?\.Model")
OLD_NETWORK = re.compile(
    r"ray\.rllib\.models(\.fcnet|\.visionnet|\.lstm|\.catalog|\.tf\.\w+_v1)?"
    r"\.(FullyConnectedNetwork|VisionNetwork|LSTM)"
)
_MIGRATED_OLD = re.compile(r"tfshim\.eager\.rllib\.(model|networks)\.[A-Z]\w+")
_MODEL_V2 = re.compile(
    r"ray\.rllib\.(?!.*[tT]orch).*\.(\w*TFModel(V2)?|(DistributionalQ|SimpleQ|SAC|DDPG)Model|RecurrentNetwork"
    r"|FullyConnectedNetwork|VisionNetwork|ComplexInputNetwork|GTrXLNet|LSTMWrapper)"
)


@dataclass(frozen=True)
class Code:
    """A function, lambda or class, with the file that it is in."""

    module: Module
    node: ast.AST


def per_text(compute: Callable[[Project], Result]) -> Callable[[Project], Result]:
    """Remember a survey of the project until one of its files changes."""

    @wraps(compute)
    def cached(project: Project) -> Result:
        # A file's own cache is emptied when it changes, which takes the mark with it.
        if compute not in project.cache or not all(compute in module.cache for module in project.modules):
            project.cache[compute] = compute(project)
            for module in project.modules:
                module.cache[compute] = True
        return cast(Result, project.cache[compute])

    return cached


def lineage(module: Module, cls: ast.ClassDef) -> list[Code]:
    """A class and those of the project that it inherits from, nearest first."""
    found = [Code(module, cls)]
    for code in found:
        for base in cast(ast.ClassDef, code.node).bases:
            own = code.module.definition(base)
            if own and isinstance(own.node, ast.ClassDef) and Code(own.module, own.node) not in found:
                found.append(Code(own.module, own.node))
    return found


def methods_of(classes: Iterable[Code]) -> Iterator[tuple[Module, ast.FunctionDef]]:
    for code in classes:
        body = cast(ast.ClassDef, code.node).body
        yield from ((code.module, each) for each in body if isinstance(each, ast.FunctionDef))


def reach(starts: Iterable[Code], family: Iterable[Code] = ()) -> list[Code]:
    """The code, and every function and class of the project that it names, however indirectly.

    `self.method` is looked up in the classes of `family`. Another model is a world of its own, and is
    left out.
    """
    methods = list(methods_of(family))
    found = list(dict.fromkeys(starts))
    for code in found:
        for node in inside(code.node, ast.Name, ast.Attribute):
            named = [Code(module, each) for module, each in methods if each.name == own_attribute(node)]
            own = code.module.definition(node)
            if own and isinstance(own.node, ast.FunctionDef | ast.Lambda):
                named.append(Code(own.module, own.node))
            elif own and isinstance(own.node, ast.ClassDef) and not is_model(own.module, own.node):
                named += lineage(own.module, own.node)
            elif own and callee(own.module, own.node) == "functools.partial":
                named.append(Code(own.module, own.node))
            found += [each for each in named if each not in found]
    return found


def library_names(codes: Iterable[Code]) -> dict[ast.expr, tuple[Module, str]]:
    """Each longest dotted expression in the code that names something of a library."""
    found: dict[ast.expr, tuple[Module, str]] = {}
    for code in codes:
        within = set(inside(code.node, ast.Name, ast.Attribute))
        found.update((node, (code.module, name)) for node, name in code.module.references if node in within)
    return found


def is_old_model(module: Module, cls: ast.ClassDef) -> bool:
    patterns = OLD_MODEL, OLD_NETWORK, _MIGRATED_OLD
    return any(pattern.fullmatch(base) for base in module.bases(cls) for pattern in patterns)


def is_model(module: Module, cls: ast.ClassDef) -> bool:
    return is_old_model(module, cls) or any(_MODEL_V2.fullmatch(base) for base in module.bases(cls))


def builds_model(module: Module, node: ast.AST | None) -> bool:
    """Whether this is a call that gives a TFModelV2."""
    own = module.definition(node.func) if isinstance(node, ast.Call) else None
    if own and isinstance(own.node, ast.ClassDef):
        return is_model(own.module, own.node)
    return bool(_MODEL_V2.fullmatch(callee(module, node))) or callee(module, node).endswith(".get_model_v2")


@dataclass(frozen=True)
class Model:
    """A class of the project that RLlib can use as a TensorFlow model."""

    module: Module
    node: ast.ClassDef

    @cached_property
    def is_old(self) -> bool:
        return is_old_model(self.module, self.node)

    @cached_property
    def lineage(self) -> list[Code]:
        return lineage(self.module, self.node)

    @cached_property
    def methods(self) -> list[tuple[Module, ast.FunctionDef]]:
        """Its own and those that it inherits from the project, overridden or not."""
        return list(methods_of(self.lineage))

    @cached_property
    def code(self) -> list[Code]:
        """The class, its bases and all its helpers."""
        return reach(self.lineage)

    @cached_property
    def names(self) -> dict[ast.expr, tuple[Module, str]]:
        return library_names(self.code)

    @cached_property
    def is_constructed(self) -> bool:
        """Whether the project itself calls the class, as a model does with its parts."""
        users = [module for module in self.module.project.modules if self.node.name in module.text]
        named = (module.definition(call.func) for module in users for call in module.nodes(ast.Call))
        return any(own and own.node is self.node for own in named)

    def reached_from(self, *names: str) -> list[Code]:
        """The methods of these names, with the methods and helpers that they use."""
        return reach(
            (Code(module, each) for module, each in self.methods if each.name in names), self.lineage
        )

    def attributes(self, name: str) -> Iterator[tuple[Module, ast.Attribute]]:
        """Every `self.<name>` in the class and its bases."""
        for code in self.lineage:
            yield from (
                (code.module, n) for n in inside(code.node, ast.Attribute) if own_attribute(n) == name
            )


@per_text
def models(project: Project) -> list[Model]:
    candidates = [module for module in project.modules if "class " in module.text and _may_use_rllib(module)]
    return [
        Model(module, cls)
        for module in candidates
        for cls in module.nodes(ast.ClassDef)
        if is_model(module, cls)
    ]


def _may_use_rllib(module: Module) -> bool:
    return any("rllib" in each.text for each in module.project.loaded_with(module))


def models_in(module: Module) -> list[Model]:
    return [model for model in models(module.project) if model.module is module]
