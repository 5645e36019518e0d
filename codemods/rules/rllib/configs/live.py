"""Telling a config that RLlib or Tune hands back from the program's own dicts."""

import ast
import re

from codemods.analysis.syntax import text_of
from codemods.engine import Module
from codemods.rules.rllib import values
from codemods.rules.rllib.results.paths import paths
from codemods.rules.rllib.rollout_workers import is_worker
from codemods.rules.rllib.syntax import called_name, last_name, parameters
from codemods.rules.rllib.trainer_methods import is_trainer

_HAS_A_CONFIG = re.compile(
    r"ray\.rllib\.(agents|algorithms|policy)\b|tfshim\.eager\.rllib\.\w+\.\w*(Policy|Trainer)"
)
_OWNERS = re.compile(r"(?i)policy|trainer|agent|algo")
# The functions to which a trainer passes its config.
_HOOKS = ("get_policy_class", "get_default_policy_class", "validate_config")


def is_declared(module: Module, key: str) -> bool:
    """Whether the program's own trainer has a default for this key."""
    return any(
        re.search(r"with_common_config\(|default_config\(\s*written", each.original)
        and re.search(rf"""["']{key}["']\s*:""", each.original)
        for each in module.project.loaded_with(module)
    )


def is_rllibs(module: Module, config: ast.expr) -> bool:
    for owner, source in values.origins(values.Ref(module, config)):
        of_tune = last_name(source) == "best_config" or called_name(source) == "get_best_config"
        of_trial = last_name(source) == "config" and last_name(getattr(source, "value", None)).endswith(
            ("trial", "spec")
        )
        if of_tune or of_trial or is_live(owner, source) or _is_explored(owner, source):
            return True
    return is_live(module, config)


def is_live(module: Module, config: ast.AST) -> bool:
    """Whether an expression is the config of a policy or a trainer."""
    if isinstance(config, ast.Call) and last_name(config.func) in ("copy", "deepcopy"):
        return is_live(module, config.args[0] if config.args else getattr(config.func, "value", config.func))
    if isinstance(config, ast.Call) and isinstance(config.func, ast.Attribute):
        return config.func.attr == "get_config" and _has_a_config(module, config.func.value)
    if isinstance(config, ast.Subscript):
        return text_of(config.slice) == "config" and paths(values.Ref(module, config.value)) == {()}
    if isinstance(config, ast.Attribute) and config.attr == "policy_config":
        return is_worker(module, config.value)
    if last_name(config) != "config":
        return False
    if isinstance(config, ast.Attribute) and last_name(config.value) != "self":
        return _has_a_config(module, config.value)
    if isinstance(config, ast.Name):
        function = module.scope_of(config)
        if not isinstance(function, ast.FunctionDef) or "config" not in (names := parameters(function)):
            return False
        if (names[0], function.name) not in (("self", "setup"), ("self", "_init")):
            return names[0] == "policy" or "action_space" in names or function.name in _HOOKS
    owner = module.enclosing(config, ast.ClassDef)
    return owner is not None and any(map(_HAS_A_CONFIG.match, module.bases(owner)))


def _has_a_config(module: Module, owner: ast.expr) -> bool:
    sources = values.origins(values.Ref(module, owner))
    is_policy = any(called_name(each.node) == "get_policy" for each in sources)
    return is_policy or bool(_OWNERS.search(module.source(owner)) or is_trainer(values.Ref(module, owner)))


def _is_explored(module: Module, config: ast.AST) -> bool:
    """Whether it is the parameter of population-based training's `custom_explore_fn`."""
    function = module.scope_of(config)
    named = isinstance(config, ast.Name) and isinstance(function, ast.FunctionDef)
    return (
        named
        and re.search(rf"custom_explore_fn\s*=\s*{getattr(function, 'name', '')}\b", module.text) is not None
    )
