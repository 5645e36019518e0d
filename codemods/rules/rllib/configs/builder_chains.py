"""Following a chain of builder calls back to the `PPOConfig()` that starts it."""

import ast
import re
from typing import NamedTuple

from codemods.analysis.memo import once_per_run
from codemods.engine import Module, Project
from codemods.rules.rllib import values
from codemods.rules.rllib.syntax import is_super, last_name
from codemods.rules.rllib.values import Ref
from tfshim.tables.rllib_keys import algorithm_named

_METHODS = re.compile(
    r"api_stack|callbacks|checkpointing|copy|debugging|env_runners|environment|evaluation|experimental"
    r"|exploration|fault_tolerance|framework|learners|multi_agent|offline_data|python_environment|reporting"
    r"|resources|rl_module|rollouts|training|update_from_dict"
)
_CLASS = re.compile(r"ray\.rllib\.(agents|algorithms)\b.*\.\w+Config$")
_SHARED_CLASSES = ("AlgorithmConfig", "TrainerConfig")
_LONGEST = 60


class Root(NamedTuple):
    module: Module
    call: ast.Call
    # As for a handover: None if only the running program knows.
    algorithm: str | None


def attribute_span(module: Module, node: ast.Attribute) -> tuple[int, int]:
    """Where an attribute's own name is, so that the line breaks of a chain can stay."""
    end = module.span(node)[1]
    return end - len(node.attr), end


def builder_class(module: Module, node: ast.expr) -> str | None:
    """The name of RLlib's config class that an expression is, or derives from."""
    own = module.definition(node)
    dotted = (
        own.module.bases(own.node) if own and isinstance(own.node, ast.ClassDef) else [module.resolve(node)]
    )
    return next((each.rpartition(".")[2] for each in dotted if each and _CLASS.match(each)), None)


@once_per_run
def has_builders(project: Project) -> bool:
    """Whether any file names a builder's class. Most legacy projects are older than those."""
    texts = [each.original for each in project.modules if "onfig" in each.original]
    classes = {name for text in texts if "Config" in text for name in re.findall(r"\b[A-Z]\w+Config\b", text)}
    by_default = any(".get_default_config(" in text for text in texts)
    return by_default or any(name in _SHARED_CLASSES or algorithm_named(name) for name in classes)


def is_builder_method(name: str) -> bool:
    return _METHODS.fullmatch(name) is not None


def roots_of(ref: Ref, through_dicts: bool = False, depth: int = 0) -> list[Root]:
    """Where the builder that an expression is was made; empty if it is none."""
    found = []
    for source in values.origins(ref) if depth < _LONGEST and has_builders(ref.module.project) else ():
        module, call = source
        if not isinstance(call, ast.Call):
            continue
        name, subject = last_name(call.func), getattr(call.func, "value", None)
        if cls := builder_class(module, call.func):
            found.append(Root(module, call, algorithm_named(cls) or ""))
        elif subject and name == "get_default_config" and not is_super(subject):
            named = values.constant(source.to(subject.args[0])) if getattr(subject, "args", None) else None
            found.append(
                Root(module, call, algorithm_named(named if isinstance(named, str) else last_name(subject)))
            )
        elif name == "old_keywords" and call.args:
            found += roots_of(source.to(call.args[0]), through_dicts, depth + 1)
        elif subject and (_METHODS.fullmatch(name) or (through_dicts and name == "to_dict")):
            found += roots_of(source.to(subject), through_dicts, depth + 1)
    return list(dict.fromkeys(found))
