"""Which Ray a file was written for, and so what to make of its configs."""

import re
from collections.abc import Iterable
from functools import lru_cache

from codemods.analysis.memo import once_per_run
from codemods.engine import DataFile, Module, Project, version
from codemods.rules.rllib.programs import has_any, rllib_modules, uses_rllib
from tfshim.tables.rllib_keys import Version
from tfshim.tables.rllib_plan import Goal

# Idioms that stopped working in a version, and idioms that began to. Each starts with plain text, which
# is much quicker to search for.
_BEFORE = {
    (0, 7, 1): (r"ray\.rllib\S*(policy_graph|policy_evaluator)", r"""policy_graphs["']\]?\s*[:=]"""),
    (0, 8, 1): (r"ray\.rllib\.(models\.(misc|lstm|fcnet|visionnet)|agents\.ppo\.ppo_policy)\b",),
    (1, 0): (
        *(rf"""{key}(?<=["']{key})["']""" for key in ("sample_batch_size", "use_pytorch", "custom_options")),
        r"""eager(?<=["']eager)["']\]? *[:=] *(True|False)""",
        r"net_v[12]\b",
        r"recurrent_tf_modelv2",
        r"include_webui",
        r"_build_layers(?<!\w_build_layers)(_v2)?\b",
        r"tune\.function\(",
        r"ray\.rllib\.(optimizers|utils\.explained_variance)",
        r"\n[ \t]*\w+ = try_import_tf\(\)",
    ),
    (1, 2): (r"PPOLoss\b", r"\.loss_obj\b", r"gradients_fn(?<!\wgradients_fn)=", r"extra_action_fetches_fn="),
    (1, 5): (r"get_agent_class\b", r"register_variables\b"),
    (1, 12): (r"build_trainer\(", r"Trainer\.with_updates\("),
    (2, 0): (r"ray\.rllib\.agents",),
    (2, 3): (r"import gym\b(?<![ \t]import gym)", r"from gym\b(?<![ \t]from gym)"),
}
_SINCE = {
    (0, 7, 1): (r"TFModelV2\b", r"ray\.rllib\.policy"),
    (0, 8, 6): (r"custom_model_config\b", r"""framework(?<=["']framework)["']\]? *[:=]"""),
    (0, 8, 7): (r", *\w+ = try_import_tf\(\)",),
    (1, 5): (r"PolicySpec(?<!\wPolicySpec)\b",),
    (2, 0): (r"ray\.rllib\.algorithms", r"Tuner(?<!\wTuner)\("),
    (2, 3): (r"import gymnasium\b", r"from gymnasium\b"),
    (2, 10): (r"enable_rl_module_and_learner\b", r"num_env_runners\b"),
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


@once_per_run
def source_ray(module: Module) -> Version:
    """The Ray that the module was written for: `--from-ray`, else what its idioms and the pins allow."""
    if given := module.project.options.from_ray:
        return _three_parts(given)
    return _pin_for(module) or _likeliest(module)


def source_of_data(file: DataFile) -> Version:
    """The same for an experiment file. Its own keys come first: they show if it was migrated before."""
    project = file.project
    user = next(filter(uses_rllib, project.modules), None)
    low, high = _bounds([re.sub(r"(\w+):", r'"\1":', file.original)])
    if project.options.from_ray:
        return _three_parts(project.options.from_ray)
    likely = [source_ray(user) if user else None, _pinned(project, low, high), *_LIKELY]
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
        has_own_loss(modules[0].project),
    )


@once_per_run
def has_own_loss(project: Project) -> bool:
    """Whether the program clips PPO's value loss itself, or takes the old loss from tfshim."""
    reads = re.compile(r"""\[["']vf_clip_param["']\](?!\s*=[^=])""")
    modules = (each for each in project.modules if each.mentions(("vf_clip_param", "early_ppo")))
    return any(
        "early_ppo" in each.text or ("vf_preds" in each.text.lower() and reads.search(each.text))
        for each in modules
    )


def _likeliest(module: Module) -> Version:
    low, high = _bounds_around(module)
    if low < (2, 4) and _relies_on_the_default(module):
        high = min(high, (2, 4))
    return next((each for each in _LIKELY if low <= each < high), (*low, 0)[:3])


def _relies_on_the_default(module: Module) -> bool:
    """Whether its project, or at least its program, has a TensorFlow model and never asks for TensorFlow."""
    with_models, choosing = _frameworks(module.project)
    if not choosing or not with_models:
        return bool(with_models)
    program = module.project.loaded_with(module)
    return not with_models.isdisjoint(program) and choosing.isdisjoint(program)


@once_per_run
def _frameworks(project: Project) -> tuple[set[Module], set[Module]]:
    """The modules that have a TensorFlow model, and those that choose a framework."""
    chooses = (r"\.framework\(", r"""framework["']?\]? *[:=]""")
    return (
        {each for each in project.modules if "TFModel" in each.original},
        {each for each in project.modules if has_any(each.original, chooses)},
    )


@once_per_run
def _pin_for(module: Module) -> Version | None:
    """The pin that the module can run on. A stale file elsewhere in the project does not overrule it."""
    project = module.project
    if "ray" not in project.pins:
        return None
    low, high = _bounds_with_imports(module)
    return _pinned(project, *_bounds_around(module)) or _pinned(
        project, max(low, _bounds_around(module)[0]), high
    )


def _pinned(project: Project, low: Version, high: Version) -> Version | None:
    exact = (re.search(r"[=~]=(\d[\d.]*)", pin) for pin in project.pins.get("ray", ()))
    versions = [_three_parts(match[1]) for match in exact if match]
    return max((each for each in versions if low <= each < high), default=None)


@once_per_run
def _bounds_of_all(project: Project) -> tuple[Version, Version]:
    return _bounds(each.original for each in rllib_modules(project))


@once_per_run
def _bounds_around(module: Module) -> tuple[Version, Version]:
    """The bounds from as much of the project as agrees. Migrated code keeps some old idioms."""
    project = module.project
    low, high = _bounds_of_all(project)
    if low >= high:
        low, high = _bounds_with_imports(module)
    if low >= high:
        low, high = _bounds_of(module.original)
    return low, high if low < high else _NEVER


def _bounds_with_imports(module: Module) -> tuple[Version, Version]:
    """The bounds from the module and all that it loads."""
    lows = (since for since in _SINCE if module in _loading_a_bound(module.project, 0, since))
    highs = (before for before in _BEFORE if module in _loading_a_bound(module.project, 1, before))
    return max(lows, default=(0, 0)), min(highs, default=_NEVER)


@once_per_run
def _loading_a_bound(project: Project, side: int, bound: Version) -> set[Module]:
    """The modules that load one whose own lower (0) or upper (1) bound is this."""
    return set(
        project.loading(*(each for each in project.imports if _bounds_of(each.original)[side] == bound))
    )


def _bounds(texts: Iterable[str]) -> tuple[Version, Version]:
    each = [_bounds_of(text) for text in texts]
    return max((low for low, _ in each), default=(0, 0)), min((high for _, high in each), default=_NEVER)


@lru_cache(maxsize=4096)
def _bounds_of(code: str) -> tuple[Version, Version]:
    return (
        max((since for since, idioms in _SINCE.items() if has_any(code, idioms)), default=(0, 0)),
        min((before for before, idioms in _BEFORE.items() if has_any(code, idioms)), default=_NEVER),
    )


def _three_parts(text: str) -> Version:
    return (*version(text), 0, 0)[:3]
