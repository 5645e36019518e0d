"""Carries out a plan on a copy of a config dict."""

import copy
import warnings
from typing import Any, Dict

from tfshim.eager.config_code import callbacks_class, mapping_function, with_episode_ends
from tfshim.tables import rllib_keys as keys
from tfshim.tables.rllib_plan import (
    UNKNOWN,
    Goal,
    Settings,
    explores_softly,
    overruled,
    overwrites_sharing,
    plan,
)

Config = Dict[str, Any]


def merged(base: Config, changes: Config) -> Config:
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both else value
    return result


def refuse(key: str, advice: str) -> None:
    """Stop the program for a setting that the installed Ray cannot honour, unless no number depends on it."""
    message = 'This Ray cannot honour "%s": %s' % (key, advice)
    if key not in keys.INCIDENTAL:
        raise ValueError(message)
    warnings.warn(message, stacklevel=2)


def _is_search_space(value: Any) -> bool:
    return isinstance(value, dict) and "grid_search" in value or type(value).__module__.startswith("ray.tune")


def flat_settings(config: Config) -> Settings:
    flat = dict(config)
    for section in keys.SECTIONS:
        if isinstance(config.get(section), dict):
            flat.update(("%s.%s" % (section, key), value) for key, value in config[section].items())
    return {key: UNKNOWN if _is_search_space(value) else value for key, value in flat.items()}


def upgraded_copy(old: Config, algorithm: str, goal: Goal, partial: bool = False) -> Config:
    """Carry out the plan on a copy."""
    config = {k: dict(v) if k in keys.SECTIONS and isinstance(v, dict) else v for k, v in old.items()}
    settings = flat_settings(config)
    changes = plan(settings, algorithm, goal)
    if not partial:
        changes += overruled(settings, algorithm, goal)
    elif overwrites_sharing(algorithm, goal) and isinstance(config.get("vf_share_layers"), bool):
        # The whole may be upgraded again, and only a bool in the model is then taken for the user's.
        config["vf_share_layers"] = int(settings["vf_share_layers"])
    # Values are set under their old keys, entries move from the inside out, and defaults come last.
    for action, key, value in sorted(
        changes,
        key=lambda change: (change.action != "set", change.action == "default", "." not in change.key),
    ):
        section, _, name = key.rpartition(".")
        holder = (config.get(section) or {}) if section else config
        if action == "set" and name in holder:
            holder[name] = value
        elif action == "remove":
            del holder[name]
        elif action in ("move", "copy"):
            _holder(config, value)[value.rpartition(".")[2]] = holder[name]
            if action == "move":
                del holder[name]
        elif action == "default" and not partial:
            _holder(config, key).setdefault(name, value)
        elif action == "problem":
            refuse(key, value)
        elif action == "defer" and key not in keys.EPISODE_ENDS and _is_search_space(holder.get(name)):
            warnings.warn('"%s" is a search space, and was not upgraded' % key, stacklevel=4)
    _upgrade_parts(config, algorithm, goal)
    return config


def _holder(config: Config, key: str) -> Config:
    section = key.rpartition(".")[0]
    if section and config.get(section) is None:
        config[section] = {}
    if section and _is_search_space(config[section]):
        raise ValueError('"%s" must be set in each of the choices for "%s"' % (key, section))
    return config[section] if section else config


def _upgrade_parts(config: Config, algorithm: str, goal: Goal) -> None:
    """The settings that hold code, or configs of their own."""
    if isinstance(config.get("evaluation_config"), dict):
        config["evaluation_config"] = upgraded_copy(
            config["evaluation_config"], algorithm, goal, partial=True
        )
    if explores_softly(config, algorithm):
        del config["soft_q"]
        config["exploration_config"] = {"type": "SoftQ", "temperature": config.pop("softmax_temp", 1.0)}
    model = config.get("model") or {}
    if "state_shape" in model:
        model["custom_model_config"] = dict(
            model.get("custom_model_config", {}), state_shape=model.pop("state_shape")
        )
    agents = config.get("multiagent") or {}
    if "policy_graphs" in agents:
        agents["policies"] = agents.pop("policy_graphs")
    if isinstance(agents.get("policies"), dict):
        agents["policies"] = {
            name: _policy_spec(spec, algorithm, goal) for name, spec in agents["policies"].items()
        }
    if isinstance(agents.get("policies_to_train"), str):  # RLlib asked whether a policy's id is `in` it.
        agents["policies_to_train"] = [
            name
            for name in agents.get("policies") or ["default_policy"]
            if name in agents["policies_to_train"]
        ]
    if callable(agents.get("policy_mapping_fn")):
        agents["policy_mapping_fn"] = mapping_function(agents["policy_mapping_fn"])
    if _is_only_described(config.get("callbacks")):
        del config["callbacks"]
    if goal.target >= keys.RAY_2:
        for key in ("policies", "policy_mapping_fn"):
            if key in agents and not agents[key]:
                del agents[key]  # Empty meant a single agent.
        if isinstance(config.get("callbacks"), dict):
            config["callbacks"] = callbacks_class(config["callbacks"])
        ends = {key: config.pop(key) for key in keys.EPISODE_ENDS if key in config}
        if any(map(_is_search_space, ends.values())):
            raise ValueError('"horizon" cannot be searched over on Ray 2: limit the steps in the environment')
        if ends:
            config["callbacks"] = with_episode_ends(config.get("callbacks"), ends)


def _is_only_described(callbacks: Any) -> bool:
    """Tune's params.json has the `repr` of what is no data. A policy that is loaded from one only acts."""
    parts = callbacks.values() if isinstance(callbacks, dict) else [callbacks]
    return any(isinstance(part, str) and part.startswith("<") for part in parts)


def _policy_spec(spec: Any, algorithm: str, goal: Goal) -> Any:
    if isinstance(spec, (tuple, list)) and len(spec) == 4 and isinstance(spec[3], dict):
        config = upgraded_copy(spec[3], algorithm, goal, partial=True)
        shares = (config.get("model") or {}).get("vf_share_layers")
        if spec[0] is None and overwrites_sharing(algorithm, goal) and isinstance(shares, bool):
            del config["model"]["vf_share_layers"]  # The trainer's value overwrote it.
        return getattr(spec, "_make", tuple)((*spec[:3], config))
    if isinstance(getattr(spec, "config", None), dict):
        spec = copy.copy(spec)
        spec.config = upgraded_copy(spec.config, algorithm, goal, partial=True)
    return spec
