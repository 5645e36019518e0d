"""Which algorithm an expression names, and whether a call constructs one."""

import ast
import re
from functools import lru_cache

from codemods.analysis.memo import once_per_run
from codemods.analysis.syntax import text_of
from codemods.engine import Module, Project
from codemods.rules.rllib import names
from codemods.rules.rllib.own_code import lineage, methods_of
from codemods.rules.rllib.syntax import called_name, last_name, receiver
from codemods.rules.rllib.values import Ref, origins
from tfshim.tables.rllib_keys import NEWEST_TARGET

BY_NAME = ("get_agent_class", "get_trainer_class", "get_algorithm_class", "get_trainable_cls")
WRAPS_A_TRAINABLE = ("with_resources", "with_parameters")
_BASES = re.compile(r"(ray\.rllib\.(agents|algorithms)|tfshim\.eager\.rllib)\b.*\.(Trainer|Agent|Algorithm)$")
_CLASS_NAME = re.compile(r"(?i)cls|class|agent|trainer|algo")
_HOLDS_A_CLASS = re.compile(
    r"(?i)^(trainer|algo|algorithm|agent)$|(trainer|algo|algorithm|agent|^)_?(cls|class)$"
)
_CONFIG_NAME = re.compile(r"(?i)conf|cfg|params|settings")
_TRAINER_KEYWORDS = {"config", "env", "logger_creator", "registry", None}


class NotRllib:
    """What a function, or a class of some other library, is as an algorithm."""


NOT_RLLIB = NotRllib()
# A built-in algorithm's name, "" for one of the user's own, None if only the running program knows.
Algorithm = str | NotRllib | None


def algorithm_of(ref: Ref) -> Algorithm:
    found = {_algorithm(each) for each in origins(ref)}
    return found.pop() if len(found) == 1 else None


def _algorithm(ref: Ref) -> Algorithm:
    module, node = ref
    if (text := text_of(node)) is not None:
        if text in NEWEST_TARGET:
            return text
        registered = _registered(module, text)
        return algorithm_of(registered) if registered else None
    if isinstance(node, ast.Call):
        name = called_name(node)
        if derived_from := receiver(node, "with_updates", "as_remote", "options"):
            return algorithm_of(ref.to(derived_from))
        if name in (*BY_NAME, *WRAPS_A_TRAINABLE, "remote") and node.args:
            return algorithm_of(ref.to(node.args[0]))
        if name in ("Experiment", "from_json"):
            return NOT_RLLIB  # It is a handover of its own.
        return "" if name == "build_trainer" else None
    if isinstance(node, ast.Attribute) and node.attr == "remote":
        return algorithm_of(ref.to(node.value))
    own = module.definition(node)
    if own and isinstance(own.node, ast.ClassDef):
        bases = [_algorithm(Ref(own.module, base)) for base in own.node.bases]
        return next((base for base in bases if isinstance(base, str)), NOT_RLLIB)
    dotted = module.resolve(node)
    if dotted is None:
        return NOT_RLLIB if isinstance(node, ast.Lambda) else None
    if _BASES.match(dotted):
        return ""
    is_trainer = re.fullmatch(r"[A-Z]\w*(?<!Config)(?<!Policy)(?<!Graph)", dotted.rpartition(".")[2])
    built_in = names.algorithm_in("ray.rllib.algorithms." + dotted.rpartition(".")[2])
    return built_in if built_in and is_trainer and dotted.startswith("ray.rllib.") else NOT_RLLIB


@once_per_run
def _registering(project: Project) -> list[Module]:
    return [each for each in project.modules if "register_trainable" in each.original]


def _registered(module: Module, name: str) -> Ref | None:
    """What the project registers with Tune under a name."""
    for each in _registering(module.project):
        for call in each.nodes(ast.Call):
            registers = last_name(call.func) == "register_trainable" and len(call.args) == 2
            if registers and text_of(call.args[0]) == name and text_of(call.args[1]) is None:
                return Ref(each, call.args[1])
    return None


def has_own_defaults(trainable: Ref) -> bool:
    """Whether an expression may be, or name, a trainer class of the project with its own default config."""
    for module, node in origins(trainable):
        if isinstance(node, ast.Call) and called_name(node) in BY_NAME and node.args:
            node = node.args[0]
        if registered := _registered(module, text_of(node) or ""):
            module, node = registered
        own = module.definition(node)
        family = lineage(own.module, own.node) if own and isinstance(own.node, ast.ClassDef) else []
        if any(method.name == "get_default_config" for _, method in methods_of(family)):
            return True
    return False


@lru_cache(maxsize=4096)
def _may_name_a_class(name: str) -> bool:
    is_class = name[:1].isupper() or name == "remote" or _CLASS_NAME.search(name) is not None
    return is_class and name not in BY_NAME


def builds_trainer(module: Module, call: ast.Call) -> bool:
    """Whether a call surely constructs a trainer."""
    if not looks_like_a_construction(module, call):
        return False
    sources = [each for each in origins(Ref(module, call.func)) if text_of(each.node) is None]
    by_name = any(called_name(each.node) in BY_NAME for each in sources)
    return by_name or any(isinstance(_algorithm(each), str) for each in sources)


def may_build_trainer(module: Module, call: ast.Call) -> bool:
    """Whether a call of something that the source does not show looks like a trainer's construction."""
    if (
        not looks_like_a_construction(module, call)
        or module.resolve(call.func)
        or _is_own_class(module, call.func)
    ):
        return False
    keywords = {each.arg for each in call.keywords}
    name, first = last_name(call.func), next(iter(call.args), None)
    takes_config = (
        "config" in keywords or isinstance(first, ast.Dict) or _CONFIG_NAME.search(last_name(first))
    )
    named_so = _HOLDS_A_CLASS.search(name) if name else _is_looked_up(module, call.func)
    looks_so = {"env", "config"} <= keywords or (named_so and takes_config and "ray" in module.packages)
    return bool(looks_so) and algorithm_of(Ref(module, call.func)) is None


def _is_looked_up(module: Module, callee: ast.expr) -> bool:
    """Whether a callee is taken from a table or a module, in a file that has RLlib's algorithms."""
    finder = called_name(callee)
    is_found = (
        isinstance(callee, ast.Subscript) or finder in ("getattr", "get") or _HOLDS_A_CLASS.search(finder)
    )
    return bool(is_found) and module.mentions(("rllib.agents", "rllib.algorithms"))


def looks_like_a_construction(module: Module, call: ast.Call) -> bool:
    """A quick test that spares nearly all calls a closer look."""
    name = last_name(call.func)
    if name and not _may_name_a_class(name):
        is_named = any(each.arg in ("env", "config") for each in call.keywords)
        if not is_named or name in ("__init__", "with_updates"):
            return False
    if dotted := module.resolve(call.func):
        return dotted.startswith(("ray.rllib.", "tfshim.")) or module.definition(call.func) is not None
    return len(call.args) <= 3 and all(each.arg in _TRAINER_KEYWORDS for each in call.keywords)


def _is_own_class(module: Module, callee: ast.expr) -> bool:
    """The `cls` of a class method."""
    function = module.scope_of(callee)
    decorators = map(last_name, getattr(function, "decorator_list", ()))
    return last_name(callee) == "cls" and "classmethod" in decorators
