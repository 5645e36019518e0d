"""Code that reads a config after RLlib has taken it."""

import ast
from collections.abc import Iterator

from codemods.analysis import flow, kinds, values
from codemods.analysis.library import ValueKind
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import called_name, last_name, text_of
from codemods.engine import Finding, Module, Phase, edits, rule, version
from codemods.rules.rllib.configs.live import is_live, is_rllibs
from codemods.rules.rllib.configs.renamed_keys import MOVED, SERVED, key_renamed, new_key
from codemods.rules.rllib.programs import is_in_rllib_program
from codemods.rules.rllib.results.paths import lookup
from codemods.rules.rllib.rewrites import quoted
from tfshim.tables import rllib_keys as keys

_EXAMPLE = """
import ray.rllib


def epochs(policy):
    return policy.config["num_sgd_iter"]
"""
# The values of "framework" that each old switch stood for.
_FRAMEWORKS = {"use_pytorch": ("torch",), "eager": ("tf2", "tfe")}
_SCHEDULE = 'read "epsilon_timesteps" of "exploration_config"'
_LOST = {
    row.key: row
    for row in (
        *(row for row in keys.REMOVED if not row.algorithms and row.key not in SERVED),
        *(keys.Removed(key, keys.RAY_2, advice='keep it in "env_config"') for key in keys.EPISODE_ENDS),
        keys.Removed("schedule_max_timesteps", keys.RAY_1, advice=_SCHEDULE),
        keys.Removed("exploration_fraction", keys.RAY_1, advice=_SCHEDULE),
        keys.Removed("use_state_preprocessor", keys.RAY_1),
        keys.Removed("use_pytorch", keys.RAY_1),
        keys.Removed("prioritized_replay", keys.RAY_2, advice='read "type" of "replay_buffer_config"'),
        keys.Removed("model.state_shape", keys.RAY_1, advice='it is in "custom_model_config"'),
    )
}
_NAMES = dict.fromkeys(key.rpartition(".")[2] for key in (*MOVED, *_LOST, "multiagent"))
# Some are everyday words, and so are only searched for as a string.
_NEEDLES = tuple(
    needle
    for name in _NAMES
    for needle in ((name,) if "_" in name else (f'"{name}"', f"'{name}'", f"config.{name}"))
)


@rule("RL205", Phase.MODERNISE, on=(ast.Constant, ast.Attribute), needles=_NEEDLES, example=_EXAMPLE)
def config_lookup(module: Module, node: ast.Constant | ast.Attribute) -> Iterator[Finding]:
    """A config that RLlib or Tune hands back is used by a key that the target renamed or dropped.

    On Ray 2.61 `policy.config["sgd_minibatch_size"]` is silently -1. A key without successor needs a person.
    """
    name = text_of(node) or last_name(node)
    if name not in _NAMES or not is_in_rllib_program(module):
        return
    if isinstance(node, ast.Attribute):
        if is_live(module, node.value):
            yield from _lost(module, node, name)
    elif config := values.looked_up(module, node):
        if section := _section(module, config):
            yield from _in_a_section(module, node, f"{section}.{name}")
        elif is_rllibs(module, config):
            yield from _at_the_top(module, node, config, name)


@rule("RL205", Phase.MODERNISE, on=ast.Constant, needles=("config/",))
def _column_of_an_analysis(module: Module, node: ast.Constant) -> Iterator[Finding]:
    """In Tune's tables of trials each setting is a column."""
    table, _, key = (text_of(node) or "").partition("/")
    if table == "config" and is_in_rllib_program(module) and (new := new_key(module, key.replace("/", "."))):
        yield key_renamed(module, node, f"config/{new.replace('.', '/')}")


def _section(module: Module, config: ast.expr) -> str | None:
    """Which part of a live config an expression is, such as "model"."""
    for owner, source in flow.origins(Ref(module, config)):
        whole, section = lookup(source)
        if whole and section in keys.SECTIONS and is_rllibs(owner, whole):
            return section
        if whole and section in ("q_model_config", "policy_model_config") and is_rllibs(owner, whole):
            return next(row.old for row in keys.MOVED if row.new == section)
    return "model" if kinds.may_be(Ref(module, config), ValueKind.MODEL_CONFIG) else None


def _in_a_section(module: Module, node: ast.expr, key: str) -> Iterator[Finding]:
    new = new_key(module, key) if key in MOVED else None
    if new is None:
        yield from _lost(module, node, key)
    elif new.partition(".")[0] == key.partition(".")[0]:
        yield key_renamed(module, node, new.partition(".")[2])
    else:
        yield Finding(node, f'"{key}" is now "{new}"')


def _at_the_top(module: Module, node: ast.expr, config: ast.expr, key: str) -> Iterator[Finding]:
    use = module.parent(node) or node
    is_item = isinstance(use, ast.Subscript)
    is_read = called_name(use) == "get" or isinstance(getattr(use, "ctx", None), ast.Load)
    if key == "multiagent":
        if is_item and is_read and version(module.project.options.ray) >= keys.RAY_2:
            yield from _agents(module, use, config)
    elif key in _FRAMEWORKS and is_read:
        first, *others = (quoted(module, name, node) for name in _FRAMEWORKS[key])
        comparison = f"in ({first}, {others[0]})" if others else f"== {first}"
        test = f"[{quoted(module, 'framework', node)}] {comparison})"
        yield Finding(use, f'"{key}" is now "framework"', [edits.replace(use, "(", config, test)])
    elif (new := new_key(module, key)) and "." not in new:
        yield key_renamed(module, node, new)
    elif new and (is_item or is_read):
        path = "".join(f"[{quoted(module, name, node)}]" for name in new.split("."))
        yield Finding(use, f'"{key}" is now "{new}"', [edits.replace(use, config, path)])
    elif new:
        yield Finding(use, f'"{key}" is now "{new}"')
    elif is_live(module, config):
        yield from _lost(module, use, key if key in _LOST else f"multiagent.{key}")


def _agents(module: Module, item: ast.AST, config: ast.expr) -> Iterator[Finding]:
    if is_live(module, config):
        outer = module.parent(item)
        is_looked_into = isinstance(outer, ast.Subscript) or last_name(outer) == "get"
        changes = [edits.replace(item, config)] if is_looked_into else []
        yield Finding(item, "the multi-agent settings are now at the top level", changes)


def _lost(module: Module, node: ast.AST, key: str) -> Iterator[Finding]:
    target, row = module.project.options.ray, _LOST.get(key)
    if row and version(target) >= row.since:
        advice = f": {row.advice}" if row.advice else ""
        yield Finding(node, f'a config of Ray {target} has no "{key}"{advice}')
