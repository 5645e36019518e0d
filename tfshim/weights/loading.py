"""Puts saved weights into an algorithm, a policy or a module: first a plan that may fail, then the change."""

import functools
import logging
import os
import sys
from typing import Any, Dict, List, Mapping, NamedTuple, Optional

import numpy as np

from tfshim.weights import algorithms, filters, lstm, targets
from tfshim.weights.checkpoint import (
    DEFAULT_POLICY,
    NO_POLICY,
    Checkpoint,
    Moments,
    SavedPolicy,
    WeightsError,
    listing,
)
from tfshim.weights.fitting import Options, Report, Saved, fit
from tfshim.weights.reading import read

logger = logging.getLogger("tfshim.weights")


class _Change(NamedTuple):
    """All that one policy gets, in a form that can be sent to every worker."""

    values: List[Optional[np.ndarray]]
    moments: Optional[List[Moments]]
    harden_gates: bool


def load(
    target: Any,
    source: Any,
    policy_id: Optional[str] = None,
    *,
    source_policy: Optional[str] = None,
    rename: Optional[Mapping[str, str]] = None,
    partial: bool = False,
) -> Report:
    """Loads `source` into `target` by name, or raises WeightsError and changes nothing.

    Args:
        target: An algorithm, a rollout worker, a policy, or a model, module, list or object with variables.
        source: The path of a checkpoint or an export, what `read` returned, `{name: array}`, or a list
            of arrays in the order of the variables.
        policy_id: The one policy of `target` to load. By default, all.
        source_policy: The saved policy to take, if it has another id.
        rename: `{saved name: variable name}`, for weights that cannot be paired otherwise.
        partial: Allow weights without a variable and variables without a weight. The report lists them.
    """
    checkpoint = _as_checkpoint(source)
    checkpoint = checkpoint if source_policy is None else checkpoint.only(source_policy)
    checkpoint = _with_todays_filters(checkpoint)
    report, options = Report({}, [], []), Options(partial, rename or {})
    worker = algorithms.local_worker(target)
    if worker is not None:
        changes = {
            key: _plan_policy(worker.policy_map[key], key, worker.filters.get(key), saved, options, report)
            for key, saved in _assign_policies(worker, checkpoint, policy_id, options, report).items()
        }
        algorithms.on_every_worker(target, functools.partial(_change_worker, changes))
    elif algorithms.is_a(target, "Policy"):
        own_id = policy_id or targets.own_id(target)
        saved, own_filter = _saved_for(checkpoint, own_id), filters.of_policy(target)
        _change_policy(target, own_filter, _plan_policy(target, own_id, own_filter, saved, options, report))
    else:
        variables = targets.of_module(target)
        saved = _saved_for(checkpoint, policy_id)
        variables.write(fit(variables, NO_POLICY, saved, options, report))
        if saved[1].moments:
            report.left_out.append("the observation filter, which the weights expect in front of them")
    logger.log(logging.WARNING if report.left_out else logging.INFO, "%s: %s", checkpoint.path, report)
    return report


def _as_checkpoint(source: Any) -> Checkpoint:
    if isinstance(source, Checkpoint):
        return source
    if isinstance(source, (str, os.PathLike)):
        return read(source)
    if isinstance(source, (list, tuple)) and source:
        numbered = {str(position): np.asarray(value) for position, value in enumerate(source)}
        return Checkpoint("the given weights", "list", {NO_POLICY: SavedPolicy(numbered, "order")})
    if not isinstance(source, Mapping) or not source:
        raise WeightsError(
            "the source must be a path, or a dict or list of weights, not {!r:.60}".format(source)
        )
    by_policy = (
        source if all(isinstance(value, Mapping) for value in source.values()) else {NO_POLICY: source}
    )
    policies = {
        str(key): SavedPolicy({str(name): np.asarray(value) for name, value in weights.items()})
        for key, weights in by_policy.items()
    }
    return Checkpoint("the given weights", "dict", policies)


def _with_todays_filters(checkpoint: Checkpoint) -> Checkpoint:
    running = getattr(sys.modules.get("ray"), "__version__", "")
    if not (checkpoint.ray_version or "").startswith("0.") or running.startswith("0."):
        return checkpoint
    policies = {
        key: policy._replace(moments=[filters.from_ray_0(moments) for moments in policy.moments or ()])
        for key, policy in checkpoint.policies.items()
    }
    return checkpoint._replace(policies=policies)


def _saved_for(checkpoint: Checkpoint, policy_id: Optional[str]) -> Saved:
    """The saved policy of that id, or the only one."""
    if policy_id is not None and str(policy_id) in checkpoint.policies:
        return str(policy_id), checkpoint.policies[str(policy_id)]
    if len(checkpoint.policies) > 1:
        message = "{} has the policies {}: name one with source_policy"
        raise WeightsError(message.format(checkpoint.path, listing(checkpoint.policies, 50)))
    return next(iter(checkpoint.policies.items()))


def _assign_policies(
    worker: Any, checkpoint: Checkpoint, policy_id: Optional[str], options: Options, report: Report
) -> Dict[Any, Saved]:
    ids = list(worker.policy_map.keys())
    if policy_id is not None or len(ids) == 1:
        key = algorithms.choose_policy(ids, policy_id)
        chosen = {key: _saved_for(checkpoint, key)}
    else:
        chosen = {
            key: (str(key), checkpoint.policies[str(key)]) for key in ids if str(key) in checkpoint.policies
        }
        lacking = [
            key for key in ids if key not in chosen and algorithms.is_tf_policy(worker.policy_map[key])
        ]
        if not chosen or (lacking and not options.partial):
            message = (
                "{} has the policies {}, and nothing for {}: name one with policy_id, or pass partial=True"
            )
            raise WeightsError(
                message.format(checkpoint.path, listing(checkpoint.policies), listing(lacking))
            )
        report.left_out.extend("policy {} has nothing saved".format(key) for key in lacking)
    taken = {saved_id for saved_id, _ in chosen.values()}
    report.left_out.extend("the saved policy " + key for key in checkpoint.policies if key not in taken)
    # A scripted policy has no weights on either side.
    return {
        key: saved
        for key, saved in chosen.items()
        if saved[1].weights or algorithms.is_tf_policy(worker.policy_map[key])
    }


def _plan_policy(
    policy: Any, policy_id: Any, own_filter: Any, saved: Saved, options: Options, report: Report
) -> _Change:
    if not algorithms.is_tf_policy(policy):
        raise WeightsError("{} is no TensorFlow policy".format(type(policy).__name__))
    label = str(policy_id or saved[0] or DEFAULT_POLICY)
    state = saved[1]
    values = fit(targets.of_policy(policy, label), label, saved, options, report)
    harden = (state.hard_gates or lstm.from_tensorflow_1(state.weights)) and lstm.has_soft_gates(policy)
    if harden and not algorithms.is_eager_policy(policy):
        raise WeightsError(
            "{}: the LSTM was trained with TensorFlow 1's hard-sigmoid gates, which only an eager policy "
            'can be given; use framework="tf2"'.format(label)
        )
    if harden:
        report.notes.append(label + ": the LSTM now has TensorFlow 1's hard-sigmoid gates, as in training")
    return _Change(values, _plan_filter(own_filter, label, state, options, report), harden)


def _plan_filter(
    own_filter: Any, label: str, state: SavedPolicy, options: Options, report: Report
) -> Optional[List[Moments]]:
    expected = [np.shape(stat.mean) for stat in filters.running_stats(own_filter)]
    found = [moments.mean.shape for moments in state.moments or ()]
    if found == expected:
        report.notes.extend([label + ": the observation filter's statistics were loaded"] if found else [])
        return state.moments
    if not found:
        report.left_out.append(label + ": the observation filter has nothing saved")
    elif options.partial:
        report.left_out.append(label + ": the saved observation filter")
    else:
        raise WeightsError(
            "{}: the weights expect a mean-std observation filter of shape {}, and the target has {}. "
            'Load into an algorithm with observation_filter="MeanStdFilter", or pass partial=True'.format(
                label, listing(found), listing(expected)
            )
        )
    return None


def _change_worker(changes: Dict[Any, _Change], worker: Any) -> None:
    for key, change in changes.items():
        if key in worker.policy_map:
            _change_policy(worker.policy_map[key], worker.filters.get(key), change)


def _change_policy(policy: Any, own_filter: Any, change: _Change) -> None:
    targets.of_policy(policy).write(change.values)
    if change.moments:
        filters.assign(own_filter, change.moments)
    if change.harden_gates:
        lstm.harden_gates(policy)
