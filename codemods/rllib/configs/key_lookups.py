"""Code that reads a config after RLlib has taken it."""

import ast
import re
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule, version
from codemods.rllib import values
from codemods.rllib.source import uses_rllib
from codemods.rllib.values import last_name, text_of
from tfshim.tables import rllib_keys as keys
from tfshim.tables.rllib_plan import successor

_OPTIONS_EXAMPLE = """
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class Net(TFModelV2):
    def width(self):
        return self.model_config["custom_options"]["width"]
"""
_LOOKUP_EXAMPLE = """
import ray.rllib


def epochs(policy):
    return policy.config["num_sgd_iter"]
"""
_OWNERS = re.compile(r"(?i)policy|trainer|agent|algo")
_OLD_KEYS = (*(row.old for row in keys.MOVED if "." not in row.old), "multiagent")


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
            yield Finding(
                node, message, [edits.replace(node, values.quoted(module, "custom_model_config", node))]
            )
    for call in module.nodes(ast.Call):
        if last_name(call.func) in ("dict", "update") and "custom_options" in values.items(call):
            yield Finding(
                call, message, [edits.edit_call(call, rename={"custom_options": "custom_model_config"})]
            )


@rule("RL205", Phase.MODERNISE, on=ast.Subscript, needles=_OLD_KEYS, example=_LOOKUP_EXAMPLE)
def config_lookup(module: Module, item: ast.Subscript) -> Iterator[Finding]:
    """A policy's or a trainer's config is read by a key that the target renamed.

    On Ray 2.61 `policy.config["sgd_minibatch_size"]` is silently -1.
    """
    key, config = text_of(item.slice), item.value
    if key not in _OLD_KEYS or not isinstance(item.ctx, ast.Load) or not _is_rllibs(module, config):
        return
    target = version(module.project.options.ray)
    outer = module.parent(item)
    if key == "multiagent":
        if target >= keys.RAY_2 and isinstance(outer, ast.Subscript) and outer.value is item:
            yield Finding(
                item, "the multi-agent settings are now at the top level", [edits.replace(item, config)]
            )
        return
    new = next((each for name in ("PPO", "DQN") if (each := successor(key, name, target)) != key), None)
    if new:
        path = "".join(f"[{values.quoted(module, name, item.slice)}]" for name in new.split("."))
        yield Finding(item, f'"{key}" is now "{new}"', [edits.replace(item, config, path)])


def _is_rllibs(module: Module, config: ast.expr) -> bool:
    if not isinstance(config, ast.Attribute) or config.attr != "config" or not uses_rllib(module):
        return False
    if last_name(config.value) != "self":
        return bool(_OWNERS.search(module.source(config.value)))
    owner = module.enclosing(config, ast.ClassDef)
    bases = module.bases(owner) if owner else []
    return any(
        re.match(r"ray\.rllib\.(agents|algorithms|policy)\b|tfshim\.eager\.rllib\.[pet]", each)
        for each in bases
    )
