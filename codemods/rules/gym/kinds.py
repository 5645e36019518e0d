"""Telling environments from other things that have a `step` or a `reset`."""

import ast
import enum
import re

from codemods.analysis.memo import once_per_run
from codemods.analysis.syntax import text_of
from codemods.engine import Module, Project
from codemods.rules.rllib import names, values
from codemods.rules.rllib.marks import is_marked
from codemods.rules.rllib.programs import uses_rllib
from codemods.rules.rllib.source import source_ray
from codemods.rules.rllib.syntax import argument, items, last_name, receiver
from codemods.rules.rllib.values import Ref

HELPERS = "tfshim.eager.envs"
_SINGLE = re.compile(
    r"gym(nasium)?\.(.*\.)?\w*(Env|Wrapper)$|gym(nasium)?\.wrappers\.|ray\.rllib\.examples\.env"
)
_MULTI = re.compile(r"ray\.rllib\.(?!.*External).*(MultiAgent\w*|TwoStepGame|PettingZooEnv)$")
_MAKE = re.compile(r"(gym(nasium)?\.(envs\.(registration\.)?)?|tfshim\.eager\.envs\.)make$")


class Kind(enum.Enum):
    SINGLE = enum.auto()  # a gymnasium environment, once migrated
    MULTI = enum.auto()  # the same, with a dict for each value
    OTHER = enum.auto()  # keeps its own API
    UNKNOWN = enum.auto()


@once_per_run
def speaks_gym(module: Module) -> bool:
    """Whether the module is part of an RLlib program that was written for gym's API."""
    if not uses_rllib(module) or _imported(module, "gymnasium") or HELPERS in module.original:
        return False
    # An import that has no successor is still there after a migration.
    if any(names.current_name(dotted, module.project.options.ray) for dotted in _imported(module, "gym")):
        return True
    return not _has_gymnasium(module.project) and source_ray(module) < (2, 3)


def has_work(module: Module, code: str) -> bool:
    """Whether a rule has to look at the module: it speaks gym, or did when the rule marked it."""
    return speaks_gym(module) or is_marked(module, code)


@once_per_run
def _has_gymnasium(project: Project) -> bool:
    return any(_imported(each, "gymnasium") for each in project.modules if uses_rllib(each))


def _imported(module: Module, package: str) -> list[str]:
    """The first name of each import from a package, as the user wrote them."""
    pattern = rf"(?m)^[ \t]*(?:from|import) ({package}\b[\w.]*)(?: import[ (\n]+(\w+))?"
    found = re.findall(pattern, module.original) if package in module.original else []
    return [".".join(filter(None, parts)) for parts in found]


def kind_of_class(module: Module, cls: ast.ClassDef) -> Kind:
    bases = module.bases(cls)
    if any(map(_MULTI.match, bases)):
        return Kind.MULTI
    own = (module.definition(base) for base in cls.bases)
    parents = [(each.module, each.node) for each in own if each and isinstance(each.node, ast.ClassDef)]
    inherited = any(kind_of_class(*each) is Kind.SINGLE for each in parents if each[1] is not cls)
    return (
        Kind.SINGLE
        if inherited or any(map(_SINGLE.match, bases)) or is_duck_typed(module, cls)
        else Kind.OTHER
    )


def is_duck_typed(module: Module, cls: ast.ClassDef) -> bool:
    """Whether a class with no base has all of gym's interface, which was enough for RLlib."""
    if any(last_name(base) != "object" for base in cls.bases) or not speaks_gym(module):
        return False
    members = (r"def reset\(", r"def step\(", r"observation_space =", r"action_space =")
    code = module.source(cls)
    return all(re.search(member, code) for member in members) and "__all__" not in code


def is_made_by_id(module: Module, node: ast.AST) -> bool:
    """Whether a node is a call of `gym.make`."""
    is_call = isinstance(node, ast.Call) and last_name(node.func) == "make"
    return is_call and _MAKE.match(module.resolve(getattr(node, "func", node)) or "") is not None


def is_wrapper(module: Module, cls: ast.ClassDef) -> bool:
    return any(re.match(r"gym(nasium)?\..*(Wrapper$|wrappers\.)", base) for base in module.bases(cls))


def kind_of(ref: Ref) -> Kind:
    """What the receiver of a `step` or a `reset` is."""
    kinds = {_kind(*each) for each in values.origins(ref) if values.constant(each) is not None}
    return kinds.pop() if len(kinds) == 1 else Kind.UNKNOWN


def _kind(module: Module, node: ast.AST) -> Kind:
    owner = module.enclosing(node, ast.ClassDef)
    callee = node.func if isinstance(node, ast.Call) else None
    if owner and last_name(node) == "self":
        return kind_of_class(module, owner)
    if owner and last_name(callee) == "super":
        return _inherited(module, owner)
    if (
        owner
        and isinstance(node, ast.Attribute)
        and module.source(node) == "self.env"
        and is_wrapper(module, owner)
    ):
        return Kind.SINGLE
    if isinstance(node, ast.Attribute) and node.attr == "unwrapped":
        return kind_of(Ref(module, node.value))
    own = module.definition(callee or node)
    if own and isinstance(own.node, ast.ClassDef):
        return kind_of_class(own.module, own.node)
    dotted = module.resolve(callee or node) or ""
    if _MULTI.match(dotted):
        return Kind.MULTI
    if _MAKE.match(dotted):
        # gym's registry can also hold the project's multi-agent environments.
        multi = _may_be_registered(module, node) and _has_multi_agent_environments(module.project)
        return Kind.UNKNOWN if multi else Kind.SINGLE
    return Kind.SINGLE if _SINGLE.match(dotted) else Kind.UNKNOWN


@once_per_run
def registering(project: Project) -> list[Module]:
    """The modules that add to gym's registry."""
    return [each for each in project.modules if "entry_point" in each.original]


def _may_be_registered(module: Module, make: ast.AST) -> bool:
    """Whether `gym.make` may be asked for an id that the project registers."""
    asked = text_of(next(iter(getattr(make, "args", ())), None))
    registrations = (call for each in registering(module.project) for call in each.nodes(ast.Call))
    ids = [argument(call, 0, "id") for call in registrations if "entry_point" in items(call)]
    return any(asked is None or text_of(each) in (None, asked) for each in ids)


@once_per_run
def _has_multi_agent_environments(project: Project) -> bool:
    return any("MultiAgentEnv" in each.original for each in project.modules)


def _inherited(module: Module, cls: ast.ClassDef) -> Kind:
    """What `super()` is. With a base from another library among them, that one may answer."""
    known = (_SINGLE, _MULTI, re.compile(r"builtins\.|abc\.|gym\.utils\."))
    for base in cls.bases:
        own = module.definition(base)
        if own and isinstance(own.node, ast.ClassDef):
            if _inherited(own.module, own.node) is not kind_of_class(own.module, own.node):
                return Kind.UNKNOWN
            if kind_of_class(own.module, own.node) is Kind.OTHER and "def step(" in own.module.source(
                own.node
            ):
                return Kind.OTHER
        elif not any(pattern.match(module.resolve(base) or "") for pattern in known):
            return Kind.UNKNOWN
    return kind_of_class(module, cls)


def is_passed_on(module: Module, call: ast.Call) -> bool:
    """Whether an environment's own `step` or `reset` returns another one's result untouched."""
    statement, method = module.parent(call), module.scope_of(call)
    owner = module.parent(method)
    if not isinstance(statement, ast.Return) or not isinstance(owner, ast.ClassDef):
        return False
    subject, kind = receiver(call, getattr(method, "name", "")), kind_of_class(module, owner)
    return subject is not None and kind is not Kind.OTHER and kind_of(Ref(module, subject)) is kind
