"""Programs: an entry point with all that it loads. Graph mode is a switch for a whole program."""

import ast
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from codemods.analysis.memo import before_any_edit, once_per_run
from codemods.analysis.module import Module
from codemods.analysis.names import starts_with
from codemods.analysis.project import Project, linked
from codemods.analysis.syntax import text_of, walk

_TENSORFLOW = {"tensorflow", "keras", "tf_keras", "tensorflow_probability"}
_ALGORITHMS = ("ray.rllib.agents", "ray.rllib.algorithms")
# What migrated code imports in their place.
_THEIR_HELPERS = (
    *(f"tfshim.eager.config.{name}" for name in ("default_config", "upgrade_config")),
    *(f"tfshim.eager.rllib.{name}" for name in ("trainer", "ppo", "early_ppo")),
)
_TUNE_RUNS = ("run", "run_experiments", "Tuner", "get_trainable_cls")
_RECORDERS = {f"tfshim.eager.store.{name}" for name in ("trace", "function", "keras_function")}
# Parts of TensorFlow that make no tensor.
_HOST_ONLY = {"flags", "logging", "gfile"}
# At the top of a file, these show a script at work.
_BLOCKS = (ast.For, ast.While, ast.With)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def is_entry_point(module: Module) -> bool:
    """True for a notebook, a test, a script with a main guard, and a script that no other imports."""
    if module.is_notebook or _is_test(module) or any(map(is_main_guard, module.tree.body)):
        return True
    if module.path.stem == "__init__" or is_loaded_by_name(module):
        return False
    if importers := module.project.importers[module]:
        is_only_looked_at = all(user.is_notebook or _is_test(user) for user in importers)
        return is_only_looked_at and any(isinstance(step, _BLOCKS) for step in module.tree.body)
    return module in module.project.unparsed or any(map(_does_work, module.tree.body))


def program_of(entry_point: Module) -> list[Module]:
    """The entry point and all that it loads. A trainer may load any model that nothing imports."""
    project = entry_point.project
    by_name = _loaded_by_name(project) if entry_point in _loading_a_trainer(project) else []
    return project.loaded_with(entry_point, *by_name)


def is_loaded_by_name(module: Module) -> bool:
    """True for a model file that a config loads by name, such as `custom_model: pkg.Net`."""
    return module in _loaded_by_name(module.project)


@once_per_run
def uses_tensorflow(module: Module) -> bool:
    if not _TENSORFLOW.isdisjoint(module.packages):
        return True
    if not module.project.imports.get(module):
        return False
    return any(dotted.partition(".")[0] in _TENSORFLOW for _, dotted in module.references)


def imports_tensorflow(module: Module) -> bool:
    return "tensorflow" in module.packages


def recording_calls(module: Module) -> list[ast.Name | ast.Attribute]:
    references = module.references if "tfshim" in module.packages else []
    return [node for node, dotted in references if dotted in _RECORDERS]


def uses_ray(module: Module) -> bool:
    return "ray" in module.packages


def has_a_mode(module: Module) -> bool:
    """Whether it matters to the module's own code if its program is eager."""
    return uses_tensorflow(module) or module in trainers(module.project)


@once_per_run
def works_in_both_modes(module: Module) -> bool:
    """True for plain functions of tensors, which can serve an eager program and a graph program alike."""
    if not has_a_mode(module):
        return True
    if uses_ray(module) or module in trainers(module.project):
        return False
    if any("keras" in dotted.split(".")[:4] or "tf_keras" in dotted for _, dotted in module.references):
        return False
    return not any(_may_make_a_tensor_on_import(module, call) for call in module.nodes(ast.Call))


def sharing_a_process(project: Project, seeds: Iterable[Module]) -> list[Module]:
    """The seeds, the eager programs that load them, and so on from each module that has a mode."""
    found: dict[Module, None] = {}
    reached = list(seeds)
    seen = set(reached)
    while reached:
        loaders = linked(reached, _users(project), lambda user: not user.graph_mode)
        found.update(dict.fromkeys(project.loaded_with(*loaders)))
        reached = [module for module in found if module not in seen and has_a_mode(module)]
        seen.update(found)
    return list(found)


@dataclass(frozen=True)
class GraphPrograms:
    # The modules that need graph mode, with all that loads them.
    tied: list[Module]
    # What else the writable ones load, and no eager program does.
    loaded: list[Module]
    # What else they load.
    shared: list[Module]


def graph_programs(
    project: Project, seeds: Iterable[Module], is_tied: Callable[[Module, bool], bool]
) -> GraphPrograms:
    """The programs that stay in graph mode because the seeds do.

    `is_tied(module, in_a_rewritten_program)` says if a module of such a program is of no use to eager ones.
    """
    tied: list[Module] = []
    new = list(seeds)
    while True:
        tied = linked([*tied, *new], _users(project))
        known = set(tied)
        others = [module for module in project.loaded_with(*tied) if module not in known]
        rewritten = set(project.loaded_with(*(module for module in tied if module.writable)))
        if not (new := [module for module in others if is_tied(module, module in rewritten)]):
            break
    others = [module for module in others if module in rewritten]
    known.update(others)
    outside = [user for module in others for user in project.importers[module] if user not in known]
    outside += filter(is_entry_point, others)
    shared = set(project.loaded_with(*outside))
    return GraphPrograms(
        tied,
        loaded=[module for module in others if module not in shared],
        shared=[module for module in others if module in shared],
    )


@before_any_edit
def trainers(project: Project) -> set[Module]:
    """The modules that set up RLlib's training."""
    with_ray = project.loading(*(module for module in project.imports if {"ray", "tfshim"} & module.packages))
    return {module for module in with_ray if _starts_training(module)}


def _starts_training(module: Module) -> bool:
    packages = (*_ALGORITHMS, *_THEIR_HELPERS)
    if any(starts_with(name.dotted, package) for name in module.imported for package in packages):
        return True
    if not module.mentions(("rllib", *_TUNE_RUNS)):
        return False
    return any(
        dotted.startswith(_ALGORITHMS)
        or (dotted.startswith("ray.tune.") and dotted.rpartition(".")[2] in _TUNE_RUNS)
        for _, dotted in module.references
    )


@once_per_run
def _loading_a_trainer(project: Project) -> set[Module]:
    return set(project.loading(*trainers(project)))


@before_any_edit
def _loaded_by_name(project: Project) -> dict[Module, None]:
    unimported = (module for module in project.imports if not project.importers[module])
    return dict.fromkeys(filter(_is_rllib_component, unimported))


def _is_rllib_component(module: Module) -> bool:
    """Whether a module defines something for RLlib, and cannot run by itself."""
    if not any(starts_with(name.dotted, "ray.rllib") for name in module.imported):
        return False
    if module.is_notebook or module in trainers(module.project) or _is_test(module):
        return False
    body = module.tree.body
    if any(map(is_main_guard, body)) or any(dotted == "ray.init" for _, dotted in module.references):
        return False
    return bool(module.nodes(ast.ClassDef, ast.FunctionDef))


@once_per_run
def _users(project: Project) -> Mapping[Module, list[Module]]:
    """What loads each module."""
    in_order = [module for module in project.imports if module in trainers(project)]
    return project.importers | dict.fromkeys(_loaded_by_name(project), in_order)


def _is_test(module: Module) -> bool:
    """Whether pytest would collect it."""
    stem = module.path.stem
    is_collected = stem.startswith("test_") or stem.endswith("_test")
    return is_collected and any(test.name.startswith("test") for test in module.nodes(ast.FunctionDef))


def is_main_guard(statement: ast.AST) -> bool:
    if not isinstance(statement, ast.If) or not isinstance(statement.test, ast.Compare):
        return False
    return "__main__" in map(text_of, [statement.test.left, *statement.test.comparators])


def _does_work(statement: ast.stmt) -> bool:
    if isinstance(statement, _DEFINITIONS):
        return False
    calls = (node for node in walk(statement) if isinstance(node, ast.Call))
    return any(getattr(call.func, "id", "") != "try_import_tf" for call in calls)


def _may_make_a_tensor_on_import(module: Module, call: ast.Call) -> bool:
    if module.enclosing(call, ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda):
        return isinstance(module.scope_of(call), ast.Module | ast.ClassDef)  # a default or a decorator
    if any(map(is_main_guard, module.ancestors(call))):
        return False
    parts = (module.resolve(call.func) or "").split(".")
    is_tensorflows = parts[0] in _TENSORFLOW and _HOST_ONLY.isdisjoint(parts)
    return is_tensorflows or module.definition(call.func) is not None
