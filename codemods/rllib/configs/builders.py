"""`AlgorithmConfig` and its subclasses: `PPOConfig().rollouts(...).training(...)`."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from codemods.engine import Edit, Finding, Module, Phase, Project, edits, project_rule, rule, version
from codemods.rllib import names, values
from codemods.rllib.configs.builder_chains import (
    Root,
    attribute_span,
    builder_class,
    has_builders,
    is_builder_method,
    roots_of,
)
from codemods.rllib.source import goal_of, uses_rllib
from codemods.rllib.values import Ref, last_name
from tfshim.tables import rllib_keys as keys
from tfshim.tables.rllib_plan import UNKNOWN, Change, Settings, nested, plan, removal, successor

_EXAMPLE = """
from ray.rllib.algorithms.ppo import PPOConfig

config = PPOConfig().framework("tf").rollouts(num_rollout_workers=0).training(num_sgd_iter=5)
"""
_RENAMED_METHODS = {"rollouts": "env_runners", "exploration": "env_runners"}
# The method that takes a key, where it is not `training`, or not the one that took its predecessor.
_HOMES = {
    "api_stack": re.compile(r"enable_(rl_module|env_runner)_and"),
    "framework": re.compile(r"framework|eager_tracing"),
    "fault_tolerance": re.compile(r".*(restart|failures|probe_timeout|restore_timeout)"),
    "env_runners": re.compile(r".*_per_env_runner$|rollout_fragment_length"),
    "learners": re.compile(r"num_learners|.*_per_learner$"),
    "environment": re.compile(r"disable_env_checking"),
    "offline_data": re.compile(r"output_write_episodes"),
    "reporting": re.compile(r"min_time_s_per_iteration"),
}


def _home(key: str, otherwise: str, target: keys.Version) -> str:
    home = next((method for method, pattern in _HOMES.items() if pattern.match(key)), otherwise)
    return "rollouts" if home == "env_runners" and target < keys.RAY_LATEST else home


def _after(module: Module, call: ast.Call, code: list[str]) -> Edit:
    """Continue a chain after one of its calls, each link on a line of its own if the chain is laid out so."""
    end = module.span(call)[1]
    gap = re.match(r"[ \t]*(?:#.*)?(\n[ \t]*)\.", module.text[end:])
    return edits.replace_span(end, end, "".join(f"{gap[1] if gap else ''}.{each}" for each in code))


def _calls(arguments: dict[str, list[str]]) -> list[str]:
    return [f"{method}({', '.join(given)})" for method, given in arguments.items()]


@rule("RL206", Phase.MODERNISE, on=ast.Call, needles=("onfig",), targets=("2.9", "2.61"), example=_EXAMPLE)
def builder_call(module: Module, call: ast.Call) -> Iterator[Finding]:
    """A config builder's methods and keywords were renamed.

    On Ray 2.61 `rollouts` and `exploration` are `env_runners`, and most `*_worker` keywords raise an error.
    """
    method = call.func
    if not isinstance(method, ast.Attribute) or not call.keywords and method.attr not in _RENAMED_METHODS:
        return
    if not is_builder_method(method.attr) and method.attr != "overrides":
        return
    overrides = builder_class(module, method.value) if method.attr == "overrides" else None
    roots = roots_of(Ref(module, call)) if uses_rllib(module) else []
    if not roots and not overrides:
        return
    target = version(module.project.options.ray)
    algorithm = (keys.algorithm_named(overrides) if overrides else roots[0].algorithm) or "PPO"
    name = _RENAMED_METHODS.get(method.attr, method.attr) if target >= keys.RAY_LATEST else method.attr
    changes = [edits.replace_span(*attribute_span(module, method), name)] if name != method.attr else []
    rename: dict[str | int, str] = {}
    drop: list[str] = []
    elsewhere: dict[str, list[str]] = {}
    for key, value in values.items(call).items():
        new, gone = successor(key, algorithm, target), removal(key, algorithm, target)
        known = values.constant(Ref(module, value))
        ends_episodes = key in keys.EPISODE_ENDS
        if (gone and (gone.harmless is None or known in gone.harmless)) or (ends_episodes and not known):
            drop.append(key)
        elif gone or ends_episodes or "." in new:
            advice = (
                gone.advice
                if gone
                else f'use "{new}"'
                if "." in new
                else "end the episodes in the environment"
            )
            yield Finding(value, f'Ray {module.project.options.ray} cannot honour "{key}": {advice}')
        elif not overrides and target >= keys.RAY_LATEST and (home := _home(new, name, target)) != name:
            drop.append(key)
            elsewhere.setdefault(home, []).append(f"{new}={module.source(value)}")
        elif new != key:
            rename[key] = new
    if rename or drop:
        changes.append(edits.edit_call(call, rename=rename, drop=drop))
    if elsewhere:
        changes.append(_after(module, call, _calls(elsewhere)))
    if changes:
        old = [*[method.attr] * (name != method.attr), *map(str, rename), *drop]
        yield Finding(method, f"the builder no longer takes {', '.join(old)}", changes)


_OLD_KEYS = (*(row.old for row in keys.MOVED if "." not in row.old), "num_workers")


@rule(
    "RL207",
    Phase.MODERNISE,
    on=(ast.Attribute, ast.Constant),
    needles=_OLD_KEYS,
    targets=("2.9", "2.61"),
    example=_EXAMPLE + "config.sgd_minibatch_size = 64\n",
)
def builder_attribute(module: Module, node: ast.Attribute | ast.Constant) -> Iterator[Finding]:
    """A setting of a config builder is read or assigned under an old name, which the target ignores."""
    key = node.attr if isinstance(node, ast.Attribute) else values.text_of(node)
    if key not in _OLD_KEYS or not uses_rllib(module):
        return
    config = node.value if isinstance(node, ast.Attribute) else values.looked_up(module, node)
    roots = roots_of(Ref(module, config), through_dicts=True) if config else []
    of_an_algorithm = isinstance(node, ast.Attribute) and re.fullmatch(
        r"(algo\w*|trainer|policy)\.config", module.source(node.value)
    )
    if not roots and not of_an_algorithm:
        return
    target = version(module.project.options.ray)
    old = "num_rollout_workers" if key == "num_workers" and target >= keys.RAY_LATEST else key
    new = successor(old, (roots[0].algorithm if roots else None) or "PPO", target)
    if new != key and "." not in new:
        if isinstance(node, ast.Attribute):
            change = edits.replace_span(*attribute_span(module, node), new)
        else:
            change = edits.replace(node, values.quoted(module, new, node))
        yield Finding(node, f"{key} is now {new}", [change])


@project_rule("RL208", Phase.MODERNISE, needles=("onfig",), example=_EXAMPLE)
def builder_defaults(project: Project) -> Iterator[tuple[Module, Finding]]:
    """A config builder relies on defaults that changed.

    Ray 2.61 starts on the new API stack, which has no TensorFlow. The old values are set right after the
    builder is made, so whatever the program sets later still wins.
    """
    families: dict[Root, list[Ref]] = {}
    for module in project.modules if has_builders(project) else ():
        for call in module.nodes(ast.Call) if uses_rllib(module) and "onfig" in module.text else ():
            name = last_name(call.func)
            is_link = is_builder_method(name) or name == "get_default_config" or name[:1].isupper()
            for root in roots_of(Ref(module, call)) if is_link else ():
                families.setdefault(root, []).append(Ref(module, call))
    for root, calls in families.items():
        if not names.is_gone(root.algorithm, project.options.ray):
            yield from _defaults(root, calls)


def _given(calls: list[Ref]) -> dict[str, Ref]:
    given: dict[str, Ref] = {}
    for module, call in calls:
        assert isinstance(call, ast.Call)
        named = values.items(call)
        if last_name(call.func) == "framework" and call.args:
            named["framework"] = call.args[0]
        for key, value in named.items():
            given[key] = Ref(module, value)
            for inner in values.origins(given[key]) if key in keys.SECTIONS else ():
                given.update(
                    (f"{key}.{name}", inner.to(each)) for name, each in values.items(inner.node).items()
                )
    return given


def _settings(given: dict[str, Ref]) -> Settings:
    settings = {key: values.constant(ref) for key, ref in given.items()}
    if settings.get("framework") is UNKNOWN:
        settings["framework"] = "tf2"  # It may be, and PyTorch ignores what that adds.
    return settings


def _defaults(root: Root, calls: list[Ref]) -> Iterator[tuple[Module, Finding]]:
    module, given = root.module, _given(calls)
    goal, settings = goal_of(module), _settings(given)
    changes = plan(settings, root.algorithm, goal)
    have = {successor(key, root.algorithm or "PPO", goal.target) for key in given}
    wanted = {each.key: each.value for each in changes if each.action == "default" and each.key not in have}
    yield from _values(given, changes)
    chosen = [each for each in calls if last_name(getattr(each.node, "func", None)) == "framework"]
    if chosen and "eager_tracing" in wanted and "framework" not in wanted:
        put: dict[str | int, str] = {"eager_tracing": repr(wanted.pop("eager_tracing"))}
        for owner, call in chosen:
            assert isinstance(call, ast.Call)
            yield owner, Finding(call, "eager tracing is asked for", [edits.edit_call(call, put=put)])
    if wanted:
        change = _after(module, root.call, _calls(_as_arguments(wanted, goal.target)))
        yield module, Finding(root.call, f"the defaults of {', '.join(wanted)} changed", [change])


def _values(given: dict[str, Ref], changes: list[Change]) -> Iterator[tuple[Module, Finding]]:
    for action, key, value in changes:
        if key not in given:
            continue
        module, node = given[key]
        if action == "set" and key != "framework" and values.constant(given[key]) != value:
            yield module, Finding(node, f"{key} must be {value}", [edits.replace(node, _literal(value))])
        elif action == "problem" and key == "num_gpus":
            yield module, Finding(node, value)


def _literal(value: Any) -> str:
    return repr(value).replace("'", '"')


def _as_arguments(settings: Settings, target: keys.Version) -> dict[str, list[str]]:
    arguments: dict[str, list[str]] = {}
    for key, value in nested(settings).items():
        code = _literal(value) if key == "framework" else f"{key}={_literal(value)}"
        arguments.setdefault(_home(key, "training", target), []).append(code)
    return arguments
