"""Variables as TF1 had them: their seeded starts, their class, and their names in a checkpoint."""

from typing import Any, Callable, Dict, Iterable, List

import tensorflow as tf

from tfshim.eager.seeds import as_new_ops

__all__ = ["afresh", "by_name", "slots_by_name", "tf_variables"]

_POWERS = ("beta1_power", "beta2_power")


def afresh(draw: Callable[[], Any]) -> Any:
    """The first value of a seeded op. Called eagerly, it would go on from the last op with that seed."""
    with tf.init_scope():
        return as_new_ops(draw)()


def tf_variables(weights: Iterable[Any]) -> List[Any]:
    """The `tf.Variable`s behind a layer's weights, which TF1's optimizers and `tf.gradients` need."""
    return [weight if isinstance(weight, tf.Variable) else weight.value for weight in weights]


def by_name(variables: Iterable[Any]) -> Dict[str, Any]:
    """Each variable under its own name, for a `Saver`."""
    named: Dict[str, Any] = {}
    for variable in variables:
        name = variable.name.rsplit(":", 1)[0]
        if named.setdefault(name, variable) is not variable:
            raise ValueError(f"At least two variables have the same name: {name}")
    return named


def slots_by_name(optimizer: Any, scope: str = "", powers: str = "{}") -> Dict[str, Any]:
    """An optimizer's state, under the names that it had in a graph.

    There a slot's name began with the variable `scope` in which it was made. Adam's two powers took the
    name scope, and a number if they were not the first: `powers` is the pattern, such as "train/{}_1".
    """
    prefix = scope + "/" if scope else ""
    return {
        powers.format(name) if name in _POWERS else prefix + name: variable
        for name, variable in by_name(optimizer.variables()).items()
    }
