"""Which files belong to an RLlib program, and which Ray they were written for."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import cast

from codemods.engine import DataFile, Module, Project, version
from tfshim.tables.rllib_keys import NEWEST_TARGET, Version
from tfshim.tables.rllib_plan import Goal

_ALGORITHM = "|".join(NEWEST_TARGET)
_RLLIB = re.compile(
    r"""ray\.rllib|from ray import .*\brllib|\bregister_env\b|tfshim\.eager\.(config|rllib)"""
)
# With Tune alone, a file shows RLlib by an algorithm's name or by its config.
_THROUGH_TUNE = re.compile(rf"""["']({_ALGORITHM}|num_workers|env_config)["']|\brun_experiments\b""")
_TUNE = re.compile(r"ray\.tune|from ray import .*\btune\b")
_GYM = re.compile(r"^[ \t]*(from|import) gym\b|MultiAgentEnv", re.MULTILINE)

# Idioms that stopped working in a version, and idioms that began to.
_BEFORE = {
    (0, 7, 1): r"""ray\.rllib\S*(policy_graph|policy_evaluator)|["']policy_graphs["']""",
    (
        0,
        8,
        1,
    ): r"ray\.rllib\.(models\.(misc|lstm|fcnet|visionnet)|agents\.ppo\.ppo_policy)\b|tune\.function\(",
    (1, 0): r"""["'](sample_batch_size|use_pytorch|custom_options)["']|["']eager["']\]? *[:=] *(True|False)"""
    r"|\b(fcnet_v[12]|visionnet_v[12]|recurrent_tf_modelv2|include_webui|_build_layers(_v2)?)\b"
    r"|ray\.rllib\.(optimizers|utils\.explained_variance)|^[ \t]*\w+ = try_import_tf\(\)",
    (1, 2): r"\bPPOLoss\b|\.loss_obj\b|\b(gradients_fn|extra_action_fetches_fn)=",
    (1, 5): r"\b(get_agent_class|register_variables)\b",
    (1, 12): r"\bbuild_trainer\(|Trainer\.with_updates\(",
    (2, 0): r"ray\.rllib\.agents",
    (2, 3): r"^(from|import) gym\b",
}
_SINCE = {
    (0, 7, 1): r"\bTFModelV2\b|ray\.rllib\.policy",
    (0, 8, 6): r"""\bcustom_model_config\b|["']framework["']\]? *[:=]""",
    (0, 8, 7): r", *\w+ = try_import_tf\(\)",
    (1, 5): r"\bPolicySpec\b",
    (2, 0): r"ray\.rllib\.algorithms|\bTuner\(",
    (2, 3): r"^[ \t]*(from|import) gymnasium\b",
    (2, 10): r"\b(enable_rl_module_and_learner|num_env_runners)\b",
}
# What to assume between two bounds: the first of these that fits. Ray 1.13 was the last of its API.
_LIKELY = (
    (1, 13, 0),
    (0, 8, 5),
    (1, 4, 1),
    (1, 11, 0),
    (0, 8, 7),
    (1, 0, 1),
    (0, 7, 6),
    (0, 7, 0),
    (2, 9, 3),
    (2, 2, 0),
    (2, 61, 0),
)
_NEVER = (99,)


def uses_rllib(module: Module) -> bool:
    """Whether the module is part of an RLlib program, or steps the environments of one."""
    project = module.project
    if uses_rllib not in project.cache:
        project.cache[uses_rllib] = _rllib_modules(project)
    return module in cast(set[Module], project.cache[uses_rllib])


def _starts_rllib(text: str) -> bool:
    return bool(_RLLIB.search(text) or (_TUNE.search(text) and _THROUGH_TUNE.search(text)))


def _rllib_modules(project: Project) -> set[Module]:
    found: set[Module] = set()
    pending = [module for module in project.imports if _starts_rllib(module.original)]
    while pending:
        module = pending.pop()
        if module in found:
            continue
        found.add(module)
        pending += project.imports.get(module, ())
        # gym's registry loads an environment by "package.module:Class".
        named = re.findall(r"""["']([\w.]+):[A-Z]\w*["']""", module.original)
        pending += filter(None, (project.find(name, module) for name in named))
        if any(_GYM.search(each.original) for each in project.loaded_with(module)):
            pending += project.importers[module]
    return found


def source_ray(module: Module) -> Version:
    """The Ray that the module was written for: `--from-ray`, else what its idioms and the pins allow."""
    project = module.project
    if project.options.from_ray:
        return (*version(project.options.from_ray), 0, 0)[:3]
    if (source_ray, module) not in project.cache:
        project.cache[source_ray, module] = _inferred(module)
    return cast(Version, project.cache[source_ray, module])


def source_of_data(file: DataFile) -> Version:
    """The same for an experiment file. Its own keys come first: they show if it was migrated before."""
    project = file.project
    users = [module for module in project.modules if uses_rllib(module)]
    low, high = _bounds([re.sub(r"(\w+):", r'"\1":', file.original)])
    if project.options.from_ray:
        return (*version(project.options.from_ray), 0, 0)[:3]
    likely = [*map(source_ray, users[:1]), _pinned(project, low, high), *_LIKELY]
    return next((each for each in likely if each and low <= each and (each < high or high <= low)), low)


def is_assumed(module: Module) -> bool:
    """Whether the evidence leaves open on which side of Ray 1.5's change of defaults the code is."""
    low, high = _bounds_around(module)
    return low < (1, 5) < high and not (module.project.options.from_ray or _pin_for(module))


def goal_of(*modules: Module) -> Goal:
    """What to make of a config that is handed over in the first module, and written in all of them."""
    return Goal(
        source_ray(modules[0]),
        version(modules[0].project.options.ray),
        "tf" if any(module.graph_mode for module in modules) else "tf2",
        not any(module.untraced for module in modules),
    )


def _inferred(module: Module) -> Version:
    if pinned := _pin_for(module):
        return pinned
    low, high = _bounds_around(module)
    texts = [each.original for each in module.project.modules]
    if low < (2, 4) and any("TFModelV2" in text for text in texts) and not any(map(_sets_framework, texts)):
        high = min(high, (2, 4))  # TensorFlow must still have been the default.
    return next((each for each in _LIKELY if low <= each < high), (*low, 0)[:3])


def _sets_framework(text: str) -> bool:
    return re.search(r"""\.framework\(|\bframework["']?\]? *[:=]""", text) is not None


def _pin_for(module: Module) -> Version | None:
    """The pin that the module can run on. A stale file elsewhere in the project does not overrule it."""
    project = module.project
    if "ray" not in project.pins:
        return None
    low, high = _bounds(each.original for each in project.loaded_with(module))
    return _pinned(project, *_bounds_around(module)) or _pinned(
        project, max(low, _bounds_around(module)[0]), high
    )


def _pinned(project: Project, low: Version, high: Version) -> Version | None:
    exact = (re.search(r"[=~]=(\d[\d.]*)", pin) for pin in project.pins.get("ray", ()))
    versions = [(*version(match[1]), 0, 0)[:3] for match in exact if match]
    return max((each for each in versions if low <= each < high), default=None)


def _bounds_around(module: Module) -> tuple[Version, Version]:
    """The bounds from as much of the project as agrees. Migrated code keeps some old idioms."""
    project = module.project
    if _bounds_around not in project.cache:
        project.cache[_bounds_around] = _bounds(each.original for each in project.modules if uses_rllib(each))
    low, high = cast(tuple[Version, Version], project.cache[_bounds_around])
    for modules in (project.loaded_with(module), [module]) if low >= high else ():
        low, high = _bounds(each.original for each in modules)
        if low < high:
            break
    return low, high if low < high else _NEVER


def _bounds(texts: Iterable[str]) -> tuple[Version, Version]:
    each = [_bounds_of(text) for text in texts]
    return max((low for low, _ in each), default=(0, 0)), min((high for _, high in each), default=_NEVER)


@lru_cache(maxsize=4096)
def _bounds_of(code: str) -> tuple[Version, Version]:
    text = re.sub(r"(?m)^[ \t]*#.*", "", code)
    low = max((v for v, idiom in _SINCE.items() if re.search(idiom, text, re.MULTILINE)), default=(0, 0))
    high = min((v for v, idiom in _BEFORE.items() if re.search(idiom, text, re.MULTILINE)), default=_NEVER)
    return low, high
