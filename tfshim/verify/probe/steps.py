"""A step: one `Session.run`, or one call of the function that replaced it."""

from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np
import tensorflow as tf

from tfshim.verify.probe import races, randomness
from tfshim.verify.tape import is_numeric


class Step(NamedTuple):
    """A step that is about to be taken."""

    name: str
    #: The numeric inputs, in the dtype that the step will see, each with its symbolic tensor or its name.
    feeds: List[Tuple[Any, np.ndarray]]
    #: Takes the step with other values for `feeds`, or with its own if given None.
    take: Callable[[Optional[Sequence[np.ndarray]]], Any]
    #: The symbolic fetches in the structure of the result, if known, and the fed tensors.
    fetches: Any
    fed: List[Any]
    session: Any = None
    #: For a step whose graph is out of sight: finds out whether it is random.
    is_random: Optional[Callable[[], bool]] = None

    def reach(self) -> randomness.Reach:
        if self.is_random is not None:
            return randomness.Reach(set(), {self.name} if self.is_random() else set(), False)
        return randomness.reach(_elements(self.fetches), self.fed)


def leaves(structure: Any, path: str = "") -> Iterator[Tuple[str, Any]]:
    """The values in nested lists, tuples and dicts, each with its path."""
    if isinstance(structure, dict):
        for key in sorted(structure, key=str):
            yield from leaves(structure[key], "{}[{!r}]".format(path, key))
    elif isinstance(structure, (list, tuple)):
        for index, item in enumerate(structure):
            yield from leaves(item, "{}[{}]".format(path, index))
    else:
        yield path, structure


def numeric_leaves(result: Any) -> Dict[str, np.ndarray]:
    """A result's numbers by path. Eager tensors count, since a `tf.function` returns them."""
    values = ((path, leaf.numpy() if hasattr(leaf, "numpy") else leaf) for path, leaf in leaves(result))
    return {path: np.array(value) for path, value in values if is_numeric(value)}


def with_leaves(result: Any, values: Dict[str, np.ndarray], path: str = "") -> Any:
    """`result` with other numbers at the given paths."""
    if isinstance(result, dict):
        return type(result)(
            (key, with_leaves(item, values, "{}[{!r}]".format(path, key))) for key, item in result.items()
        )
    if isinstance(result, (list, tuple)):
        items = [with_leaves(item, values, "{}[{}]".format(path, index)) for index, item in enumerate(result)]
        return type(result)(*items) if hasattr(result, "_fields") else type(result)(items)
    if path not in values:
        return result
    return tf.constant(values[path]) if hasattr(result, "numpy") else values[path][()]


def parts(fetch: Any) -> List[Any]:
    """The tensors or the op behind one fetch."""
    if isinstance(fetch, (tf.IndexedSlices, tf.SparseTensor)):
        return [fetch.values, fetch.indices]
    return [fetch._as_graph_element() if hasattr(fetch, "_as_graph_element") else fetch]


def _elements(fetches: Any) -> List[Any]:
    return [part for _, fetch in leaves(fetches) if fetch is not None for part in parts(fetch)]


def of_session(run: Callable[..., Any], session: Any, fetches: Any, feed_dict: Any) -> Step:
    """`run(feed_dict)` takes the step."""
    feeds, others = [], {}
    for key, value in _flat_feeds(feed_dict or {}):
        tensor = None if isinstance(key, tf.SparseTensor) else session.graph.as_graph_element(key)
        if tensor is not None and tensor.dtype.base_dtype != tf.string:
            feeds.append((tensor, np.array(value, tensor.dtype.as_numpy_dtype)))
        else:
            others[key] = value
    tensors = [tensor for tensor, _ in feeds]

    symbolic = tf.nest.map_structure(
        lambda fetch: session.graph.as_graph_element(fetch) if isinstance(fetch, str) else fetch, fetches
    )

    def take(values: Optional[Sequence[np.ndarray]]) -> Any:
        given = {**others, **dict(feeds if values is None else zip(tensors, values))}
        return run(races.in_order(session, _elements(symbolic), given))

    return Step("run", feeds, take, symbolic, tensors, session)


def _flat_feeds(feeds: Dict[Any, Any]) -> Iterator[Tuple[Any, Any]]:
    for key, value in feeds.items():
        if isinstance(key, tuple):
            yield from _flat_feeds(dict(zip(key, value)))
        else:
            yield key, value


def of_traced(call: Callable[..., Any], traced: Any, args: Sequence[Any], kwargs: Dict[str, Any]) -> Step:
    """A call of a function that `tfshim.eager` traced."""
    given = {**dict(zip(traced.specs, args)), **kwargs}
    feeds, paths = [], []
    for name in (name for name in traced.specs if name in given):
        for path, spec, value in _fed_leaves(traced.specs[name], given[name], (name,)):
            label = path[-1] if isinstance(path[-1], str) else name
            feeds.append((label, np.array(value, spec.dtype.as_numpy_dtype)))
            paths.append(path)

    def take(values: Optional[Sequence[np.ndarray]]) -> Any:
        if values is None:
            return call(traced, *args, **kwargs)
        now = given
        for path, value in zip(paths, values):
            now = _with_leaf(now, path, value)
        return call(traced, **now)

    return Step(traced.__name__, feeds, take, traced.concrete.graph.get_operations(), [])


def _fed_leaves(spec: Any, value: Any, path: Tuple[Any, ...]) -> Iterator[Tuple[Tuple[Any, ...], Any, Any]]:
    """The dense, numeric parts of an argument whose spec may be a list or a dict of specs."""
    if isinstance(spec, (dict, list, tuple)):
        for key in spec if isinstance(spec, dict) else range(len(spec)):
            yield from _fed_leaves(spec[key], value[key], (*path, key))
    elif isinstance(spec, tf.TensorSpec) and spec.dtype != tf.string:
        yield path, spec, value


def _with_leaf(structure: Any, path: Sequence[Any], leaf: Any) -> Any:
    if not path:
        return leaf
    copy: Any = dict(structure) if isinstance(structure, dict) else list(structure)
    copy[path[0]] = _with_leaf(structure[path[0]], path[1:], leaf)
    return copy


def of_function(call: Callable[..., Any], function: Any, args: Sequence[Any], kwargs: Dict[str, Any]) -> Step:
    """A call of a `tf.function`, as in code that was migrated by hand."""
    given: Dict[Any, Any] = dict([*enumerate(args), *kwargs.items()])
    feeds = numeric_leaves(given)

    def take(values: Optional[Sequence[np.ndarray]]) -> Any:
        now = given if values is None else with_leaves(given, dict(zip(feeds, values)))
        return call(
            function, *(now[index] for index in range(len(args))), **{key: now[key] for key in kwargs}
        )

    name = getattr(function.python_function, "__name__", "function")
    return Step(name, [(path.strip("[']"), value) for path, value in feeds.items()], take, [], [])


def users_names(frames: Sequence[Any], wanted: Sequence[Any]) -> Dict[int, str]:
    """What the user's code calls each tensor, by its id: a variable, or an attribute of one."""
    ids = set(map(id, wanted))
    found: Dict[int, str] = {}
    level = [
        item
        for frame in frames
        for scope in (frame.f_locals, frame.f_globals)
        for item in list(scope.items())
    ]
    modules = {frame.f_globals.get("__name__") for frame in frames}
    for _ in range(3):
        for name, value in level:
            if id(value) in ids:
                found.setdefault(id(value), str(name))
        owners = [value for _, value in level if _is_users_object(value, modules)]
        level = [item for owner in owners for item in list(vars(owner).items())]
    return found


def _is_users_object(value: Any, modules: Any) -> bool:
    module = type(value).__module__
    library = module.partition(".")[0] in (
        "builtins",
        "tensorflow",
        "tensorflow_core",
        "numpy",
        "keras",
        "tf_keras",
    )
    return (module in modules or not library) and hasattr(value, "__dict__")
