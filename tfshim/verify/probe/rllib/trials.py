"""Has Tune run only its first trial, with the original's draws of hyperparameters, for a few iterations."""

from typing import Any, Callable, Dict, List, Mapping

from tfshim.patches.tools import wrap
from tfshim.verify.journal import Journal
from tfshim.verify.probe.rllib import context

# Trials are pickled, so their journals are kept here.
_journals: Dict[str, Journal] = {}


def hook_variants(module: Any) -> None:
    _hook_generator(module.BasicVariantGenerator)


def hook_search(module: Any) -> None:
    _hook_generator(module.SearchGenerator)


def _hook_generator(cls: Any) -> None:
    if "next_trial" in vars(cls):
        wrap(cls, "next_trial", _next_trial)
        wrap(cls, "is_finished", _is_finished)
    elif "next_trials" in vars(cls):
        wrap(cls, "next_trials", _next_trials)


def _next_trial(original: Callable[..., Any], generator: Any) -> Any:
    trial = None if hasattr(generator, "tfshim_has_tried") else original(generator)
    if trial is not None:
        generator.tfshim_has_tried = True
        _adopt(trial)
    return trial


def _is_finished(original: Callable[..., bool], generator: Any) -> bool:
    return hasattr(generator, "tfshim_has_tried") or original(generator)


def _next_trials(original: Callable[..., List[Any]], generator: Any) -> List[Any]:
    first = original(generator)[:1]
    for trial in first:
        _adopt(trial)
    return first


def _adopt(trial: Any) -> None:
    """Each Tune samples a search space in its own way."""
    journal = _journals[trial.trial_id] = Journal(context.job, "trial")
    chosen = {
        key: value for key, value in trial.evaluated_params.items() if isinstance(value, (int, float, str))
    }
    original = journal.original(("parameters",)) or {}
    journal.note(("parameters",), chosen)
    for key in set(chosen).intersection(original):
        *parents, name = key.split("/")
        holder = trial.config
        for parent in parents:
            holder = holder.get(parent, {}) if isinstance(holder, dict) else {}
        if isinstance(holder, dict) and name in holder:
            holder[name] = original[key]


def hook_trial(module: Any) -> None:
    if module.Trial.__module__ == module.__name__:
        wrap(module.Trial, "should_stop", _should_stop)


def _should_stop(original: Callable[..., bool], trial: Any, result: Mapping[str, Any]) -> bool:
    journal = _journals.get(trial.trial_id)
    if journal is not None and not journal.count(("stop",)) and isinstance(trial.stopping_criterion, dict):
        # Tune waits for ever for a result that is not reported.
        journal.note(("stop",), {"stop keys reported": [key in result for key in trial.stopping_criterion]})
    if journal is not None:
        journal.note(("report",), {})
    return original(trial, result) or (
        journal is not None and journal.count(("report",)) >= 2 * context.job.iterations
    )
