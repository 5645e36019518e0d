"""Which files belong to an RLlib program."""

import re

from codemods.analysis.memo import once_per_project_text, once_per_run
from codemods.engine import Module, Project
from tfshim.tables.rllib_keys import NEWEST_TARGET

_ALGORITHM = "|".join(NEWEST_TARGET)
_RLLIB = (r"ray\.rllib", r"from ray import .*\brllib", r"register_env\b", r"tfshim\.eager\.(config|rllib)")
# With Tune alone, a file shows RLlib by an algorithm's name or by its config.
_THROUGH_TUNE = re.compile(rf"""["']({_ALGORITHM}|num_workers|env_config)["']|\brun_experiments\b""")
_TUNE = (r"ray\.tune", r"from ray import .*\btune\b")
_OTHER_TRAINERS = re.compile(r"(from|import) (\w*baselines\d?|rl|tf_agents|tensorforce|spinup|rl_coach)\b")
_ENTRY_POINT = re.compile(r"""["']([\w.]+):[A-Z]\w*["']""")


def uses_rllib(module: Module) -> bool:
    """Whether the module is part of an RLlib program, or steps the environments of one."""
    return module in rllib_modules(module.project)


def beside_rllib(module: Module) -> bool:
    """Whether the module's project has an RLlib program, and so will run on the target's stack."""
    return bool(rllib_modules(module.project))


def loads_a_mention(module: Module, *needles: str) -> bool:
    """Whether the module, or one that it loads, has one of these in its text."""
    return module in _loading_a_mention(module.project, needles)


def defines_method(module: Module, name: str) -> bool:
    """Whether the module, or one that it loads, has a function of this name: a call may then mean that."""
    return loads_a_mention(module, f"def {name}(")


@once_per_project_text
def _loading_a_mention(project: Project, needles: tuple[str, ...]) -> set[Module]:
    return set(project.loading(*(each for each in project.imports if each.mentions(needles))))


def _starts_rllib(text: str) -> bool:
    return has_any(text, _RLLIB) or (has_any(text, _TUNE) and _THROUGH_TUNE.search(text) is not None)


@once_per_run
def rllib_modules(project: Project) -> set[Module]:
    with_gym = [module for module in project.imports if _imports_gym(module.original)]
    loading_gym = set(project.loading(*with_gym))
    found: set[Module] = set()
    pending = [module for module in project.imports if _starts_rllib(module.original)]
    if pending:
        pending += [module for module in project.imports if _goes_with_rllib(module)]
    while pending:
        module = pending.pop()
        if module in found:
            continue
        found.add(module)
        pending += project.imports.get(module, ())
        # gym's registry loads an environment by "package.module:Class".
        named = _ENTRY_POINT.findall(module.original) if "regist" in module.original else []
        pending += filter(None, (project.find(name, module) for name in named))
        pending += project.importers[module] if module in loading_gym else ()
    return found


def _goes_with_rllib(module: Module) -> bool:
    """Whether a module has to follow its project's RLlib, though no import ties them together.

    That is one that uses Ray, and an environment for no other library, which is often loaded by name.
    """
    if has_any(module.original, (r"import ray\b", r"from ray\b")):
        return True
    users = (module, *module.project.importers[module])
    is_environment = _imports_gym(module.original) and has_any(
        module.original, (r"class \w+ ?\((gym\.)?Env\)",)
    )
    return is_environment and not any(_OTHER_TRAINERS.search(each.original) for each in users)


def _imports_gym(text: str) -> bool:
    return has_any(text, ("MultiAgentEnv", r"import gym\b", r"from gym\b"))


def has_any(code: str, idioms: tuple[str, ...]) -> bool:
    """Whether one of the idioms stands outside a comment."""
    found = (match for idiom in idioms for match in re.finditer(idiom, code))
    return any("#" not in code[code.rfind("\n", 0, each.end()) + 1 : each.end()] for each in found)
