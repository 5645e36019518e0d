"""The project's RLlib model classes, and the code that a piece of code can reach."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import TypeVar, cast

from codemods.analysis import flow
from codemods.analysis.classes import lineage, methods_of
from codemods.analysis.memo import once_per_project_text
from codemods.analysis.refs import Ref
from codemods.engine import Definition, Module, Project
from codemods.rules.rllib.own_code import library_names
from codemods.rules.rllib.syntax import call_of, callee, inside, own_attribute

Result = TypeVar("Result")

RUN_EACH_BATCH = (
    "forward",
    "forward_rnn",
    "_build_layers",
    "_build_layers_v2",
    "value_function",
    "custom_loss",
)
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


def per_model(compute: Callable[[Model], Result]) -> Callable[[Model], Result]:
    """Remember a finding about a model. The model is made anew when a file changes."""

    @wraps(compute)
    def cached(model: Model) -> Result:
        if compute not in model.known:
            model.known[compute] = compute(model)
        return cast(Result, model.known[compute])

    return cached


def reach(starts: Iterable[Ref], family: Iterable[Ref] = ()) -> list[Ref]:
    """The code, and every function and class of the project that it names, however indirectly.

    `self.method` is looked up in the classes of `family`. Another model is a world of its own, and is
    left out.
    """
    methods = list(methods_of(family))
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for code in found:
        helpers, attributes = _named_in(*code)
        for each in (*helpers, *(Ref(module, each) for module, each in methods if each.name in attributes)):
            if each not in seen:
                seen.add(each)
                found.append(each)
    return found


@once_per_project_text
def _named_in(module: Module, code: ast.AST) -> tuple[list[Ref], set[str | None]]:
    """The project's functions and classes that the code names, and the attributes of `self` that it does."""
    named: list[Ref] = []
    for own in _definitions_read(module, code):
        if isinstance(own.node, ast.ClassDef):
            named += [] if is_model(own.module, own.node) else lineage(own.module, own.node)
        elif (
            isinstance(own.node, ast.FunctionDef | ast.Lambda)
            or callee(own.module, own.node) == "functools.partial"
        ):
            named.append(Ref(own.module, own.node))
    return named, set(map(own_attribute, inside(code, ast.Attribute)))


def _definitions_read(module: Module, code: ast.AST) -> Iterator[Definition]:
    """What each name that the code reads is in the project, and each attribute that follows the name."""
    for name in inside(code, ast.Name):
        node: ast.AST | None = name if name.id != "self" and isinstance(name.ctx, ast.Load) else None
        while node and (own := module.definition(node)):
            yield own
            parent = module.parent(node)
            node = parent if isinstance(parent, ast.Attribute) else None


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
    def known(self) -> dict[object, object]:
        return {}

    @cached_property
    def is_old(self) -> bool:
        return is_old_model(self.module, self.node)

    @cached_property
    def lineage(self) -> list[Ref]:
        return lineage(self.module, self.node)

    @cached_property
    def methods(self) -> list[tuple[Module, ast.FunctionDef]]:
        """Its own and those that it inherits from the project, overridden or not."""
        return list(methods_of(self.lineage))

    @cached_property
    def code(self) -> list[Ref]:
        """The class, its bases and all its helpers."""
        return reach(self.lineage)

    @cached_property
    def names(self) -> dict[ast.expr, tuple[Module, str]]:
        return library_names(self.code)

    @cached_property
    def is_constructed(self) -> bool:
        """Whether the project itself calls the class, as a model does with its parts."""
        return any(call_of(*use) for use in flow.uses(Ref(self.module, self.node)))

    def reached_from(self, *names: str) -> list[Ref]:
        """The methods of these names, with the methods and helpers that they use."""
        return reach((Ref(module, each) for module, each in self.methods if each.name in names), self.lineage)

    def attributes(self, name: str) -> Iterator[tuple[Module, ast.Attribute]]:
        """Every `self.<name>` in the class and its bases."""
        return iter(self._attributes.get(name, ()))

    @cached_property
    def _attributes(self) -> dict[str | None, list[tuple[Module, ast.Attribute]]]:
        found: dict[str | None, list[tuple[Module, ast.Attribute]]] = {}
        for code in self.lineage:
            for node in inside(code.node, ast.Attribute):
                found.setdefault(own_attribute(node), []).append((code.module, node))
        return found


@once_per_project_text
def models(project: Project) -> list[Model]:
    candidates = set(project.loading(*(module for module in project.imports if module.mentions(("rllib",)))))
    return [
        Model(module, cls)
        for module in project.modules
        if module in candidates
        for cls in module.nodes(ast.ClassDef)
        if is_model(module, cls)
    ]


@once_per_project_text
def _by_module(project: Project) -> dict[Module, list[Model]]:
    found: dict[Module, list[Model]] = {}
    for model in models(project):
        found.setdefault(model.module, []).append(model)
    return found


def models_in(module: Module) -> list[Model]:
    return _by_module(module.project).get(module, [])


@once_per_project_text
def _by_ancestor(project: Project) -> dict[Ref, list[Model]]:
    found: dict[Ref, list[Model]] = {}
    for model in models(project):
        for code in model.lineage:
            found.setdefault(code, []).append(model)
    return found


def relatives(model: Model) -> list[Model]:
    """The models that have a class of the project in common with this one, itself included."""
    table = _by_ancestor(model.module.project)
    return list(dict.fromkeys(other for code in model.lineage for other in table[code]))


def has_heirs(model: Model) -> bool:
    return len(_by_ancestor(model.module.project)[model.lineage[0]]) > 1


@once_per_project_text
def names_in_models(project: Project) -> set[ast.expr]:
    """Each library name that some model reaches."""
    return {node for model in models(project) for node in model.names}
