"""Decides which saved array goes into which variable, and changes nothing."""

from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Tuple

import numpy as np

from tfshim.weights import names
from tfshim.weights.checkpoint import Arrays, SavedPolicy, WeightsError, listing
from tfshim.weights.targets import Variables

#: A saved policy with its id in the checkpoint.
Saved = Tuple[str, SavedPolicy]


class Report(NamedTuple):
    """What `load` did."""

    #: For each policy, the saved name that each variable was filled from.
    loaded: Dict[str, Dict[str, str]]
    #: What the source holds and the target did not get, and the reverse.
    left_out: List[str]
    #: What else was carried over or changed.
    notes: List[str]

    def __str__(self) -> str:
        lines = ["loaded {} weights".format(sum(map(len, self.loaded.values())))]
        return "\n  ".join(lines + self.notes + ["left out: " + item for item in self.left_out])


class Options(NamedTuple):
    """What the caller of `load` allows."""

    partial: bool
    rename: Mapping[str, str]


def fit(
    variables: Variables, label: str, saved: Saved, options: Options, report: Report
) -> List[Optional[np.ndarray]]:
    """The value for each of `variables.all`, or None to leave it. Raises unless everything fits."""
    state, prefix = saved[1], label + ": " if label else ""
    if state.keyed_by == "flat":
        raise WeightsError(prefix + "the weights are one flat vector, which does not say what belongs where")
    wanted = set(map(names.plain, variables.all))
    slots = {name for name in state.weights if names.is_optimizer_state(name) and name not in wanted}
    weights, target_weights = _split_target_network(
        {name: array for name, array in state.weights.items() if name not in slots}, variables
    )
    pairing = _pair(weights, saved, variables, label, options)
    sources = dict(pairing.sources)
    problems = _misfits(sources, weights, variables)
    unused = [name for name in pairing.unused if name.rpartition("/")[2] != "global_step"]
    unfilled = [name for name in pairing.unfilled if not _never_saved(name, weights)]
    if not sources or (not options.partial and (unfilled or unused)):
        problems.append(
            "no saved weight for: " + listing(_described(pairing.unfilled, _shapes(variables.all)))
        )
        problems.append("no variable for: " + listing(_described(unused, _shapes(weights))))
        problems.append("pair them with rename={saved: variable}, or pass partial=True")
    if problems:
        raise WeightsError(
            "\n  ".join([prefix + "the weights do not fit, and nothing was loaded"] + problems)
        )
    # RLlib pairs a network with its target by position, and so does this.
    if list(_shapes(variables.online).values()) == list(_shapes(variables.target_network).values()):
        twins = dict(zip(weights, target_weights))
        for online, twin in zip(variables.online, variables.target_network):
            if online in sources:
                sources[twin] = twins.get(sources[online], sources[online])
        if not target_weights:
            report.notes.append(prefix + "no target network was saved, so it is a copy of the network")
    elif variables.target_network:
        report.left_out.append(prefix + "the target network, which differs in shape from the network")
    unread = set(state.unread or ()) | ({"optimizer state"} if slots else set())
    report.left_out.extend(prefix + item for item in sorted(unread) + pairing.unused)
    report.left_out.extend("{}{} has nothing saved".format(prefix, name) for name in pairing.unfilled)
    report.loaded[label] = sources
    return [
        cast(state.weights[sources[name]], variable) if name in sources else None
        for name, variable in variables.all.items()
    ]


def _never_saved(name: str, weights: Arrays) -> bool:
    """A graph policy saved no batch-norm averages unless the model registered them."""
    leaf = name.rpartition("/")[2]
    return leaf in ("moving_mean", "moving_variance") and not any(leaf in saved for saved in weights)


def _split_target_network(weights: Arrays, variables: Variables) -> Tuple[Arrays, Arrays]:
    """Graph policies of Ray 0 and 1 saved the target network after the network, in the same order."""
    items, half = list(weights.items()), len(variables.online)
    shapes = [array.shape for _, array in items]
    if variables.target_network and shapes[:half] == shapes[half:]:
        return dict(items[:half]), dict(items[half:])
    return weights, {}


def _pair(weights: Arrays, saved: Saved, variables: Variables, label: str, options: Options) -> names.Pairing:
    if saved[1].keyed_by == "order":
        if len(weights) != len(variables.online):
            message = "{} weights were saved without names, and there are {} variables"
            raise WeightsError(message.format(len(weights), len(variables.online)))
        return names.Pairing(dict(zip(variables.online, weights)), [], [])
    given = {new: old for old, new in options.rename.items() if old in weights and new in variables.online}
    for old, new in options.rename.items():
        if (old in weights) != (new in variables.online):
            raise WeightsError("rename: there is no {!r}".format(new if old in weights else old))
    old_names = names.within_policy(
        (name for name in weights if name not in given.values()), saved[0] or label
    )
    new_names = names.within_policy((name for name in variables.online if name not in given), label)
    pairing = names.pair(
        {local: weights[name].shape for local, name in old_names.items()},
        {local: _shape(variables.online[name]) for local, name in new_names.items()},
        options.partial,
    )
    given.update((new_names[new], old_names[old]) for new, old in pairing.sources.items())
    return names.Pairing(
        given, [new_names[n] for n in pairing.unfilled], [old_names[n] for n in pairing.unused]
    )


def _misfits(sources: Dict[str, str], weights: Arrays, variables: Variables) -> List[str]:
    problems = []
    for name, saved_name in sources.items():
        variable, array = variables.online[name], weights[saved_name]
        if _shape(variable) != array.shape:
            problems.append("{} is {}, but {} is {}".format(saved_name, array.shape, name, _shape(variable)))
        elif not np.can_cast(array.dtype, _dtype(variable), "same_kind"):
            problems.append("{} is {}, but {} is {}".format(saved_name, array.dtype, name, _dtype(variable)))
    return problems


def cast(value: Any, variable: Any) -> np.ndarray:
    """`value` in the variable's dtype, as a feed would have been."""
    return np.asarray(value, _dtype(variable))


def _dtype(variable: Any) -> Any:
    return np.dtype(getattr(variable.dtype, "as_numpy_dtype", variable.dtype))


def _shape(value: Any) -> names.Shape:
    return tuple(map(int, value.shape))


def _shapes(values: Mapping[str, Any]) -> names.Shapes:
    return {name: _shape(value) for name, value in values.items()}


def _described(chosen: List[str], shapes: names.Shapes) -> List[str]:
    return ["{} {}".format(name, shapes[name]) for name in chosen]
