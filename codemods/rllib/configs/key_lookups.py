"""Code that reads a config after RLlib has taken it."""

import ast
import re
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule, version
from codemods.rllib import values
from codemods.rllib.programs import uses_rllib
from codemods.rllib.results.paths import paths
from codemods.rllib.rewrites import quoted, rename_attribute, replace_string
from codemods.rllib.rollout_workers import is_worker
from codemods.rllib.syntax import called_name, is_stored, items, last_name, parameters, text_of
from codemods.rllib.trainer_methods import is_trainer
from tfshim.tables import rllib_keys as keys
from tfshim.tables.rllib_plan import successor

_OPTIONS_EXAMPLE = """
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class Net(TFModelV2):
    def width(self):
        return self.model_config["custom_options"]["width"]
"""
_PREVIOUS_EXAMPLE = _OPTIONS_EXAMPLE.replace(
    'self.model_config["custom_options"]["width"]', '4 + 2 * self.model_config["lstm_use_prev_action_reward"]'
)
_LOOKUP_EXAMPLE = """
import ray.rllib


def epochs(policy):
    return policy.config["num_sgd_iter"]
"""
_SEARCH_EXAMPLE = """
import ray.rllib
from ray.tune.schedulers import PopulationBasedTraining

PopulationBasedTraining(hyperparam_mutations={"num_sgd_iter": [5, 10]})
"""
_HAS_A_CONFIG = re.compile(
    r"ray\.rllib\.(agents|algorithms|policy)\b|tfshim\.eager\.rllib\.\w+\.\w*(Policy|Trainer)"
)
_PREVIOUS_STEP = "lstm_use_prev_action_reward"
_OWNERS = re.compile(r"(?i)policy|trainer|agent|algo")
_OLD_KEYS = (*(row.old for row in keys.MOVED if "." not in row.old), "multiagent", "horizon", "use_pytorch")
# The functions to which a trainer passes its config.
_HOOKS = ("get_policy_class", "get_default_policy_class", "validate_config")


@rule("RL204", Phase.MODERNISE, needles=("custom_options",), example=_OPTIONS_EXAMPLE)
def custom_options(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """A model's `custom_options` are now its `custom_model_config`.

    The key is renamed wherever it is written or read, in configs and in models.
    """
    if not uses_rllib(module):
        return
    message = '"custom_options" is now "custom_model_config"'
    for node in module.nodes(ast.Constant):
        parent = module.parent(node)
        is_key = values.looked_up(module, node) or (isinstance(parent, ast.Dict) and node in parent.keys)
        if node.value == "custom_options" and is_key:
            yield Finding(node, message, [replace_string(module, node, "custom_model_config")])
    for call in module.nodes(ast.Call):
        if last_name(call.func) in ("dict", "update") and "custom_options" in items(call):
            yield Finding(
                call, message, [edits.edit_call(call, rename={"custom_options": "custom_model_config"})]
            )


@rule("RL211", Phase.MODERNISE, on=ast.Constant, needles=(_PREVIOUS_STEP,), example=_PREVIOUS_EXAMPLE)
def previous_step_option(module: Module, key: ast.Constant) -> Iterator[Finding]:
    """A model reads `lstm_use_prev_action_reward`, which is now always -1, and so true.

    A config's value goes to both `lstm_use_prev_action` and `lstm_use_prev_reward`. Models read the first.
    """
    options = values.looked_up(module, key) if key.value == _PREVIOUS_STEP else None
    if options is None or is_stored(module.parent(key) or key) or not uses_rllib(module):
        return
    sources = (options, *(each.node for each in values.origins(values.Ref(module, options))))
    if any(last_name(each) in ("model_config", "options") for each in sources):
        yield _renamed(module, key, "lstm_use_prev_action")


@rule("RL205", Phase.MODERNISE, on=(ast.Subscript, ast.Call), needles=_OLD_KEYS, example=_LOOKUP_EXAMPLE)
def config_lookup(module: Module, item: ast.Subscript | ast.Call) -> Iterator[Finding]:
    """A config that RLlib or Tune hands back is used by a key that the target renamed.

    On Ray 2.61 `policy.config["sgd_minibatch_size"]` is silently -1.
    """
    key_node = item.slice if isinstance(item, ast.Subscript) else next(iter(item.args), None)
    key = text_of(key_node)
    config = values.looked_up(module, key_node) if key_node and key in _OLD_KEYS else None
    if not key or not key_node or not config or not uses_rllib(module) or not _is_rllibs(module, config):
        return
    target, outer = version(module.project.options.ray), module.parent(item)
    is_read = isinstance(item, ast.Subscript) and isinstance(item.ctx, ast.Load)
    if key == "multiagent":
        is_looked_into = isinstance(outer, ast.Subscript) or last_name(outer) == "get"
        if target >= keys.RAY_2 and is_read and is_looked_into and _is_live(module, config):
            message = "the multi-agent settings are now at the top level"
            yield Finding(item, message, [edits.replace(item, config)])
    elif key == "horizon":
        if target >= keys.RAY_2 and _is_live(module, config):
            yield Finding(item, 'Ray 2\'s config has no "horizon": keep the limit in "env_config"')
    elif key == "use_pytorch":
        if is_read or called_name(item) == "get":
            framework, torch = (quoted(module, each, key_node) for each in ("framework", "torch"))
            change = edits.replace(item, "(", config, f"[{framework}] == {torch})")
            yield Finding(item, '"use_pytorch" is now "framework"', [change])
    elif (new := _new_key(module, key)) and "." not in new:
        yield _renamed(module, key_node, new)
    elif new and (isinstance(item, ast.Subscript) or called_name(item) == "get"):
        path = "".join(f"[{quoted(module, name, key_node)}]" for name in new.split("."))
        yield Finding(item, f'"{key}" is now "{new}"', [edits.replace(item, config, path)])


@rule(
    "RL210",
    Phase.MODERNISE,
    on=(ast.keyword, ast.Attribute),
    needles=("hyperparam_", "spec.config"),
    example=_SEARCH_EXAMPLE,
)
def search_space(module: Module, node: ast.keyword | ast.Attribute) -> Iterator[Finding]:
    """Tune is told to vary, or to read, a key that the target renamed.

    Population-based training would mutate a setting that RLlib no longer reads.
    """
    if not uses_rllib(module):
        return
    if isinstance(node, ast.Attribute):
        new = _new_key(module, node.attr) if node.attr in _OLD_KEYS else None
        if new and module.source(node.value) == "spec.config":
            yield Finding(node, f"{node.attr} is now {new}", [rename_attribute(node, new)])
    elif node.arg in ("hyperparam_mutations", "hyperparam_bounds"):
        for owner, space in values.origins(values.Ref(module, node.value)):
            for key in space.keys if owner is module and isinstance(space, ast.Dict) else ():
                if key and (new := _new_key(module, text_of(key) or "")):
                    yield (
                        Finding(key, f'this key is now "{new}"') if "." in new else _renamed(module, key, new)
                    )


def _renamed(module: Module, key: ast.expr, new: str) -> Finding:
    return Finding(key, f'"{text_of(key)}" is now "{new}"', [replace_string(module, key, new)])


def _new_key(module: Module, key: str) -> str | None:
    """A key's successor. One that the program's own trainer declares stays its own."""
    target = version(module.project.options.ray)
    texts = (each.original for each in module.project.loaded_with(module))
    own = any(
        re.search(r"with_common_config\(|default_config\(\s*written", text)
        and re.search(rf"""["']{key}["']\s*:""", text)
        for text in texts
    )
    found = (successor(key, name, target) for name in (("",) if own else ("PPO", "DQN")))
    return next((each for each in found if each != key), None)


def _is_rllibs(module: Module, config: ast.expr) -> bool:
    for owner, source in values.origins(values.Ref(module, config)):
        of_tune = last_name(source) == "best_config" or called_name(source) == "get_best_config"
        of_trial = last_name(source) == "config" and last_name(getattr(source, "value", None)).endswith(
            ("trial", "spec")
        )
        if of_tune or of_trial or _is_live(owner, source) or _is_explored(owner, source):
            return True
    return _is_live(module, config)


def _is_live(module: Module, config: ast.AST) -> bool:
    """Whether an expression is the config of a policy or a trainer."""
    if isinstance(config, ast.Call) and last_name(config.func) in ("copy", "deepcopy"):
        return _is_live(module, config.args[0] if config.args else getattr(config.func, "value", config.func))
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
