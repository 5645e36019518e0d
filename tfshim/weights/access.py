"""Weights by name from a running algorithm or policy, in graph and eager mode alike."""

from typing import Any, Dict, Mapping, Optional

import numpy as np

from tfshim.weights import algorithms, names, targets
from tfshim.weights.checkpoint import Arrays, WeightsError, listing
from tfshim.weights.fitting import cast
from tfshim.weights.loading import load


class _Weights(Dict[str, np.ndarray]):
    """A dict that also answers to another TensorFlow's spelling of a name. It is saved as a plain dict."""

    def __missing__(self, key: str) -> np.ndarray:
        known = _respelled(key, self)
        if known is None:
            raise KeyError("{!r}; the names are {}".format(key, listing(self, 50)))
        return self[known]

    def __reduce__(self) -> Any:
        return dict, (), None, None, iter(self.items())


def _respelled(name: Any, known: Mapping[str, Any]) -> Optional[str]:
    if name in known:
        return str(name)
    matches = [key for key in known if isinstance(name, str) and names.plain(key) == names.plain(name)]
    return matches[0] if len(matches) == 1 else None


def get(source: Any, policy_id: Optional[str] = None) -> Arrays:
    """Copies of the weights of a policy, under the names that graph mode gives them.

    `source` is an algorithm, a rollout worker, a policy, or a model or module. `policy_id` may be left out
    if there is only one policy. A target network follows the network.
    """
    worker = algorithms.local_worker(source)
    if worker is not None:
        policy_id = algorithms.choose_policy(worker.policy_map.keys(), policy_id)
        source = worker.policy_map[policy_id]
    if source is None:
        raise WeightsError("there is no policy: with several, get_policy() needs an id")
    if algorithms.is_tf_policy(source):
        return _Weights(targets.of_policy(source, policy_id).read())
    if algorithms.is_a(source, "Policy"):
        return dict(source.get_weights() or {})
    return _Weights(targets.of_module(source).read())


def by_name(owner: Any) -> Any:
    """A view of an algorithm, a worker or an eager policy whose weights are dicts by name, as in graph mode.

    The view has `get_weights` and `set_weights`, and for a policy `get_state` and `set_state`.
    Any other object is returned as it is.
    """
    if algorithms.is_eager_policy(owner):
        return _PolicyView(owner, None)
    if algorithms.is_algorithm(owner) or algorithms.is_a(owner, "RolloutWorker"):
        return _WorkerView(owner)
    return owner


class _View:
    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._owner, name)


class _PolicyView(_View):
    def __init__(self, policy: Any, policy_id: Optional[str]) -> None:
        super().__init__(policy)
        self._policy_id = policy_id

    def get_weights(self, *args: Any, **kwargs: Any) -> Any:
        return self.named(self._owner.get_weights(*args, **kwargs))

    def named(self, weights: Any) -> Any:
        """Names the policy's own list. What a subclass returns instead is its business."""
        return get(self._owner, self._policy_id) if isinstance(weights, list) else weights

    def set_weights(self, weights: Any) -> None:
        if not isinstance(weights, Mapping) or any(isinstance(v, (Mapping, str)) for v in weights.values()):
            self._owner.set_weights(weights)
            return
        variables = targets.of_policy(self._owner, self._policy_id)
        every = variables.all
        given = {_respelled(name, every): value for name, value in weights.items()}
        if None in given or not given:
            try:
                load(self._owner, weights, self._policy_id)
                return
            except WeightsError:
                # A graph took the names that it knew, and complained only if there were none.
                if set(given) <= {None}:
                    raise
        values = [cast(given[name], variable) if name in given else None for name, variable in every.items()]
        for (name, variable), value in zip(every.items(), values):
            if value is not None and value.shape != tuple(variable.shape):
                raise WeightsError("{} is {}, not {}".format(name, tuple(variable.shape), value.shape))
        variables.write(values)
        if variables.target_network and not set(variables.target_network) & set(given):
            # Ray 2's own set_weights moves the target network along, and Ray 1's does not.
            self._owner.set_weights(self._owner.get_weights())

    def get_state(self) -> Any:
        state = self._owner.get_state()
        return dict(state, weights=self.named(state["weights"]))

    def set_state(self, state: Any) -> None:
        if "weights" not in state:  # Up to Ray 0.8 a policy's state was its weights.
            self.set_weights({name: value for name, value in state.items() if not name.startswith("_")})
            return
        rest = dict(state, weights=self._owner.get_weights())
        # A graph's optimizer state is a dict, which no eager optimizer takes.
        if isinstance(rest.get("_optimizer_variables"), Mapping):
            del rest["_optimizer_variables"]
        self._owner.set_state(rest)
        self.set_weights(state["weights"])


class _WorkerView(_View):
    def get_weights(self, *args: Any, **kwargs: Any) -> Any:
        views = self._views()
        weights = self._owner.get_weights(*args, **kwargs)
        return {key: views[key].named(value) if key in views else value for key, value in weights.items()}

    def set_weights(self, weights: Any, *args: Any, **kwargs: Any) -> Any:
        views = self._views()
        if isinstance(weights, Mapping):
            named = [key for key, value in weights.items() if key in views and isinstance(value, Mapping)]
            for key in named:
                views[key].set_weights(weights[key])
            weights = {key: value for key, value in weights.items() if key not in named}
        return self._owner.set_weights(weights, *args, **kwargs)

    def _views(self) -> Dict[Any, _PolicyView]:
        try:
            found = algorithms.policies_of(algorithms.local_worker(self._owner))
        except WeightsError:
            return {}
        return {
            key: _PolicyView(policy, key)
            for key, policy in found.items()
            if algorithms.is_eager_policy(policy)
        }
