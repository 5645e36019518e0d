"""The places where a config is handed to RLlib, and the algorithm that gets it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

from codemods.engine import Module, Project
from codemods.rllib import names
from codemods.rllib.configs.anatomy import DEFAULTS
from codemods.rllib.configs.builder_chains import builder_class, roots_of
from codemods.rllib.configs.run_time import is_helper_call
from codemods.rllib.memo import once_per_run, once_per_text
from codemods.rllib.source import uses_rllib
from codemods.rllib.values import (
    Ref,
    argument,
    items,
    last_name,
    named,
    option_declarations,
    origins,
    text_of,
)
from tfshim.tables.rllib_keys import NEWEST_TARGET, algorithm_named

_RUNS = re.compile(r"ray\.tune(\.tune)?\.run$")
_EXPERIMENT = re.compile(r"ray\.tune(\.experiment)*\.Experiment$")
_TUNER = re.compile(r"ray\.tune(\.tuner)?\.Tuner$")
_BASES = re.compile(r"(ray\.rllib\.(agents|algorithms)|tfshim\.eager\.rllib)\b.*\.(Trainer|Agent|Algorithm)$")
_TRAINER_NAME = re.compile(r"^[A-Z]|(?i:cls|class|agent|trainer|algo)")
_TRAINER_KEYWORDS = {"config", "env", "logger_creator", "registry", None}
_WRAPS_A_TRAINABLE = ("with_resources", "with_parameters")
RUN = (0, "run_or_experiment")
BY_NAME = ("get_agent_class", "get_trainer_class", "get_algorithm_class", "get_trainable_cls")
_POLICY = re.compile(r"ray\.rllib\.(agents|algorithms)\..*Policy(Graph)?$|tfshim\.eager\.rllib\..*Policy$")


class _NotRllib:
    """What a function, or a class of some other library, is as an algorithm."""


NOT_RLLIB = _NotRllib()
# A built-in algorithm's name, "" for one of the user's own, None if only the running program knows.
Algorithm = str | _NotRllib | None


@dataclass(frozen=True)
class Handover:
    module: Module
    # The call, or an experiment's dict.
    holder: ast.Call | ast.Dict
    keyword: str
    config: ast.expr | None
    # The expression that names the algorithm.
    trainable: ast.expr
    algorithm: str | None
    # Whether the config is laid over another one, and so must get no defaults.
    partial: bool = False


def algorithm_of(ref: Ref) -> Algorithm:
    found = {_algorithm(each) for each in origins(ref)}
    return found.pop() if len(found) == 1 else None


def _algorithm(ref: Ref) -> Algorithm:
    module, node = ref
    if (text := text_of(node)) is not None:
        return text if text in NEWEST_TARGET else _registered(module, text)
    if isinstance(node, ast.Call):
        if last_name(node.func) in BY_NAME and node.args:
            return algorithm_of(ref.to(node.args[0]))
        if isinstance(node.func, ast.Attribute) and node.func.attr == "with_updates":
            return algorithm_of(ref.to(node.func.value))
        if last_name(node.func) in _WRAPS_A_TRAINABLE and node.args:
            return algorithm_of(ref.to(node.args[0]))
        if _EXPERIMENT.match(module.resolve(node.func) or "") or last_name(node.func) == "from_json":
            return NOT_RLLIB  # It is a handover of its own.
        return "" if last_name(node.func) == "build_trainer" else None
    own = module.definition(node)
    if own and isinstance(own.node, ast.ClassDef):
        bases = [_algorithm(Ref(own.module, base)) for base in own.node.bases]
        return next((base for base in bases if isinstance(base, str)), NOT_RLLIB)
    dotted = module.resolve(node)
    if dotted is None:
        return NOT_RLLIB if isinstance(node, ast.Lambda) else None
    if _BASES.match(dotted):
        return ""
    is_trainer = re.fullmatch(r"[A-Z]\w*(?<!Config)(?<!Policy)(?<!Graph)", dotted.rpartition(".")[2])
    built_in = names.algorithm_in("ray.rllib.algorithms." + dotted.rpartition(".")[2])
    return built_in if built_in and is_trainer and dotted.startswith("ray.rllib.") else NOT_RLLIB


@once_per_run
def _registering(project: Project) -> list[Module]:
    return [each for each in project.modules if "register_trainable" in each.original]


def _registered(module: Module, name: str) -> Algorithm:
    for each in _registering(module.project):
        for call in each.nodes(ast.Call):
            registers = last_name(call.func) == "register_trainable" and len(call.args) == 2
            if registers and text_of(call.args[0]) == name and text_of(call.args[1]) is None:
                return algorithm_of(Ref(each, call.args[1]))
    return None


@lru_cache(maxsize=4096)
def _may_name_a_trainer(name: str) -> bool:
    return _TRAINER_NAME.search(name) is not None and name not in ("with_updates", *BY_NAME)


def builds_trainer(module: Module, call: ast.Call) -> bool:
    """Whether a call surely, or by its keywords very likely, constructs a trainer."""
    keywords = {each.arg for each in call.keywords}
    named_so = isinstance(call.func, ast.Call) or _may_name_a_trainer(last_name(call.func))
    if not named_so and (keywords.isdisjoint(("env", "config")) or last_name(call.func) == "__init__"):
        return False
    if module.resolve(call.func):
        return isinstance(_algorithm(Ref(module, call.func)), str)
    if len(call.args) > 3 or not keywords <= _TRAINER_KEYWORDS:
        return False
    sources = origins(Ref(module, call.func))
    if any(isinstance(_algorithm(each), str) for each in sources if text_of(each.node) is None):
        return True
    by_name = any(last_name(getattr(each.node, "func", None)) in BY_NAME for each in sources)
    return by_name or ({"env", "config"} <= keywords and algorithm_of(Ref(module, call.func)) is None)


@once_per_text
def _tune_names(module: Module) -> set[str]:
    """What the module may call Tune's entry points."""
    plain = {"run", "run_experiments", "Experiment", "Tuner"}
    aliases = (alias for each in module.import_statements for alias in each.names)
    return plain | {alias.asname for alias in aliases if alias.asname and alias.name in plain}


def is_tune_call(module: Module, call: ast.Call) -> tuple[int, str] | None:
    """For `tune.run`, `Experiment` and `Tuner`: the position and the keyword of the trainable."""
    if last_name(call.func) not in _tune_names(module):
        return None
    dotted = module.resolve(call.func) or ""
    for pattern, where in (
        (_RUNS, RUN),
        (_EXPERIMENT, (1, "run")),
        (_TUNER, (0, "trainable")),
    ):
        if pattern.match(dotted):
            return where
    return None


@once_per_text
def own_trainables(module: Module) -> list[Ref]:
    """The project's functions and classes, other than algorithms, that the module gives to Tune."""
    given = []
    for call in module.nodes(ast.Call) if "tune" in module.text else ():
        if where := is_tune_call(module, call):
            given.append(argument(call, *where))
        elif experiments := experiments_of(module, call):
            given += [items(spec)["run"] for spec in experiment_specs(module, experiments) or ()]
        elif last_name(call.func) == "register_trainable":
            given.append(argument(call, 1, "trainable"))
    return [own for each in given if each for own in _own_code(Ref(module, each))]


def _own_code(ref: Ref) -> Iterator[Ref]:
    for source in origins(ref):
        module, node = source
        if isinstance(node, ast.Call) and last_name(node.func) in (*_WRAPS_A_TRAINABLE, "partial"):
            yield from _own_code(source.to(node.args[0])) if node.args else ()
        elif (own := module.definition(node)) and _algorithm(source) is NOT_RLLIB:
            yield Ref(own.module, own.node)


def tunes_own_code(module: Module) -> bool:
    return bool(own_trainables(module))


def experiments_of(module: Module, call: ast.Call) -> ast.expr | None:
    """The first argument of `run_experiments`."""
    if last_name(call.func) not in _tune_names(module):
        return None
    runs = re.match(r"ray\.tune(\.tune)?\.run_experiments$", module.resolve(call.func) or "")
    return argument(call, 0, "experiments") if runs else None


def sole_display(module: Module, node: ast.expr) -> ast.Dict | None:
    """The dict display that an expression is, directly or as the only use of a variable."""
    if isinstance(node, ast.Name):
        sources = origins(Ref(module, node))
        uses = [each for each in named(module, node.id) if isinstance(each, ast.Name)]
        if len(sources) == 1 and sources[0].module is module and len(uses) == 2:
            node = cast(ast.expr, sources[0].node)
    return node if isinstance(node, ast.Dict) and None not in node.keys else None


def experiment_specs(module: Module, experiments: ast.expr) -> list[ast.Dict] | None:
    """The dict of each experiment, if all of them are written out."""
    display = sole_display(module, experiments)
    specs = [sole_display(module, value) for value in display.values] if display else [None]
    visible = [spec for spec in specs if spec and "run" in items(spec) and len(items(spec)) == len(spec.keys)]
    return visible if len(visible) == len(specs) else None


@once_per_text
def handovers(module: Module) -> list[Handover]:
    if not uses_rllib(module):
        return []
    calls = (call for call in module.nodes(ast.Call) if call.args or call.keywords)
    return [each for call in calls for each in _handovers_at(module, call)]


def _handovers_at(module: Module, call: ast.Call) -> Iterator[Handover]:
    name = last_name(call.func)
    if name in _tune_names(module):
        yield from _to_tune(module, call)
    elif "Policy" in name and _POLICY.match(dotted := module.resolve(call.func) or ""):
        if config := argument(call, 2, "config"):
            yield Handover(module, call, "config", config, call.func, names.algorithm_in(dotted))
    elif name in ("with_common_config", "with_base_config", "merge_dicts") and call.args:
        yield from _own_defaults(module, call)
    elif name in ("from_dict", "update_from_dict") and call.args:
        yield from _into_builder(module, call)
    elif name == "default_resource_request" and isinstance(call.func, ast.Attribute) and call.args:
        if isinstance(algorithm_of(Ref(module, call.func.value)), str):
            yield from _handover(module, call, "config", call.args[0], call.func.value)
    elif builds_trainer(module, call):
        yield from _handover(module, call, "config", argument(call, 0, "config"), call.func)


def _to_tune(module: Module, call: ast.Call) -> Iterator[Handover]:
    if experiments := experiments_of(module, call):
        for spec in experiment_specs(module, experiments) or ():
            yield from _handover(module, spec, "config", items(spec).get("config"), items(spec)["run"])
    elif where := is_tune_call(module, call):
        keyword = "param_space" if where[1] == "trainable" else "config"
        config = argument(call, None if where[1] == "trainable" else 3, keyword)
        if trainable := argument(call, *where):
            yield from _handover(module, call, keyword, config, trainable)


def _own_defaults(module: Module, call: ast.Call) -> Iterator[Handover]:
    """Settings that are laid over a default config, as those of the user's own trainer are."""
    algorithm: str | None = "" if last_name(call.func) == "with_common_config" else None
    for owner, base in origins(Ref(module, call.args[0])) if len(call.args) == 2 else ():
        if isinstance(base, ast.Call) and is_helper_call(owner, base, "default_config"):
            algorithm = text_of(argument(base, 0, "algorithm")) or ""
        elif DEFAULTS.match(dotted := owner.resolve(base) or ""):
            algorithm = names.algorithm_in(dotted) or ""
    if algorithm is not None:
        yield Handover(module, call, "", call.args[-1], call.func, algorithm, partial=True)


def _into_builder(module: Module, call: ast.Call) -> Iterator[Handover]:
    builder = getattr(call.func, "value", call.func)
    if cls := builder_class(module, builder):
        yield Handover(module, call, "config_dict", call.args[0], call.func, algorithm_named(cls) or "")
    elif roots := roots_of(Ref(module, builder)):
        partial = last_name(call.func) == "update_from_dict"
        yield Handover(
            module, call, "config_dict", call.args[0], builder, roots[0].algorithm or "PPO", partial
        )


def _handover(
    module: Module, holder: ast.Call | ast.Dict, keyword: str, config: ast.expr | None, trainable: ast.expr
) -> Iterator[Handover]:
    algorithm = algorithm_of(Ref(module, trainable))
    hidden = isinstance(holder, ast.Call) and (
        any(not each.arg for each in holder.keywords)
        or any(isinstance(each, ast.Starred) for each in holder.args)
    )
    if not isinstance(algorithm, _NotRllib) and (config or not hidden):
        yield Handover(module, holder, keyword, config, trainable, algorithm)


def named_algorithms(module: Module) -> Iterator[tuple[ast.AST, str]]:
    """The algorithms that the module asks for by name, also as the default of a command-line option."""
    asked = [each.trainable for each in handovers(module)]
    asked += [
        call.args[0] for call in module.nodes(ast.Call) if last_name(call.func) in BY_NAME and call.args
    ]
    for node in asked:
        for source in origins(Ref(module, node)):
            defaults = [items(each.node).get("default") for each in option_declarations(source)]
            yield from ((node, text) for each in (source.node, *defaults) if (text := text_of(each)))
