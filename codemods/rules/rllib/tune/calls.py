"""The calls that start Tune, and what they give it to train."""

import ast
import re
from collections.abc import Iterator
from typing import cast

from codemods.analysis import flow
from codemods.analysis.flow import origins
from codemods.analysis.memo import once_per_text
from codemods.analysis.refs import Ref, calls_spelled
from codemods.analysis.syntax import argument, items, last_name
from codemods.analysis.versions.clues import Clue, program_has
from codemods.engine import Module
from codemods.rules.rllib.algorithms import NOT_RLLIB, WRAPS_A_TRAINABLE, algorithm_of
from codemods.rules.rllib.programs import trains_with_rllib

_RUNS = re.compile(r"ray\.tune(\.tune)?\.run$")
_EXPERIMENT = re.compile(r"ray\.tune(\.experiment)*\.Experiment$")
_TUNER = re.compile(r"ray\.tune(\.tuner)?\.Tuner$")
_TUNE = Clue(names="ray.tune")
_READS_FILES = Clue(names="yaml json.load argparse", members="Analysis ExperimentAnalysis")
_REPORTS = Clue(names="ray.tune.report ray.tune.track ray.train.report ray.air.session", members="Trainable")
RUN = (0, "run_or_experiment")


@once_per_text
def tune_names(module: Module) -> set[str]:
    """What the module may call Tune's entry points."""
    plain = {"run", "run_experiments", "Experiment", "Tuner"}
    aliases = (alias for statement in module.import_statements for alias in statement.names)
    return plain | {alias.asname for alias in aliases if alias.asname and alias.name in plain}


def trainable_slot(module: Module, call: ast.Call) -> tuple[int, str] | None:
    """For `tune.run`, `Experiment` and `Tuner`: the position and the keyword of the trainable."""
    if last_name(call.func) not in tune_names(module):
        return None
    dotted = module.resolve(call.func) or ""
    for pattern, slot in (
        (_RUNS, RUN),
        (_EXPERIMENT, (1, "run")),
        (_TUNER, (0, "trainable")),
    ):
        if pattern.match(dotted):
            return slot
    return None


@once_per_text
def own_trainables(module: Module) -> list[Ref]:
    """The project's functions and classes, other than algorithms, that the module gives to Tune."""
    given = []
    for _, call in calls_spelled([module], *sorted(tune_names(module)), "register_trainable"):
        if slot := trainable_slot(module, call):
            given.append(argument(call, *slot))
        elif experiments := experiments_of(module, call):
            given += [items(spec)["run"] for spec in experiment_specs(module, experiments) or ()]
        elif last_name(call.func) == "register_trainable":
            given.append(argument(call, 1, "trainable"))
    return [own for argument in given if argument for own in _own_code(Ref(module, argument))]


def _own_code(ref: Ref) -> Iterator[Ref]:
    for source in origins(ref):
        module, node = source
        if isinstance(node, ast.Call) and last_name(node.func) in (*WRAPS_A_TRAINABLE, "partial"):
            yield from _own_code(source.to(node.args[0])) if node.args else ()
        elif (own := module.definition(node)) and algorithm_of(source) is NOT_RLLIB:
            yield Ref(own.module, own.node)


def tunes_own_code(module: Module) -> bool:
    """Whether the results that the module names are those of a trainable other than RLlib's."""
    return bool(own_trainables(module)) or is_apart_from_rllib(module)


def is_apart_from_rllib(module: Module) -> bool:
    """Whether its program uses Tune, and neither shows RLlib nor may get an algorithm from a file."""
    if trains_with_rllib(module) or not program_has(module, _TUNE):
        return False
    return not program_has(module, _READS_FILES) or program_has(module, _REPORTS)


def experiments_of(module: Module, call: ast.Call) -> ast.expr | None:
    """The first argument of `run_experiments`."""
    if last_name(call.func) not in tune_names(module):
        return None
    runs = re.match(r"ray\.tune(\.tune)?\.run_experiments$", module.resolve(call.func) or "")
    return argument(call, 0, "experiments") if runs else None


def sole_display(module: Module, node: ast.expr) -> ast.Dict | None:
    """The dict display that an expression is, directly or as the only use of a variable."""
    if isinstance(node, ast.Name):
        sources = origins(Ref(module, node))
        if (
            len(sources) == 1
            and sources[0].module is module
            and flow.uses(sources[0]) == (Ref(module, node),)
        ):
            node = cast(ast.expr, sources[0].node)
    return node if isinstance(node, ast.Dict) and None not in node.keys else None


def experiment_specs(module: Module, experiments: ast.expr) -> list[ast.Dict] | None:
    """The dict of each experiment, if all of them are written out."""
    display = sole_display(module, experiments)
    specs = [sole_display(module, value) for value in display.values] if display else [None]
    visible = [spec for spec in specs if spec and "run" in items(spec) and len(items(spec)) == len(spec.keys)]
    return visible if len(visible) == len(specs) else None
