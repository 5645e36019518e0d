"""Pairs saved weights with variables by name, across the ways in which names drift.

The same variable is `p1/q_func/dense_7/kernel` in one process and `dense_2/kernel:0` in another:
scopes come and go, and automatic names count every layer that the process made before.
"""

import re
from collections import defaultdict
from typing import Callable, Dict, Hashable, Iterable, List, NamedTuple, Optional, Sequence, Tuple

Shape = Tuple[int, ...]
Shapes = Dict[str, Shape]

# Keras has put the cell's name into a recurrent layer's variables since TensorFlow 2.2.
_CELL = re.compile(r"(?<=/)(lstm|gru|simple_rnn)_cell(_\d+)?/(?=(kernel|recurrent_kernel|bias)$)")
_NUMBERS = re.compile(r"(_\d+)+$")
_SYNONYMS = {"weights": "kernel", "biases": "bias"}
_PARAMETERS = {
    *("kernel", "bias", "recurrent_kernel", "embeddings"),
    *("gamma", "beta", "moving_mean", "moving_variance"),
    *("w", "b", "W", "Variable"),
}
_OPTIMIZER_STATE = re.compile(
    r"/(Adam|RMSProp|Momentum|Adagrad|Adadelta|Ftrl|Nadam)(_\d+)?$|(^|/)beta[12]_power(_\d+)?$|\.OPTIMIZER_SLOT/"
)


class Pairing(NamedTuple):
    """Which saved weight belongs in which variable, and what is left on either side."""

    sources: Dict[str, str]  # From a variable's name to the saved name.
    unfilled: List[str]
    unused: List[str]


class _Name(NamedTuple):
    text: str
    stems: Tuple[str, ...]
    numbers: Tuple[Tuple[int, ...], ...]
    shape: Shape


def plain(name: str) -> str:
    """A name without what differs between versions of TensorFlow alone."""
    return _CELL.sub("", re.sub(r":\d+$", "", name))


def is_optimizer_state(name: str) -> bool:
    """Whether TF1's optimizers gave this name to a slot or a counter of theirs."""
    return _OPTIMIZER_STATE.search(plain(name)) is not None


def without_scope(name: str, policy_id: str) -> str:
    """A variable's name within its policy."""
    return re.sub(r"^{}(_wk\d+)?/".format(re.escape(policy_id)), "", name)


def within_policy(spelled: Iterable[str], policy_id: str) -> Dict[str, str]:
    """From each name without the policy's scope to the name. The scope stays if it alone tells two apart."""
    every = dict.fromkeys(spelled)
    shortened = ((without_scope(name, policy_id), name) for name in every)
    return {name if short in every else short: name for short, name in shortened}


def unique(names: Iterable[str]) -> List[str]:
    """Numbers repeated names as a graph did: the second `fc/kernel` is `fc_1/kernel`."""
    taken: Dict[str, None] = {}
    for name in names:
        layer, _, leaf = name.rpartition("/")
        template = (layer, "/" + leaf) if layer and leaf in _PARAMETERS - {"Variable"} else (name, "")
        count, candidate = 0, name
        while candidate in taken:
            count += 1
            candidate = "{0}_{2}{1}".format(template[0], template[1], count)
        taken[candidate] = None
    return list(taken)


def pair(saved: Shapes, variables: Shapes, partial: bool = False) -> Pairing:
    """Pairs by whole names, then by ever shorter ends of names, then by a shape that only one layer has.

    The weaker kinds of evidence count only because everything must find its partner. With `partial`
    that check is gone, so one name must then be the end of the other. Shapes of pairs may differ.
    """
    left = [_parse(name, shape) for name, shape in saved.items()]
    right = [_parse(name, shape) for name, shape in variables.items()]
    sources: Dict[str, str] = {}

    def settle(pairs: Iterable[Tuple[_Name, _Name]]) -> None:
        sources.update((new.text, old.text) for old, new in list(pairs))
        used = set(sources.values())
        left[:] = [name for name in left if name.text not in used]
        right[:] = [name for name in right if name.text not in sources]

    longest = max((len(name.stems) for name in left + right), default=0)
    settle(_by_ending(left, right, longest, partial))
    settle(_by_spelling(left, right))
    for depth in range(longest - 1, 0, -1):
        settle(_by_ending(left, right, depth, partial))
    if not partial:
        settle(_by_layer_shape(left, right))
    return Pairing(sources, [name.text for name in right], [name.text for name in left])


def _parse(text: str, shape: Shape) -> _Name:
    parts = plain(text).split("/")
    stems = [_NUMBERS.sub("", part) for part in parts]
    numbers = (tuple(map(int, part[len(stem) :].split("_")[1:])) for part, stem in zip(parts, stems))
    return _Name(text, (*stems[:-1], _SYNONYMS.get(stems[-1], stems[-1])), tuple(numbers), tuple(shape))


def _groups(
    left: Sequence[_Name], right: Sequence[_Name], key: Callable[[_Name], Hashable]
) -> List[Tuple[List[_Name], List[_Name]]]:
    groups: Dict[Hashable, Tuple[List[_Name], List[_Name]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((left, right)):
        for name in names:
            groups[key(name)][side].append(name)
    return [group for group in groups.values() if all(group)]


def _by_ending(
    left: Sequence[_Name], right: Sequence[_Name], depth: int, partial: bool
) -> Iterable[Tuple[_Name, _Name]]:
    """Pairs names whose last `depth` parts differ only in their numbers, which keep their order."""
    for old, new in _groups(left, right, lambda name: name.stems[-depth:]):
        whole = any(all(len(name.stems) <= depth for name in side) for side in (old, new))
        both_whole = all(len(name.stems) <= depth for name in old + new)
        if len(old) != len(new) or (partial and not whole):
            continue
        if depth == 1 and old[0].stems[-1] in _PARAMETERS and not both_whole:
            continue
        old_order, new_order = _in_order(old, depth), _in_order(new, depth)
        if old_order is None or new_order is None:
            continue
        pairs = list(zip(old_order, new_order))
        # Of a part of the weights, `fc_2` alone is not a drifted `fc_1`.
        if not partial or all(a.numbers[-depth:] == b.numbers[-depth:] or _automatic(a) for a, b in pairs):
            yield from pairs


def _in_order(names: List[_Name], depth: int) -> Optional[List[_Name]]:
    if len({name.numbers[-depth:] for name in names}) < len(names):
        return None
    return sorted(names, key=lambda name: name.numbers[-depth:])


def _automatic(name: _Name) -> bool:
    layers = r"dense|conv\dd(_transpose)?|lstm|gru|embedding|(batch|layer)_normalization|Variable"
    return any(re.fullmatch(layers, stem) for stem in name.stems[-2:])


def _by_spelling(left: Sequence[_Name], right: Sequence[_Name]) -> Iterable[Tuple[_Name, _Name]]:
    """Where one side has more layers of a kind, only the very same name is evidence."""
    for old, new in _groups(left, right, lambda name: (name.stems, name.numbers)):
        if len(old) == len(new) == 1:
            yield old[0], new[0]


def _by_layer_shape(left: Sequence[_Name], right: Sequence[_Name]) -> Iterable[Tuple[_Name, _Name]]:
    """Pairs renamed layers, each only if no other layer that is left has its shapes."""
    layers: Dict[Tuple[bool, str], List[Tuple[str, Shape]]] = defaultdict(list)
    old_names = set(map(id, left))

    def layer(name: _Name) -> List[Tuple[str, Shape]]:
        return layers[id(name) in old_names, plain(name.text).rpartition("/")[0]]

    for name in (*left, *right):
        layer(name).append((name.stems[-1], name.shape))
    for old, new in _groups(left, right, lambda name: (name.stems[-1], name.shape, *sorted(layer(name)))):
        if len(old) == len(new) == 1:
            yield old[0], new[0]
